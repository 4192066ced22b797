// A whole canvas. Each position keeps one tile from the first step to the last,
// so nothing moves while tokens settle all over it.

const TILE_LETTERS = 10; // that fit a tile at full size

export const fitToTile = (text) => Math.min(1, TILE_LETTERS / (text.trim().length || 1));

/** Whether a token goes on with the word before it, and should be read as one with it. */
export const continuesWord = (text, position) => position > 0 && /^\S/.test(text);
