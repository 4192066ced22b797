// A grid in the player, on which a digit that breaks a rule is marked.

const unitsOf = (cell) => {
  const [row, column] = [Math.floor(cell / 9), cell % 9];
  return [`row ${row}`, `column ${column}`, `box ${Math.floor(row / 3)} ${Math.floor(column / 3)}`];
};

/** The cells whose settled digit stands twice in a row, a column or a box. */
function ruleBreakers(cells) {
  const holders = new Map();
  for (const [cell, { state, token }] of cells.entries()) {
    if (state !== "settled") continue;
    for (const key of unitsOf(cell).map((unit) => `${token.id} in ${unit}`)) holders.set(key, [...(holders.get(key) ?? []), cell]);
  }
  return new Set([...holders.values()].filter((same) => same.length > 1).flat());
}

class GridView {
  constructor(canvas) {
    this.canvas = canvas;
  }

  draw(timeline, step, cells) {
    this.canvas.draw(timeline, step, cells, ruleBreakers(cells));
  }
}

export const layouts = { grid: { View: GridView } };
