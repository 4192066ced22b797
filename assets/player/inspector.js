// The card for a hovered or focused token: its top five alternatives and its history.

import { create } from "../page/dom.js";
import { tokenName } from "./glyphs.js";
import { percent } from "./insights.js";

const MOST_EVENTS = 6;
const VERBS = { guess: "guessed", draft: "drafted", "taken-back": "taken back", settled: "settled" };
const CHECKS = { exact: "verified", lenient: "kept leniently", unchecked: "unchecked" };

export class Inspector {
  constructor(card, canvas, insights) {
    this.card = card;
    this.insights = insights;
    this.node = null;
    card.id = `inspector-${Math.random().toString(36).slice(2)}`;
    const point = ({ target }) => this.show(target.closest(".token"));
    canvas.addEventListener("pointerover", (event) => event.pointerType === "mouse" && point(event));
    canvas.addEventListener("focusin", (event) => event.target.matches(":focus-visible") && point(event));
    // A finger opens the card with a tap, never a swipe. The next touch anywhere closes it.
    let wasOpen = false;
    document.addEventListener("pointerdown", ({ pointerType }) => {
      wasOpen = pointerType !== "mouse" && !card.hidden;
      if (wasOpen) this.show(null);
    });
    canvas.addEventListener("click", (event) => wasOpen || point(event));
    canvas.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && this.show(null));
    canvas.addEventListener("focusout", () => this.show(null));
    canvas.addEventListener("keydown", ({ key }) => key === "Escape" && this.show(null));
  }

  follow(timeline, step) {
    Object.assign(this, { timeline, step });
    this.show(this.node);
  }

  show(node) {
    this.node?.removeAttribute("aria-describedby");
    this.node = node?.checkVisibility() ? node : null;
    const position = Number(this.node?.dataset.position);
    const history = this.node && this.timeline ? this.timeline.historyAt(position, this.step) : [];
    this.card.hidden = !history.length;
    if (this.card.hidden) return;

    const { state, token } = history.at(-1);
    const field = node.closest(".field")?.dataset.name.slice(0, -1);
    const status = [VERBS[state], this.timeline.settings.sampler === "verified" && CHECKS[token.check], `${percent(token.confidence)} sure`];
    const { histories, offset } = this.timeline;
    const nameAt = (at) => this.name(histories[offset + at].findLast(({ step }) => step <= history.at(-1).step).token.id);
    this.card.replaceChildren(
      create("strong", "", this.name(token.id)),
      create("p", "", [field ?? `Position ${position + 1}`, ...status].filter(Boolean).join(" · ")),
      ...(state === "settled" ? this.insights.explain(position, history.at(-1), history, nameAt) : []),
      create("h4", "", "Top five"),
      this.alternatives(token),
      ...(node.hasAttribute("data-asked") ? [] : [create("h4", "", "History"), this.events(history)]),
    );
    node.setAttribute("aria-describedby", this.card.id);
    this.place(node);
  }

  name(id) {
    return tokenName(id, this.timeline.pieces);
  }

  alternatives(token) {
    const list = create("ol", "alternatives");
    for (const [id, probability] of token.alternatives) {
      const row = list.appendChild(create("li", id === token.id ? "chosen" : ""));
      row.style.setProperty("--share", probability);
      row.append(create("code", "", this.name(id)), create("span", "", percent(probability)));
    }
    return list;
  }

  events(history) {
    const changes = history.filter(
      (event, index) => event.state !== history[index - 1]?.state || event.token.id !== history[index - 1].token.id,
    );
    const list = create("ol", "history");
    if (changes.length > MOST_EVENTS) list.append(create("li", "", `${changes.length - MOST_EVENTS} earlier changes`));
    for (const { step, state, token } of changes.slice(-MOST_EVENTS)) {
      const row = list.appendChild(create("li", `was-${state}`));
      row.append(create("span", "", `Step ${step}: ${VERBS[state]}`), create("code", "", this.name(token.id)));
    }
    return list;
  }

  place(node) {
    const anchor = node.getClientRects()[0];
    const { offsetWidth: width, offsetHeight: height } = this.card;
    const within = (value, most) => `${Math.max(8, Math.min(value, most - 8))}px`;
    // Once a token is asked about, the card leaves the canvas to the tokens that light up.
    if (node.hasAttribute("data-asked")) {
      const { left, top, bottom } = node.closest(".canvas").getBoundingClientRect();
      this.card.style.left = within(left > width + 8 ? left - width - 4 : anchor.left, innerWidth - width);
      this.card.style.top = within(left > width + 8 ? top : bottom, innerHeight - height);
      return;
    }
    const fitsBelow = anchor.bottom + height + 16 < innerHeight;
    const beside = anchor.right + width + 16 < innerWidth ? anchor.right + 8 : anchor.left - width - 8;
    this.card.style.left = within(fitsBelow ? anchor.left : beside, innerWidth - width);
    this.card.style.top = within(anchor.bottom + 8, innerHeight - height);
  }
}
