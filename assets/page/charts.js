// Plotly's charts, each with its downloads. A report holds the library; the page fetches it when needed.

import { create, toolButton } from "./dom.js";

const ON_PAPER = { paper_bgcolor: "#fff", plot_bgcolor: "#fff" };
const isReport = Boolean(window.Plotly); // it may be printed, so it draws all at once
let library;

/** Drawing takes a second of the cores that the model needs, so it waits until it can be seen. */
const inView = (node) => new Promise((resolve) => new IntersectionObserver((entries) => entries.at(-1).isIntersecting && resolve()).observe(node));
const loadPlotly = () => (library ??= new Promise((onload) => document.head.append(Object.assign(create("script"), { src: "/plotly.js", onload }))));

export async function drawCharts(node) {
  if (!isReport) await inView(node).then(loadPlotly);
  const charts = node.dataset.chartsAt ? await (await fetch(node.dataset.chartsAt)).json() : JSON.parse(node.dataset.charts);
  node.hidden = !charts.length;
  for (const { data, layout } of node.isConnected ? charts : []) {
    const [plot, links] = [create("div"), create("span", "downloads")];
    const printed = { data, layout: { ...structuredClone(layout), ...ON_PAPER } };
    const save = (format) => Plotly.downloadImage(printed, { format, width: 760, height: layout.height, scale: format === "png" ? 2 : 1, filename: "mercury-chart" });
    links.append(...["svg", "png"].map((format) => toolButton(`↓ ${format.toUpperCase()}`, () => save(format))));
    node.appendChild(create("figure")).append(plot, links);
    Plotly.newPlot(plot, data, layout, { displayModeBar: false });
    new ResizeObserver(() => (plot.isConnected ? plot.clientWidth && Plotly.Plots.resize(plot) : Plotly.purge(plot))).observe(plot);
    plot.on("plotly_click", ({ points: [point] }) => point.customdata && node.dispatchEvent(new CustomEvent("point-picked", { bubbles: true, detail: point.customdata })));
  }
}
