// A sweep's progress, recommendation, texts and table.

import { create, downloadLinks, keepingFocus, toolButton } from "./dom.js";
import { filmstrip } from "./filmstrip.js";

const INTRODUCTION =
  "A sweep answers the same prompts at several step counts, and measures speed and quality for each. " +
  "Press Sweep; the results fill in here.";

const cellOf = ({ sampler, creativity, steps, options }) => [sampler, creativity, steps, options];
const seriesOf = ({ sampler, options }) => `${sampler} ${options}`.trim();

/** In a report there is no `trigger`, and so no buttons. */
export function mount(root, trigger) {
  const receive = (sweep) => keepingFocus(root, () => draw(sweep));

  function draw(sweep) {
    const card = create("article", "card sweep");
    root.replaceChildren(card);
    if (!sweep.total) return card.append(create("h3", "", "What does a step buy?"), create("p", "", INTRODUCTION));
    const heading = card.appendChild(create("header"));
    heading.append(
      create("h3", "", `${sweep.status}: ${sweep.done} of ${sweep.total} answers`),
      sweep.recorded ? ownPromptButton(trigger) : Object.assign(create("progress"), { max: sweep.total, value: sweep.done }),
      downloadLinks({ ...sweep, downloads: sweep.downloads && { ...sweep.downloads, HTML: `${sweep.downloads.HTML}?measure=${sweep.measure}&by_steps=${sweep.by_steps}` } }),
    );
    if (sweep.advice) card.append(recommendation(sweep.advice, trigger));
    if (!sweep.rows.length) return;
    card.append(filmstrip(sweep.filmstrip, trigger), table(sweep, trigger), create("p", "", sweep.baseline), measures(sweep, trigger));
    if (trigger) card.append(axisChoice(sweep, trigger));
  }
  receive({});
  return receive;
}

function ownPromptButton(trigger) {
  const button = toolButton("Sweep my prompt", () => trigger("own"));
  return Object.assign(button, { className: "tool strong", title: "The prompt that is in the Playground" });
}

function axisChoice({ by_steps }, trigger) {
  const label = create("label", "axis-choice");
  const box = Object.assign(create("input"), { type: "checkbox", checked: by_steps });
  box.addEventListener("change", () => trigger("view", { by_steps: box.checked }));
  label.append(box, "Chart against steps, which a busy machine does not distort");
  return label;
}

function recommendation({ headline, reasons }, trigger) {
  const section = create("section", "advice");
  section.append(create("h4", "", headline), create("p", "", reasons));
  if (trigger) section.appendChild(toolButton("Use in the Playground", () => trigger("adopt"))).classList.add("strong");
  return section;
}

function figure(row, name) {
  if (row[name] === null) return create("td", "", "–");
  const isShare = !name.startsWith("tokens") && name !== "perplexity" && name !== "seconds";
  const text = (value) => (isShare ? `${Math.round(value * 100)}` : value.toFixed(row[name] < 0.2 ? 3 : row[name] < 10 ? 2 : 1));
  const cell = create("td", "", text(row[name]) + (isShare ? "%" : ""));
  if (row.counts[name]) cell.append(create("small", "", ` ${row.counts[name]}`));
  else if (row[`${name}_error`]) cell.append(create("small", "", ` ±${text(row[`${name}_error`])}`));
  return cell;
}

function table({ rows, columns }, trigger) {
  const node = create("table", "numbers");
  const labels = ["", "Sampler", "Creativity", "Steps", ...columns.map((column) => column.label)];
  node.insertRow().append(...labels.map((label) => create("th", "", label)));
  for (const row of rows) {
    const play = create("td");
    if (trigger) play.append(toolButton("Play", () => trigger("pick", { cell: cellOf(row) })));
    node.appendChild(create("tr", row.recommended ? "recommended" : "")).append(
      play,
      create("th", "", row.recommended ? `${seriesOf(row)} ★` : seriesOf(row)),
      create("td", "", String(row.creativity)),
      create("td", "", String(row.steps || "–")),
      ...columns.map(({ name }) => figure(row, name)),
    );
  }
  const scroller = create("div", "scroller");
  scroller.append(node);
  return scroller;
}

function measures({ columns, measure }, trigger) {
  const list = create("fieldset", "measures");
  list.append(create("legend", "", trigger ? "Judge quality by" : "The measures"));
  for (const { name, label, meaning, quality } of columns.filter((column) => column.meaning)) {
    const radio = Object.assign(create("input"), { type: "radio", name: "measure", checked: name === measure });
    radio.addEventListener("change", () => trigger("view", { measure: name }));
    if (!(trigger && quality)) radio.style.visibility = "hidden";
    list.appendChild(create("label")).append(radio, create("b", "", label), create("span", "", meaning));
  }
  return list;
}
