// Small helpers for the page's scripts. Their HTML comes from the server's templates.

/** An element whose text is never read as markup. */
export function create(tag, className = "", text = "") {
  const node = document.createElement(tag);
  if (className) node.className = className;
  if (text) node.textContent = text;
  return node;
}

/** Its label is drawn by CSS, so that selecting the text around it does not take it along. */
export function toolButton(label, onClick) {
  const button = Object.assign(create("button", "tool"), { type: "button", ariaLabel: label });
  button.addEventListener("click", (event) => onClick(button, event));
  return button;
}

/** A word-level diff: [mark, words] pairs. */
export function markedWords(diff) {
  const node = create("div", "words");
  node.append(...diff.map(([mark, words]) => create({ added: "ins", removed: "del" }[mark] ?? "span", "", words)));
  return node;
}

/** Calls `actions[name](dataset, button)` when a button with `data-do="name"` is pressed inside `root`. */
export function onPress(root, actions) {
  root.addEventListener("click", ({ target, detail }) => {
    const button = target.closest("[data-do]");
    const { do: name, once, stays, confirm } = button?.dataset ?? {};
    if (!actions[name] || (once !== undefined && detail > 1)) return; // the second half of a double click
    if (confirm && button.textContent !== confirm) {
      const label = button.textContent;
      button.textContent = confirm;
      return button.addEventListener("blur", () => (button.textContent = label), { once: true });
    }
    if (stays === undefined) button.closest("[popover]")?.hidePopover();
    actions[name](button.dataset, button);
  });
}

/** Replaces what is in `node`. The control that had the keyboard's focus, or its like, gets it back. */
export function setHtml(node, html) {
  const controls = () => [...node.querySelectorAll("button, input, select, textarea, summary, [tabindex='0']")];
  const focused = document.activeElement;
  const [index, kind] = [controls().indexOf(focused), JSON.stringify({ ...focused.dataset })];
  const hadFocus = node.contains(focused);
  node.innerHTML = html;
  if (!hadFocus) return;
  const usable = controls().filter((control) => !control.disabled && control.checkVisibility());
  const alike = usable.filter((control) => control.tagName === focused.tagName && JSON.stringify({ ...control.dataset }) === kind);
  const next = alike.find((control) => control === controls()[index]) ?? alike[0] ?? usable[0];
  if (!next) return focusNear(node);
  next.focus({ preventScroll: true });
  if (alike.includes(next) && focused.selectionEnd) next.setSelectionRange(focused.selectionStart, focused.selectionEnd);
}

/** For when the focused control has gone. The next Tab goes on from here, and not from the page's top. */
function focusNear(node) {
  const place = node.closest(".player") ?? node.closest(".stage")?.querySelector(".player") ?? node.parentElement.closest(".stage, .library, .mp");
  if (!place.hasAttribute("tabindex")) place.tabIndex = -1;
  place.focus({ preventScroll: true });
}

/** `choices` are buttons: each has a `label`, and the rest is its dataset. */
export function showNotice(node, { error, info, share, choices = [] }) {
  setHtml(node, "");
  if (!error && !info) return;
  const line = node.appendChild(create("p", error ? "notice error" : "notice", error || info));
  line.role = error ? "alert" : "status";
  if (share) line.append(Object.assign(create("progress"), { value: share }));
  for (const { label, ...data } of choices) Object.assign(line.appendChild(create("button", "tool", label)).dataset, data);
  if (error || choices.length) line.scrollIntoView({ block: "nearest" });
}

export async function copyText(text) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    // Over plain HTTP, only localhost has the clipboard API.
    const box = Object.assign(document.body.appendChild(create("textarea")), { value: text, style: "position: fixed" });
    box.select();
    const copied = document.execCommand("copy");
    box.remove();
    return copied;
  }
}

export function download(href, name = "") {
  Object.assign(create("a"), { href, download: name }).click();
}

/** What a browser tab keeps over a reload. When its storage is full, it keeps what it had. */
export const recall = (slot, storage = sessionStorage) => JSON.parse(storage.getItem(`mercury-${slot}`) ?? "null");
export function remember(slot, value, storage = sessionStorage) {
  try {
    storage.setItem(`mercury-${slot}`, JSON.stringify(value));
  } catch {}
}
