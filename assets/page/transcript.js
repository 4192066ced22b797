// The turns of the conversation.

import { create, keepingFocus, toolButton } from "./dom.js";
import { richText } from "./rich-text.js";

export function mount(root, trigger) {
  root.className = "transcript";
  root.setAttribute("role", "log");
  const receive = (state) => keepingFocus(root, () => draw(state));

  function draw({ turns = [], shown = turns.length - 1, pending, can_undo }) {
    const { scrollTop } = root;
    root.replaceChildren();
    for (const [turn, { prompt, html }] of turns.entries()) {
      const reply = create("div", turn === shown ? "bubble assistant shown" : "bubble assistant");
      reply.append(richText(html), toolButton("Replay", () => trigger("replay", { turn })));
      root.append(create("div", "bubble user", prompt), reply);
    }
    if (pending) root.append(create("div", "bubble user", pending), create("div", "bubble pending", "Denoising…"));
    if (!root.children.length) {
      const line = root.appendChild(create("p", "empty", "Each answer sees the turns before it. "));
      if (can_undo) line.append(toolButton("Undo Clear", () => trigger("undo")));
    }
    root.scrollTop = shown < turns.length - 1 ? scrollTop : root.scrollHeight;
  }
  receive({});
  return receive;
}
