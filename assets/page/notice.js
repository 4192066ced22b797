import { create } from "./dom.js";

export function mount(root) {
  function receive({ error, info, plain, share }) {
    const text = error || info || plain;
    root.toggleAttribute("data-empty", !text);
    root.replaceChildren();
    if (!text) return;
    const line = root.appendChild(create("p", error ? "notice error" : info ? "notice" : "footnote", text));
    line.setAttribute("role", error ? "alert" : "status");
    if (share !== undefined) line.append(Object.assign(create("progress"), { value: share }));
    if (error) line.scrollIntoView({ block: "nearest" });
  }
  receive({});
  return receive;
}
