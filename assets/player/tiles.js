// A whole canvas, or a Sudoku grid. Each position keeps one tile from the first step to the last,
// so nothing moves while tokens settle all over it.

const TILE_LETTERS = 10; // that fit a tile at full size

const unitsOf = (cell) => {
  const [row, column] = [Math.floor(cell / 9), cell % 9];
  return [`row ${row}`, `column ${column}`, `box ${Math.floor(row / 3)} ${Math.floor(column / 3)}`];
};

export const fitToTile = (text) => Math.min(1, TILE_LETTERS / (text.trim().length || 1));

/** Whether a token goes on with the word before it, and should be read as one with it. */
export const continuesWord = (text, position) => position > 0 && /^\S/.test(text);

/** The cells whose settled digit stands twice in a row, a column or a box. */
export function clashingCells(cells) {
  const holders = new Map();
  for (const [cell, { state, token }] of cells.entries()) {
    if (state !== "settled") continue;
    for (const key of unitsOf(cell).map((unit) => `${token.id} in ${unit}`)) holders.set(key, [...(holders.get(key) ?? []), cell]);
  }
  return new Set([...holders.values()].filter((same) => same.length > 1).flat());
}
