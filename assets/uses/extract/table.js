// Filled forms as tables.

import { create } from "../../page/dom.js";

/** A value as `shown_value` in view.py sends it. Numbers come as text, so that long ones stay exact. */
export function valueCell(shown = { literal: "left out" }, onRow = () => {}) {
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
