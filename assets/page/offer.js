// A line that offers another model in one click.

import { create, toolButton } from "./dom.js";

export function mount(root, trigger) {
  function receive({ reason, name, label }) {
    root.toggleAttribute("data-empty", !reason);
    root.replaceChildren();
    if (!reason) return;
    const line = root.appendChild(create("p", "footnote offer", `${reason} `));
    if (name) line.append(toolButton(label, () => trigger("choose", { name })));
  }
  receive({});
  return receive;
}
