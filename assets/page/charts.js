// Plotly's charts, each with its downloads. A report holds the library; the page fetches it when needed.

import { create, toolButton } from "./dom.js";

const ON_PAPER = { paper_bgcolor: "#fff", plot_bgcolor: "#fff" };
const isReport = Boolean(window.Plotly); // it may be printed, so it draws all at once
let library;

/** Drawing takes a second of the cores that the model needs, so it waits until it can be seen. */
function inView(node) {
  return new Promise((resolve) => {
    const observer = new IntersectionObserver((entries) => {
      if (!entries.at(-1).isIntersecting) return;
      observer.disconnect();
      resolve();
    });
    observer.observe(node);
  });
}

function loadPlotly() {
  library ??= new Promise((onload) => {
    document.head.append(Object.assign(create("script"), { src: "/plotly.js", onload }));
  });
  return library;
}

export function mount(root, trigger) {
  let newest;
  root.className = "charts";
  root.toggleAttribute("data-empty", true);
  return async ({ charts }) => {
    newest = charts;
    root.toggleAttribute("data-empty", !charts.length);
    if (charts.length && !isReport) await inView(root).then(loadPlotly);
    if (newest !== charts) return;
    for (const plot of root.querySelectorAll(".js-plotly-plot")) Plotly.purge(plot);
    root.replaceChildren(...charts.map(() => create("figure")));
    for (const [index, { data, layout }] of charts.entries()) {
      const [plot, links] = [create("div"), create("span", "downloads")];
      const printed = { data, layout: { ...structuredClone(layout), ...ON_PAPER } };
      links.append(...["svg", "png"].map((format) => toolButton(`↓ ${format.toUpperCase()}`, () => save(printed, format))));
      root.children[index].append(plot, links);
      Plotly.newPlot(plot, data, layout, { displayModeBar: false });
      new ResizeObserver(() => plot.clientWidth && plot.clientWidth !== plot._fullLayout?.width && Plotly.Plots.resize(plot)).observe(plot);
      plot.on("plotly_click", ({ points: [point] }) => point.customdata && trigger?.("pick", { cell: point.customdata }));
    }
  };
}

function save(chart, format) {
  return Plotly.downloadImage(chart, { format, width: 760, height: chart.layout.height, scale: format === "png" ? 2 : 1, filename: "mercury-chart" });
}
