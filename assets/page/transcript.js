// The turns of the conversation.

import { create, keepingFocus, toolButton } from "./dom.js";
import { richText } from "./rich-text.js";

const KEY = "mercury-turns";

export const storedIds = () => localStorage.getItem(KEY) ?? "";

/** Keeps the turns' ids. Those that another tab has added meanwhile stay. True if there were any. */
function store({ ids, before }) {
  const known = [...before, ...(ids.turns ?? []), ...(ids.cleared ?? [])];
  const others = (JSON.parse(storedIds() || "{}").turns ?? []).filter((id) => !known.includes(id));
  localStorage.setItem(KEY, JSON.stringify({ ...ids, turns: [...(ids.turns ?? []), ...others] }));
  return others.length > 0;
}

export function mount(root, trigger) {
  root.className = "transcript";
  root.setAttribute("role", "log");
  const receive = (state) => keepingFocus(root, () => draw(state));

  addEventListener("storage", ({ key }) => key === KEY && trigger("sync"));
  // A cut network ends the answer with no word from the server, so its message goes back to the box.
  let unanswered;
  addEventListener("offline", () => {
    const box = root.closest(".side").querySelector("textarea");
    if (!unanswered || box.value) return;
    box.value = unanswered;
    box.dispatchEvent(new Event("input", { bubbles: true }));
  });

  function draw({ turns = [], shown = turns.length - 1, pending, can_undo, stored }) {
    unanswered = pending;
    if (stored && store(stored)) trigger("sync");
    const { scrollTop } = root;
    root.replaceChildren();
    for (const [turn, { prompt, html, by }] of turns.entries()) {
      const reply = create("div", turn === shown ? "bubble assistant shown" : "bubble assistant");
      reply.append(richText(html), toolButton("Replay", () => trigger("replay", { turn })));
      reply.dataset.by = by;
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
