// The current settings as calls to the API.

import { copyButton, create } from "./dom.js";

export function mount(root) {
  root.className = "snippets";
  return ({ snippets = {}, error }) => {
    root.replaceChildren(...Object.entries(snippets).map(([language, code]) => {
      const section = create("section");
      section.appendChild(create("header")).append(create("h4", "", language), copyButton(code));
      section.append(Object.assign(create("pre", "", code), { tabIndex: 0 }));
      return section;
    }));
    if (error) root.append(create("p", "notice error", error));
  };
}
