// What a browser tab keeps over a reload: what was typed, what was open, and what was under way.

const KEY = "mercury-page";

let isRecalled = false; // until then, changes are only those of the page setting itself up

const kept = () => JSON.parse(sessionStorage.getItem(KEY) ?? "{}");

/** A tab's form is kept for each of its modes too. */
export function remember(slot, value) {
  if (!isRecalled) return;
  const byMode = value?.mode ? { [`${slot} ${value.mode}`]: value } : {};
  try {
    sessionStorage.setItem(KEY, JSON.stringify({ ...kept(), [slot]: value, ...byMode }));
  } catch {
    // It is full, so a reload brings back what was kept before.
  }
}

export const recall = (slot) => kept()[slot];

/** All of it, as JSON. A page that was opened anew starts with nothing. */
export function recallAll() {
  isRecalled = true;
  if (performance.getEntriesByType("navigation")[0]?.type === "navigate") sessionStorage.removeItem(KEY);
  return JSON.stringify(kept());
}

/** The server has things remembered through this. */
export function mount(root) {
  root.toggleAttribute("data-empty", true);
  return ({ slot, value }) => remember(slot, value);
}
