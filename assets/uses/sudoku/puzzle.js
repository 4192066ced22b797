// A Sudoku grid to type into. The prompt box holds the puzzle, and the two follow each other.
// One input lies over the chosen cell, so the grid is one stop for the keyboard.

import { create, toolButton } from "../../page/dom.js";

const MOVES = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -9, ArrowDown: 9 };

export function mount(root, { form, channel }) {
  const cells = Array.from({ length: 81 }, () => create("span"));
  const input = Object.assign(create("input"), { inputMode: "numeric" });
  const [grid, problem] = [create("div", "puzzle"), create("small", "verdict error")];
  grid.append(...cells, input);
  root.append(grid, toolButton("Clear", () => form.set({ prompt: "" })), problem);
  let [at, described] = [0, null];

  function moveTo(cell) {
    if (!cells[cell]) return;
    at = cell;
    input.ariaLabel = `Row ${Math.floor(at / 9) + 1}, column ${(at % 9) + 1}: ${cells[at].textContent || "blank"}`;
    input.style.gridArea = `${Math.floor(at / 9) + 1} / ${(at % 9) + 1} / span 1 / span 1`;
  }

  /** A puzzle that could not be read is left as it is, to be mended in its box. */
  function write(digit) {
    if (problem.textContent) return form.node.prompt.focus();
    cells[at].textContent = digit;
    form.set({ prompt: cells.map(({ textContent }, cell) => (cell && cell % 9 === 0 ? " " : "") + (textContent || ".")).join("") });
  }

  async function follow() {
    if (!root.isConnected) return form.side.removeEventListener("form-changed", follow);
    const { prompt, mode } = form.values;
    if (prompt === described) return;
    described = prompt;
    const puzzle = await channel.fetch("describe_prompt", { mode, prompt });
    if (prompt !== described || !puzzle.grid) return; // more has been typed since
    problem.textContent = puzzle.problem;
    for (const [index, cell] of cells.entries()) Object.assign(cell, { textContent: puzzle.grid[index] || "", ariaInvalid: puzzle.clashes.includes(index) });
  }

  grid.addEventListener("click", ({ target }) => {
    moveTo(cells.indexOf(target));
    input.focus();
  });
  input.addEventListener("input", () => {
    const typed = input.value;
    input.value = "";
    if (typed.length > 1) return form.set({ prompt: typed });
    write(/[1-9]/.test(typed) ? typed : "");
    moveTo(at + 1);
  });
  input.addEventListener("paste", (event) => {
    event.preventDefault();
    form.set({ prompt: event.clipboardData.getData("text") });
  });
  input.addEventListener("keydown", (event) => {
    if (["Backspace", "Delete"].includes(event.key)) write("");
    if (!MOVES[event.key]) return;
    event.preventDefault();
    moveTo(at + MOVES[event.key]);
  });
  form.side.addEventListener("form-changed", follow);
  moveTo(0);
  follow();
}
