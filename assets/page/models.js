// The catalogue of models.

import { create, toolButton } from "./dom.js";

const count = (parameters) => (parameters < 1e6 ? `${Math.round(parameters / 1e3)}K` : parameters < 1e9 ? `${Math.round(parameters / 1e6)}M` : `${parameters / 1e9}B`);

export function mount(root, trigger) {
  return ({ summary, rows, restricted }) => {
    const grid = create("div", "model-grid");
    grid.append(...rows.map((row) => card(row, restricted, trigger)));
    root.replaceChildren(create("p", "footnote", summary), grid);
  };
}

function card(row, restricted, trigger) {
  const node = create("article", row.in_use ? "card model in-use" : "card model");
  const heading = node.appendChild(create("header"));
  heading.append(create("h3", "", row.title));
  if (row.in_use) heading.append(create("span", "badge", "In use"));
  node.append(create("small", "", row.hub_id), create("p", "", row.about));

  const facts = node.appendChild(create("dl"));
  for (const [name, value, tone] of [
    ["Size", `${count(row.parameters)} parameters`],
    ["Licence", row.licence],
    ["Download", row.downloaded ? "✓ On this machine" : `About ${row.download_gb} GB, not downloaded`],
    ["Memory", `${row.fits ? "✓ Fits" : "✗ Does not fit"}: about ${row.needs_gb.toFixed(1)} GB`, row.fits ? "" : "bad"],
    ["Baseline", row.baseline],
    ["Has run on", row.fixtures_only ? "Tiny fixtures only, never its real weights" : "Its real weights"],
  ]) {
    facts.append(create("dt", "", name), create("dd", tone, value));
  }
  const label = row.in_use ? "Load again" : row.downloaded ? "Use" : "Download and use";
  const button = node.appendChild(toolButton(label, () => trigger("choose", { name: row.name })));
  button.disabled = !row.fits || (restricted && !row.downloaded);
  button.classList.toggle("strong", !row.in_use);
  return node;
}
