/** An element whose text is never read as markup. */
export function create(tag, className = "", text = "") {
  const node = document.createElement(tag);
  if (className) node.className = className;
  if (text) node.textContent = text;
  return node;
}

export function toolButton(label, onClick) {
  const button = create("button", "tool");
  button.type = "button";
  button.setAttribute("aria-label", label);
  button.addEventListener("click", (event) => onClick(button, event));
  return button;
}

/** `text` may be a function that gives it at the time of the click. */
export function copyButton(text, label = "Copy") {
  return toolButton(label, async (button) => {
    button.setAttribute("aria-label", (await copyText(text instanceof Function ? text() : text)) ? "Copied" : "Could not copy");
    setTimeout(() => button.setAttribute("aria-label", label), 1500);
  });
}

export async function copyText(text) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    // Over plain HTTP, only localhost has the clipboard API.
    const box = document.body.appendChild(create("textarea"));
    box.value = text;
    box.style.position = "fixed";
    box.select();
    const copied = document.execCommand("copy");
    box.remove();
    return copied;
  }
}

/** A word-level diff: [mark, words] pairs. */
export function markedWords(diff) {
  const node = create("div", "words");
  node.append(...diff.map(([mark, words]) => create({ added: "ins", removed: "del" }[mark] ?? "span", "", words)));
  return node;
}

export function downloadLinks({ id, downloads = {}, unsaved }) {
  const links = create("span", "downloads", unsaved);
  for (const [label, href] of Object.entries(downloads)) {
    const link = links.appendChild(Object.assign(create("a", "tool"), { href, download: "" }));
    link.setAttribute("aria-label", `↓ ${label}`);
    link.title = `Download as ${label}`;
  }
  if (!id) return links;
  links.append(toolButton("Add to my tour", async (button) => {
    const { problem, tour } = await editTour({ action: "add", saved: id });
    button.ariaLabel = problem ?? `Added as scene ${tour.scenes.length}`;
  }));
  return links;
}

const CHOSEN_TOUR = "mercury-tour";

/** Changes the tour that this browser last chose, or only lists them all. `change.tour` chooses another. */
export async function editTour(change = {}) {
  let chosen = change.tour ?? localStorage.getItem(CHOSEN_TOUR);
  const ask = (options) => fetch("/tours", options).then((response) => (response.ok ? response.json() : Promise.reject()));
  try {
    let answer = await ask();
    if (change.action) {
      // A new browser goes on with a tour that is there already.
      const tour = !change.tour && !answer.tours.some((own) => own.id === chosen) ? (answer.tours[0]?.id ?? "") : chosen;
      answer = await ask({ method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify({ ...change, tour }) });
      chosen = answer.id ?? chosen;
    }
    const tour = answer.tours.find((own) => own.id === chosen) ?? answer.tours[0];
    if (tour) localStorage.setItem(CHOSEN_TOUR, tour.id);
    return { ...answer, tour };
  } catch {
    return { problem: "The server did not answer, so that was not saved." };
  }
}

/** Marks a node as the verdict on the run beside it, which the presentation view repeats. */
export function showVerdict(node, level) {
  node.dataset.verdict = level;
  document.dispatchEvent(new Event("verdict-shown"));
}

/** Redraws `root`. If it held the keyboard's focus, the same control gets it back, or else `fallback`. */
export function keepingFocus(root, redraw, fallback) {
  const controls = () => [...root.querySelectorAll("button, input, select, a")];
  const index = controls().indexOf(document.activeElement);
  redraw();
  if (index >= 0) (fallback?.() ?? controls()[Math.min(index, controls().length - 1)])?.focus({ preventScroll: true });
}
