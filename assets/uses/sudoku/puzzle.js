// A Sudoku grid to type into. The tab's prompt box holds the puzzle, and the two follow each other.

import { create, toolButton } from "../../page/dom.js";

const MOVES = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -9, ArrowDown: 9 };

export function mount(root) {
  const cells = Array.from({ length: 81 }, (_, cell) =>
    Object.assign(create("input"), {
      inputMode: "numeric",
      tabIndex: cell ? -1 : 0,
      ariaLabel: `Row ${Math.floor(cell / 9) + 1}, column ${(cell % 9) + 1}`,
    }),
  );
  const grid = root.appendChild(create("div", "puzzle"));
  grid.append(...cells);
  root.className = "puzzle-editor";
  root.append(toolButton("Clear", () => setPrompt("")));
  const box = () => root.closest(".side").querySelector("[id$=prompt] textarea");
  const written = () => cells.map(({ value }, cell) => (cell && cell % 9 === 0 ? " " : "") + (value || ".")).join("");

  function setPrompt(text) {
    box().value = text;
    box().dispatchEvent(new Event("input", { bubbles: true }));
  }

  grid.addEventListener("input", ({ target, data }) => {
    target.value = /^[1-9]$/.test(data ?? target.value) ? (data ?? target.value) : "";
    setPrompt(written());
    if (data) cells[cells.indexOf(target) + 1]?.focus();
  });
  grid.addEventListener("paste", (event) => {
    const text = event.clipboardData.getData("text");
    if (text.length < 2) return;
    event.preventDefault();
    setPrompt(text);
  });
  grid.addEventListener("keydown", (event) => {
    const next = cells[cells.indexOf(event.target) + MOVES[event.key]];
    if (!next) return;
    event.preventDefault();
    next.focus();
  });
  grid.addEventListener("focusin", ({ target }) => {
    for (const cell of cells) cell.tabIndex = cell === target ? 0 : -1;
    target.select();
  });

  return ({ grid: digits, clashes, text }) => {
    if (text !== box().value) return; // more has been typed since
    for (const [index, cell] of cells.entries()) {
      cell.value = digits[index] || "";
      cell.ariaInvalid = clashes.includes(index);
    }
  };
}
