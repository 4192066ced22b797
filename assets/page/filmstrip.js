// One prompt's answers at up to five step counts, with what differs from the baseline marked.

import { create, markedWords } from "./dom.js";

export function mount(root, trigger) {
  function receive({ prompts, task, panels = [] }) {
    root.toggleAttribute("data-empty", !panels.length);
    root.replaceChildren();
    if (!panels.length) return;
    const chooser = Object.assign(create("select"), { ariaLabel: "Prompt" });
    chooser.append(...prompts.map(([index, text]) => new Option(text, index, false, index === task)));
    chooser.addEventListener("change", () => trigger("view", { task: Number(chooser.value) }));
    const heading = create("header");
    heading.append(create("h3", "", "One prompt, step by step"), chooser);

    const strip = create("div", "filmstrip");
    for (const { steps, passes, agreement, diff } of panels) {
      strip.appendChild(create("section")).append(
        create("h4", "", `${steps} steps`),
        create("small", "", `${passes} passes · ${Math.round(agreement * 100)}% agreement`),
        markedWords(diff),
      );
    }
    const key = create("p", "", "Marked words are not in the baseline's answer.");
    root.appendChild(create("article", "card")).append(heading, strip, key);
  }
  receive({});
  return receive;
}
