import { create, toolButton } from "./dom.js";

export function mount(root, trigger) {
  function receive({ error, info, plain, share, choices = [] }) {
    const text = error || info || plain;
    root.toggleAttribute("data-empty", !text);
    root.replaceChildren();
    if (!text) return;
    const line = root.appendChild(create("p", error ? "notice error" : info ? "notice" : "footnote", text));
    line.setAttribute("role", error ? "alert" : "status");
    if (share !== undefined) line.append(Object.assign(create("progress"), { value: share }));
    for (const { label, event, ...data } of choices) line.append(" ", toolButton(label, () => trigger(event, data)));
    if (error || choices.length) line.scrollIntoView({ block: "nearest" });
  }
  receive({});
  return receive;
}
