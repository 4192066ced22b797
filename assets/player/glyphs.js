// Tokens are bytes, and one character may span several. None is shown until it is whole.

const UNPRINTABLE = /[\u0000-\u0008\u000b-\u001f\u007f-\u009f\ufffd]/g;

export const hexBytes = (hex) => Uint8Array.from(hex.match(/../g) ?? [], (pair) => parseInt(pair, 16));

/** Each cell's text. A character goes to the token that completes it. */
export function cellTexts(cells, pieces) {
  const decoder = new TextDecoder("utf-8", { ignoreBOM: true });
  let settledBefore = false;
  return cells.map(({ state, token }) => {
    const settled = state === "settled";
    if (!token || settled !== settledBefore) decoder.decode(); // drops an unfinished character
    settledBefore = settled;
    return token ? decoder.decode(pieces.get(token.id), { stream: true }).replace(UNPRINTABLE, "") : "";
  });
}

/** A token's text on one line, with white space made visible where it is all there is. */
export function visible(text) {
  const marked = text.replaceAll("\n", "↵").replaceAll("\t", "⇥");
  return marked.trim() || "␣".repeat(Math.min(marked.length, 4));
}

/** A name for a token that stands alone, as in a list of alternatives. */
export function tokenName(id, pieces) {
  const bytes = pieces.get(id);
  if (!bytes.length) return "⟨end⟩";
  const text = new TextDecoder().decode(bytes);
  if (text.search(UNPRINTABLE) < 0) return visible(text);
  return `⟨${Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join(" ")}⟩`;
}
