// The list of saved runs, races and sweeps.

import { create, toolButton } from "./dom.js";

export function mount(root, trigger) {
  root.className = "saved-list";
  return ({ entries, older, search }) => {
    // The answer to an earlier event may arrive last, and list what is no longer searched for.
    if (search !== document.querySelector("#saved-search input").value) return trigger("refresh");
    root.replaceChildren(...entries.map((entry) => row(entry, trigger)));
    if (older) root.append(toolButton(`Show older (${older})`, () => trigger("older")));
    if (!entries.length) root.append(create("p", "", search ? "Nothing holds those words." : "Whatever you generate is kept here, on this machine."));
  };
}

function row({ id, kind, title, preview, detail, time }, trigger) {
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
  const heading = create("b", "", title);
  tools.append(toolButton("Rename", () => {
    const box = Object.assign(create("input"), { value: title, ariaLabel: "Title", maxLength: 120 });
    box.addEventListener("change", () => trigger("rename", { id, title: box.value }));
    heading.replaceChildren(box);
    box.select();
  }), discard);
  node.append(heading, create("p", "preview", preview), create("small", "", `${kind} · ${detail} · ${when}`), tools);
  return node;
}
