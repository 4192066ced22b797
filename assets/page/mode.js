// Says what a mode's model can be asked, and tells the tab's styles and scripts which mode it is in.

import { create } from "./dom.js";

export function mount(root) {
  const tab = root.closest(".moded");
  const isFirstTab = tab.classList.contains("playground");
  return ({ mode, about, chats, layout, wide, slots }) => {
    const before = tab.dataset.mode;
    Object.assign(tab.dataset, { mode, layout, slots });
    tab.toggleAttribute("data-chats", chats);
    tab.toggleAttribute("data-wide", wide);
    for (const row of tab.querySelectorAll(".by-mode")) row.toggleAttribute("data-shown", row.matches(`.in-${mode}`));
    root.toggleAttribute("data-empty", !about);
    root.replaceChildren(create("details", "footnote"));
    root.firstChild.append(create("summary", "", "What it can and cannot do"), about);
    tab.dispatchEvent(new CustomEvent("mode-shown", { detail: { changed: Boolean(before) && before !== mode } }));
    if (!isFirstTab) return;
    if (before && before !== mode) history.replaceState(null, "", `?mode=${mode}`);
    const isAddressed = !before && new URLSearchParams(location.search).has("mode");
    if (isAddressed) tab.querySelector("#prompt textarea")?.focus({ preventScroll: true });
  };
}
