// A race's result: the reasons, the figures, the difference, and both answers with their checks.

import { mount as mountAnswer } from "./answer.js";
import { create, downloadLinks, markedWords } from "./dom.js";

export function mount(root) {
  function receive(race) {
    root.toggleAttribute("data-empty", !race.headline);
    root.replaceChildren();
    if (!race.headline) return;
    const card = root.appendChild(create("article", "card result"));
    const words = create("div");
    words.append(...race.explanations.map((line) => create("p", "", line)), downloadLinks(race));
    card.append(words, table(race.table), difference(race));

    const answers = root.appendChild(create("div", "answer-pair"));
    for (const [index, title] of ["Diffusion", "Baseline"].entries()) {
      mountAnswer(answers.appendChild(create("div")))({ ...race.answers[index], title });
    }
  }
  receive({});
  return receive;
}

function table(rows) {
  const node = create("table", "numbers");
  for (const [index, cells] of rows.entries()) {
    node.appendChild(create("tr")).append(...cells.map((text, column) => create(index && column ? "td" : "th", "", text)));
  }
  return node;
}

function difference({ identical, diff }) {
  const section = create("section", "difference");
  if (identical) section.append(create("p", "same", "The answers are identical."));
  if (!diff) return section;
  const key = create("p", "", "The answers differ: ");
  key.append(create("del", "", "only the baseline"), ", ", create("ins", "", "only diffusion"), ".");
  section.append(key, markedWords(diff));
  return section;
}
