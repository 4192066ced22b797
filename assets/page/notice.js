import { create } from "./dom.js";

export function mount(root) {
  function receive({ error, info }) {
    root.toggleAttribute("data-empty", !error && !info);
    root.replaceChildren();
    if (!error && !info) return;
    const line = root.appendChild(create("p", error ? "notice error" : "notice", error || info));
    line.setAttribute("role", error ? "alert" : "status");
    if (error) line.scrollIntoView({ block: "nearest" });
  }
  receive({});
  return receive;
}
