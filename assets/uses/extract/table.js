// Filled forms as tables: one answer's fields, or a row for each document of a file.

import { create, toolButton } from "../../page/dom.js";

const INTRODUCTION = "CSV, Excel or JSON Lines, text with one document a line, or PDFs. It fills the fields above.";
const LAST_TABLE = "mercury-extract-table"; // the key of this browser's last table, which the server keeps

/** A value as `shown_value` in view.py sends it. Numbers come as text, so that long ones stay exact. */
function valueCell(shown = { literal: "left out" }, onRow = () => {}) {
  const { text, literal, unsure, columns, rows } = shown;
  const cell = create("td", literal ? "literal" : "", text ?? literal);
  if (rows) {
    const table = cell.appendChild(create("table", "fields inner"));
    if (columns) table.insertRow().append(...columns.map((name) => create("th", "", name)));
    for (const [number, values] of rows.entries()) {
      const row = table.insertRow();
      row.append(...values.map((value) => valueCell(value)));
      row.addEventListener("pointerenter", () => onRow(number));
    }
  }
  cell.classList.toggle("unsure", Boolean(unsure));
  if (unsure) cell.title = "The model is unsure of this";
  return cell;
}

export function fieldsTable(fields) {
  const table = create("table", "fields");
  const point = (detail) => table.dispatchEvent(new CustomEvent("field-pointed", { bubbles: true, detail }));
  for (const [field, { name, shown, confidence }] of fields.entries()) {
    const row = table.insertRow();
    row.append(create("th", "", name), valueCell(shown, (number) => point({ field, row: number })));
    if (confidence !== undefined) row.append(create("td", "confidence", `${Math.floor(confidence * 100)}%`));
    row.addEventListener("pointerenter", () => point({ field }));
  }
  table.addEventListener("pointerleave", () => point());
  return table;
}

/** A file that is dropped on the document's box goes to the button that opens one. */
function takeDrops(root) {
  const isOurs = ({ target, dataTransfer }) => root.checkVisibility() && target.closest?.("#prompt") && dataTransfer.types.includes("Files");
  document.addEventListener("dragover", (event) => isOurs(event) && event.preventDefault());
  document.addEventListener("drop", (event) => {
    if (!isOurs(event)) return;
    event.preventDefault();
    const input = document.querySelector("#document-opener input[type=file]");
    input.files = event.dataTransfer.files;
    input.dispatchEvent(new Event("change", { bubbles: true }));
  });
}

export function mount(root, trigger) {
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

  function columnChooser(columns, column) {
    const label = create("label", "column-chooser", column ? "Documents read from the column " : "Which column holds the documents? ");
    const select = label.appendChild(create("select"));
    select.append(...(column ? [] : [new Option("Choose…", "")]), ...columns.map((name) => new Option(name, name, false, name === column)));
    select.addEventListener("change", () => select.value && trigger("choose", { column: select.value }));
    return label;
  }

  function receive({ key, status, done, total, refused, columns, column, canChoose, names, rows, files = {} }) {
    if (!total) return root.replaceChildren(columns ? columnChooser(columns) : create("p", "footnote", INTRODUCTION));
    localStorage.setItem(LAST_TABLE, key);
    const card = create("article", "card sweep");
    const header = card.appendChild(create("header"));
    header.append(
      create("h3", "", `${status}: ${done} of ${total} documents${refused ? `, ${refused} refused` : ""}`),
      Object.assign(create("progress"), { max: total, value: done }),
      downloads(files),
    );
    if (status !== "Extracting") {
      header.lastChild.append(toolButton("Clear", () => {
        localStorage.removeItem(LAST_TABLE);
        trigger("forget", { key });
      }));
    }
    if (canChoose) card.append(columnChooser(columns, column));
    if (status === "Stopped") card.append(create("p", "", "Choose the same file again, with the same fields, to go on from here."));
    const table = card.appendChild(create("div", "scroller")).appendChild(create("table", "fields many"));
    table.insertRow().append(...[...columns, ...names].map((name) => create("th", "", name)));
    for (const { cells, values, problem } of rows) {
      const refusal = Object.assign(create("td", "verdict error", problem), { colSpan: names.length || 1 });
      const filled = values.map((shown) => (shown ? valueCell(shown) : create("td")));
      table.insertRow().append(...cells.map((text) => create("td", "document", text)), ...(problem ? [refusal] : filled));
    }
    if (rows.length < done) card.append(create("p", "", `These are the first ${rows.length}. The downloads hold them all.`));
    root.replaceChildren(card);
  }
  receive({});
  takeDrops(root);
  if (localStorage.getItem(LAST_TABLE)) trigger("recall", { key: localStorage.getItem(LAST_TABLE) });
  return receive;
}
