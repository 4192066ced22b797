// One prompt's answers at up to five step counts, with what differs from the baseline marked.

import { create, keepingFocus, markedWords } from "./dom.js";

export function mount(root, trigger) {
  const receive = (filmstrip) => keepingFocus(root, () => draw(filmstrip));

  function draw({ prompts, task, marked, panels = [] }) {
    root.toggleAttribute("data-empty", !panels.length);
    root.replaceChildren();
    if (!panels.length) return;
    const chooser = Object.assign(create("select"), { ariaLabel: "Prompt" });
    chooser.append(...prompts.map(([index, text]) => new Option(text, index, false, index === task)));
    chooser.addEventListener("change", () => trigger("view", { task: Number(chooser.value) }));
    const heading = create("header");
    heading.append(create("h3", "", "One prompt, step by step"), trigger ? chooser : create("span", "", chooser.selectedOptions[0].text));

    const strip = create("div", "filmstrip");
    for (const { steps, facts, recommended, diff } of panels) {
      strip.appendChild(create("section", recommended ? "recommended" : "")).append(
        create("h4", "", `${steps} step${steps === 1 ? "" : "s"}${recommended ? " ★" : ""}`),
        create("small", "", facts),
        markedWords(diff),
      );
    }
    const key = create("p", "", `★ is recommended. ${marked ? "Marked words are not in the baseline's answer." : ""}`);
    root.appendChild(create("article", "card")).append(heading, strip, key);
  }
  receive({});
  return receive;
}
