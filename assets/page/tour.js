// Plays a tour. Each scene is a recording of a real run, and says so.

import { mount as player } from "../player/player.js";
import { mount as race } from "../player/race.js";
import { mount as sideBySide } from "../player/side-by-side.js";
import { mount as answer } from "./answer.js";
import { mount as charts } from "./charts.js";
import { create, toolButton } from "./dom.js";
import { mount as headline } from "./headline.js";
import { mount as sweep } from "./sweep.js";

const PARTS = { player, race, "side-by-side": sideBySide, answer, charts, headline, sweep };
const TURNS = { ArrowRight: 1, PageDown: 1, ArrowLeft: -1, PageUp: -1 }; // a clicker sends the page keys
const LINGER_MS = 6000; // on a scene that has ended, until someone touches the tour

/** An exported file brings its `tour` along, and has no `trigger`: nothing in it can run live. */
export function mount(root, trigger) {
  const tab = root.closest(".moded");
  let current;

  function close() {
    current?.touch();
    current = null;
    root.replaceChildren();
    root.toggleAttribute("data-empty", true);
    tab?.removeAttribute("data-touring");
  }

  document.addEventListener("pointerdown", () => current?.touch());
  document.addEventListener("keydown", (event) => {
    current?.touch();
    const isTyping = event.target.matches("input, textarea, select, [role=tab]");
    if (!current || !root.checkVisibility() || isTyping || !TURNS[event.key] || event.altKey) return;
    event.preventDefault();
    current.turn(TURNS[event.key]);
  });
  tab?.addEventListener("player-used", ({ target }) => target.closest("#player, #side-by-side") && close());
  tab?.addEventListener("mode-shown", ({ detail }) => detail.changed && close());
  tab?.addEventListener("click", ({ target }) => target.closest(".mode-switch label") && close());
  close();

  return async ({ tour, id, playing, presenting }) => {
    if (!playing) return;
    tab?.toggleAttribute("data-touring", true);
    tour ??= await (await fetch(`/tours/${id}`)).json();
    if (tab && !tab.hasAttribute("data-touring")) return; // the user did not wait
    root.removeAttribute("data-empty");
    current = new Tour(root, tour, id, trigger, close);
    if (presenting) current.present();
  };
}

class Tour {
  constructor(root, { title, scenes }, id, trigger, close) {
    Object.assign(this, { scenes, id, trigger, close, header: create("header"), body: create("div"), frame: create("section", "tour") });
    this.frame.tabIndex = -1;
    this.frame.append(this.header, this.body);
    this.frame.addEventListener("present", () => this.present());
    this.frame.addEventListener("played", () => this.linger());
    root.replaceChildren(this.frame, brief(title, scenes));
    if (scenes.length) this.show(0);
  }

  touch() {
    this.isTouched = true;
    clearTimeout(this.timer);
  }

  linger() {
    clearTimeout(this.timer);
    if (!this.isTouched) this.timer = setTimeout(() => this.turn(1), LINGER_MS);
  }

  present() {
    this.touch();
    this.frame.focus();
    if (document.fullscreenElement) document.exitFullscreen();
    else this.frame.requestFullscreen?.().catch(() => {});
  }

  turn(by) {
    if (this.scenes[this.index + by]) this.show(this.index + by);
  }

  show(index) {
    this.index = index;
    const { parts, points, layout = "" } = this.scenes[index];
    const hadFocus = this.frame.contains(document.activeElement);
    this.drawHeader();
    this.body.replaceChildren(...(points.length ? [pointsList(points)] : []));
    this.body.className = parts.answer ? `scene with-answer ${layout}` : "scene";
    for (const [name, message] of Object.entries(parts)) PARTS[name](this.body.appendChild(create("div")))(message);
    const shown = this.body.querySelector(".player");
    if (!shown) this.linger();
    if (hadFocus) (shown ?? this.frame).focus({ preventScroll: true });
  }

  drawHeader() {
    const { title, caption, recorded, asked, live } = this.scenes[this.index];
    const words = create("div", "words-of-scene");
    words.append(create("h2", "", `${this.index + 1} of ${this.scenes.length} · ${title}`), create("p", "sentence", caption));
    if (recorded) words.append(create("p", "recorded", asked ? `${recorded} Asked: “${asked}”` : recorded));
    const buttons = create("nav");
    for (const [name, by] of [["← Back", -1], ["Next →", 1]]) {
      buttons.appendChild(toolButton(name, () => this.turn(by))).disabled = !this.scenes[this.index + by];
    }
    buttons.append(toolButton("Full screen", () => this.present()));
    if (this.trigger && live) buttons.appendChild(toolButton("Try it live", () => this.tryLive(live))).classList.add("strong");
    if (this.trigger) {
      const save = Object.assign(create("a", "tool"), { href: `/tours/${this.id}.html`, download: "", ariaLabel: "↓ HTML", title: "The tour as one file" });
      buttons.append(save, toolButton("Close", this.close));
    }
    this.header.replaceChildren(words, buttons);
  }

  tryLive(event) {
    if (document.fullscreenElement) document.exitFullscreen();
    this.trigger(event, { tour: this.id, scene: this.index });
  }
}

function pointsList(points) {
  const list = create("dl", "points");
  for (const [heading, text] of points) list.appendChild(create("div")).append(create("dt", "", heading), create("dd", "", text));
  return list;
}

/** What is printed in the tour's place. */
function brief(title, scenes) {
  const node = create("article", "brief");
  node.append(create("h1", "", title));
  for (const scene of scenes) {
    node.appendChild(create("section")).append(create("h2", "", scene.title), create("p", "", scene.caption), pointsList(scene.brief), create("small", "", scene.recorded));
  }
  return node;
}
