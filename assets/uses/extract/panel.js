// Files in Extract's mode: one document for the box, or many for a table under the stage.

import { parts } from "../../page/channel.js";
import { create, toolButton } from "../../page/dom.js";
import { valueCell } from "./table.js";

const MODE = "extract";
const LAST_TABLE = "mercury-extract-table"; // the key of this browser's last table, which the server keeps
const BUTTONS = `
  <label class="tool upload" title="You can also drop it on the document's box">Open a PDF or text<input type="file" id="document-upload"></label>
  <label class="tool upload" title="CSV, Excel or JSON Lines, text with one document a line, or PDFs">Many documents<input type="file" id="table-upload" multiple></label>`;

export async function mount(root, channel) {
  root.innerHTML = `<div data-region="progress"></div><div id="table-notice" data-region="notice"></div><div id="table"></div>`;
  root.classList.add("table-panel");
  const playground = await parts.playground.promise;
  const { form } = playground;
  let [urls, paths] = [[], []];

  function fill(column) {
    root.lastChild.replaceChildren();
    channel.ask("fill", { ...form.values, paths, column });
  }

  async function openDocument(files) {
    const { document: prompt, notice = {} } = await channel.fetch("open_document", { path: (await channel.upload(files))[0] });
    playground.channel.apply({ notice });
    if (prompt !== undefined) playground.replace(MODE, { prompt }, null);
  }

  function showButtons() {
    root.hidden = form.mode !== MODE;
    if (!root.hidden) form.node.querySelector(".asked").appendChild(create("div", "tools")).innerHTML = BUTTONS;
  }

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
    select.addEventListener("change", () => select.value && fill(select.value));
    return label;
  }

  function receive({ key, status, done, total, refused, columns, column, canChoose, names, rows, files = {} }) {
    if (!total) return show(columns ? columnChooser(columns) : "");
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
        channel.query("forget", { key });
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
    show(card);
  }

  function show(content) {
    const isFirst = channel.isBusy && !root.lastChild.hasChildNodes();
    root.lastChild.replaceChildren(content);
    if (isFirst) root.scrollIntoView({ block: "center" });
  }

  channel.receivers.table = receive;
  form.side.addEventListener("change", async ({ target }) => {
    if (target.id === "document-upload") await openDocument(target.files);
    else if (target.id === "table-upload") {
      paths = await channel.upload(target.files);
      fill();
    } else return;
    target.value = "";
  });
  for (const type of ["dragover", "drop"]) {
    form.side.addEventListener(type, (event) => {
      if (root.hidden || !event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      if (type === "drop") openDocument(event.dataTransfer.files);
    });
  }
  document.addEventListener("stop-pressed", () => channel.stop());
  document.addEventListener("form-shown", showButtons);
  showButtons();
  if (localStorage.getItem(LAST_TABLE)) channel.query("recall", { key: localStorage.getItem(LAST_TABLE) });
}
