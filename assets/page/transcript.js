import { create, toolButton } from "./dom.js";
import { richText } from "./rich-text.js";

export function mount(root, trigger) {
  root.className = "transcript";
  root.setAttribute("role", "log");
  function receive({ turns = [], shown, pending }) {
    const { scrollTop } = root;
    root.replaceChildren();
    for (const [turn, { prompt, html }] of turns.entries()) {
      const reply = create("div", turn === shown ? "bubble assistant shown" : "bubble assistant");
      reply.append(richText(html), toolButton("Replay", () => trigger("replay", { turn })));
      root.append(create("div", "bubble user", prompt), reply);
    }
    if (pending) root.append(create("div", "bubble user", pending), create("div", "bubble pending", "Denoising…"));
    if (!root.children.length) root.append(create("p", "empty", "Each answer sees the turns before it."));
    root.scrollTop = shown !== null && shown < turns.length - 1 ? scrollTop : root.scrollHeight;
  }
  receive({});
  return receive;
}
