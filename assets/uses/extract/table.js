// Filled forms as tables: one answer's fields, or a row for each document of a file.

import { create } from "../../page/dom.js";

const INTRODUCTION = "CSV, Excel or JSON Lines with a column “document”, or text with one document a line. It uses the fields on the left.";

/** A value as it stands in the JSON. `undefined` is a field that the answer left out. */
function valueCell(value, unsure) {
  const isWords = typeof value === "string";
  const cell = create("td", isWords ? "" : "literal", isWords ? value : (JSON.stringify(value) ?? "left out"));
  cell.classList.toggle("unsure", Boolean(unsure));
  if (unsure) cell.title = "The model is unsure of this";
  return cell;
}

export function fieldsTable(fields) {
  const table = create("table", "fields");
  const point = (field) => table.dispatchEvent(new CustomEvent("field-pointed", { bubbles: true, detail: field }));
  for (const [index, { name, value, confidence, unsure }] of fields.entries()) {
    const row = table.insertRow();
    row.append(create("th", "", name), valueCell(value, unsure));
    if (confidence !== undefined) row.append(create("td", "confidence", `${Math.floor(confidence * 100)}%`));
    row.addEventListener("pointerenter", () => point(index));
  }
  table.addEventListener("pointerleave", () => point());
  return table;
}

export function mount(root) {
  let urls = [];

  function downloads(files) {
    const links = create("span", "downloads");
    for (const url of urls) URL.revokeObjectURL(url);
    urls = Object.entries(files).map(([ending, text]) => {
      const href = URL.createObjectURL(new Blob([text]));
      const ariaLabel = `↓ ${ending === "csv" ? "CSV" : "JSON Lines"}`;
      links.append(Object.assign(create("a", "tool"), { href, ariaLabel, download: `mercury-fields.${ending}` }));
      return href;
    });
    return links;
  }

  function receive({ status, done, total, refused, columns, rows, files = {} }) {
    if (!total) return root.replaceChildren(create("p", "footnote", INTRODUCTION));
    const card = create("article", "card sweep");
    card.appendChild(create("header")).append(
      create("h3", "", `${status}: ${done} of ${total} documents${refused ? `, ${refused} refused` : ""}`),
      Object.assign(create("progress"), { max: total, value: done }),
      downloads(files),
    );
    const table = card.appendChild(create("div", "scroller")).appendChild(create("table", "fields many"));
    table.insertRow().append(...["Document", ...columns].map((name) => create("th", "", name)));
    for (const { document, values, unsure, problem } of rows) {
      const cell = (name) => (Object.hasOwn(values, name) ? valueCell(values[name], unsure.includes(name)) : create("td"));
      const refusal = Object.assign(create("td", "verdict error", problem), { colSpan: columns.length || 1 });
      table.insertRow().append(create("td", "document", document), ...(problem ? [refusal] : columns.map(cell)));
    }
    if (rows.length < done) card.append(create("p", "", `These are the first ${rows.length}. The downloads hold them all.`));
    root.replaceChildren(card);
  }
  receive({});
  return receive;
}
