// The list of saved runs, races and sweeps.

import { create, toolButton } from "./dom.js";

export function mount(root, trigger) {
  root.className = "saved-list";
  return ({ entries, older }) => {
    root.replaceChildren(...entries.map((entry) => row(entry, trigger)));
    if (older) root.append(toolButton(`Show older (${older})`, () => trigger("older")));
    if (!entries.length) root.append(create("p", "", "Whatever you generate is kept here, on this machine."));
  };
}

function row({ id, kind, title, detail, time }, trigger) {
  const node = create("article");
  const when = new Date(time * 1000).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  const discard = toolButton("Delete", (button, { detail }) => {
    const isDoubleClick = detail > 1;
    if (button.ariaLabel === "Delete") button.setAttribute("aria-label", "Delete for good?");
    else if (!isDoubleClick) trigger("discard", { id });
  });
  discard.addEventListener("blur", () => discard.setAttribute("aria-label", "Delete"));
  const tools = create("div", "tools");
  tools.append(toolButton("Open", () => trigger("choose", { id })));
  if (["Run", "Race"].includes(kind)) tools.append(toolButton("Run again", () => trigger("again", { id })));
  tools.append(discard);
  node.append(create("b", "", title), create("small", "", `${kind} · ${detail} · ${when}`), tools);
  return node;
}
