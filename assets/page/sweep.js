// A sweep's progress, recommendation and table. Clicks on its chart's points come here too.

import { create, downloadLinks, keepingFocus, toolButton } from "./dom.js";

const INTRODUCTION =
  "A sweep answers the same prompts at several step counts, and measures speed and quality for each. " +
  "Press Sweep; the results fill in here.";

const cellOf = ({ sampler, creativity, steps, options }) => [sampler, creativity, steps, options];
const seriesOf = ({ sampler, options }) => `${sampler} ${options}`.trim();

/** In a report there is no `trigger`, and so no buttons. */
export function mount(root, trigger) {
  // Gradio passes on no Plotly events, and each redraw drops the listeners.
  document.addEventListener("pointerover", ({ target }) => {
    const plot = target.closest?.("#explore-trade-off .js-plotly-plot");
    plot?.removeAllListeners?.("plotly_click");
    plot?.on?.("plotly_click", ({ points: [point] }) => point.customdata && trigger("pick", { cell: point.customdata }));
  });

  const receive = (sweep) => keepingFocus(root, () => draw(sweep));

  function draw(sweep) {
    const card = create("article", "card sweep");
    root.replaceChildren(card);
    if (!sweep.total) return card.append(create("h3", "", "What does a step buy?"), create("p", "", INTRODUCTION));
    const heading = card.appendChild(create("header"));
    heading.append(
      create("h3", "", `${sweep.status}: ${sweep.done} of ${sweep.total} answers`),
      Object.assign(create("progress"), { max: sweep.total, value: sweep.done }),
      downloadLinks({ ...sweep, downloads: sweep.downloads && { ...sweep.downloads, HTML: `${sweep.downloads.HTML}?measure=${sweep.measure}` } }),
    );
    if (sweep.advice) card.append(recommendation(sweep.advice, trigger));
    if (sweep.rows.length) card.append(table(sweep, trigger), create("p", "", sweep.baseline), measures(sweep, trigger));
  }
  receive({});
  return receive;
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
