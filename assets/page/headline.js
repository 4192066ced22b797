// A race's result in one line, above its lanes. Green is for a win with an answer as good.

import { create, showVerdict } from "./dom.js";

export function mount(root) {
  function receive({ text, won, hidden }) {
    root.toggleAttribute("data-empty", Boolean(hidden));
    const line = create("p", text ? "headline" : "headline waiting", text ?? "The result appears here.");
    root.replaceChildren(line);
    if (text) showVerdict(line, won ? "ok" : "neutral");
  }
  receive({});
  return receive;
}
