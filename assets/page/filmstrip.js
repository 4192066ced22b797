// One prompt's answers at up to five step counts for each sampler, with what differs from the baseline marked.

import { create, markedWords } from "./dom.js";

export function filmstrip({ prompts, task, marked, strips }, trigger) {
  const node = create("section", "filmstrips");
  if (!strips.length) return node;
  const chooser = Object.assign(create("select"), { ariaLabel: "Prompt" });
  chooser.append(...prompts.map(([index, text]) => new Option(text, index, false, index === task)));
  chooser.addEventListener("change", () => trigger("view", { task: Number(chooser.value) }));
  node.appendChild(create("header")).append(
    create("h3", "", "One prompt, step by step"),
    trigger ? chooser : create("span", "", chooser.selectedOptions[0].text),
  );
  for (const { series, panels } of strips) {
    const strip = node.appendChild(create("div", "filmstrip"));
    for (const { steps, facts, recommended, diff } of panels) {
      strip.appendChild(create("section", recommended ? "recommended" : "")).append(
        create("h4", "", `${steps} step${steps === 1 ? "" : "s"}${recommended ? " ★" : ""}`),
        create("small", "", strips.length > 1 ? `${series} · ${facts}` : facts),
        markedWords(diff),
      );
    }
  }
  node.append(create("p", "", `★ is recommended. ${marked ? "Marked words are not in the baseline's answer." : ""}`));
  return node;
}

/** A report has one for each further prompt. */
export const mount = (root) => (texts) => root.appendChild(create("article", "card")).append(filmstrip(texts));
