// The card for a mark that is pointed at: how sure the model was, and what else it considered.

import { create } from "../../page/dom.js";
import { percent } from "../../player/insights.js";

const named = (text) => (text.trim() ? text.trim() : text ? `${text.replace(/^\s*\n/, "").length} spaces` : "nothing");

export class EditCard {
  /** `describe` gives what is known of a mark's node. */
  constructor(canvas, describe) {
    this.describe = describe;
    this.element = create("div", "inspector edit-card");
    this.element.role = "tooltip";
    this.hide();
    canvas.parentNode.after(this.element);
    const point = ({ target }) => this.show(target.closest(".edit, .gap, .doubt"));
    canvas.addEventListener("pointerover", (event) => event.pointerType === "mouse" && point(event));
    canvas.addEventListener("focusin", (event) => event.target.matches(":focus-visible") && point(event));
    canvas.addEventListener("click", point);
    canvas.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && this.hide());
    for (const type of ["focusout", "scroll"]) canvas.addEventListener(type, () => this.hide());
    canvas.addEventListener("keydown", ({ key }) => key === "Escape" && this.hide());
  }

  /** A finger cannot point, so its first tap on a mark only opens the card. */
  opensFirst(node, { pointerType }) {
    if (pointerType !== "touch" || this.node === node) return false;
    this.show(node);
    return true;
  }

  hide() {
    this.node = null;
    this.element.hidden = true;
  }

  show(node) {
    if (!node) return this.hide();
    const { state, step, old, now, confidence, options, isRejected } = this.describe(node);
    const change = !old ? `Insert ${now.includes("…") ? "a word" : named(now)}` : now ? `${named(old)} → ${named(now)}` : `Delete ${named(old)}`;
    const status = { settled: `Made in pass ${step}`, draft: "The next pass fills this gap", guess: "Only a doubt, so it was not made" };
    const list = create("ol", "alternatives");
    for (const { text, share, isChosen } of options) {
      const row = list.appendChild(create("li", isChosen ? "chosen" : ""));
      row.style.setProperty("--share", share);
      row.append(create("code", "", text === old ? "leave it" : named(text)), create("span", "", percent(share)));
    }
    const hint = state === "settled" ? [create("p", "", isRejected ? "Rejected. Click to accept it." : "Click to reject it.")] : [];
    this.element.replaceChildren(create("strong", "", change), create("p", "", `${status[state]} · ${percent(confidence)} sure`), list, ...hint);
    this.node = node;
    this.element.hidden = false;
    const { left, top, bottom } = node.getBoundingClientRect();
    const { offsetWidth: width, offsetHeight: height } = this.element;
    this.element.style.left = `${Math.max(8, Math.min(left, innerWidth - width - 8))}px`;
    this.element.style.top = `${bottom + height + 16 < innerHeight ? bottom + 8 : Math.max(8, top - height - 24)}px`;
  }
}
