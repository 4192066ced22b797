// A report's charts. On the page, Gradio draws them.

import { create } from "./dom.js";

export function mount(root) {
  return ({ charts }) => {
    for (const { data, layout } of charts) {
      const plot = root.appendChild(create("article", "card charts")).appendChild(create("div"));
      Plotly.newPlot(plot, data, layout, { responsive: true, displayModeBar: false });
    }
  };
}
