// The guided tour. Each scene plays a recording of a real run, and says so.

import { mount as mountPlayer } from "../player/player.js";
import { mount as mountRace } from "../player/race.js";
import { mount as mountAnswer } from "./answer.js";
import { create, toolButton } from "./dom.js";
import { mount as mountHeadline } from "./headline.js";

const TURNS = { ArrowRight: 1, PageDown: 1, ArrowLeft: -1, PageUp: -1 }; // a clicker sends the page keys

/** An exported file brings its `tour` along, and has no `trigger`: nothing in it can run live. */
export function mount(root, trigger) {
  const tab = root.closest(".moded");
  let current;

  function close() {
    current = null;
    root.replaceChildren();
    root.toggleAttribute("data-empty", true);
    tab?.removeAttribute("data-touring");
  }

  document.addEventListener("keydown", (event) => {
    const isTyping = event.target.matches("input, textarea, select, [role=tab]");
    if (!current || !root.checkVisibility() || isTyping || !TURNS[event.key] || event.altKey) return;
    event.preventDefault();
    current.turn(TURNS[event.key]);
  });
  tab?.addEventListener("player-used", ({ target }) => target.closest("#player, #side-by-side") && close());
  tab?.addEventListener("mode-shown", ({ detail }) => detail.changed && close());
  close();

  return async ({ tour, source, playing }) => {
    if (!playing) return;
    tab?.toggleAttribute("data-touring", true);
    tour ??= await (await fetch(source)).json();
    if (tab && !tab.hasAttribute("data-touring")) return; // the user did not wait
    root.removeAttribute("data-empty");
    current = new Tour(root, tour, trigger, close);
  };
}

class Tour {
  constructor(root, { scenes, hardware }, trigger, close) {
    Object.assign(this, { scenes, hardware, trigger, close, index: 0 });
    this.stops = scenes.flatMap((scene, number) => scene.recordings.map((recording) => ({ scene, number, recording })));
    this.header = create("header");
    this.body = create("div");
    root.replaceChildren(create("section", "tour"));
    root.firstChild.append(this.header, this.body);
    this.show(0);
  }

  turn(by) {
    if (this.stops[this.index + by]) this.show(this.index + by);
  }

  show(index) {
    this.index = index;
    const { recording } = this.stops[index];
    const hadFocus = this.header.parentNode.contains(document.activeElement);
    const wasPresenting = this.body.querySelector(".presenting");
    this.drawHeader();
    const part = () => this.body.appendChild(create("div"));
    this.body.replaceChildren();
    this.body.className = recording.race ? "scene" : `scene with-answer ${recording.layout}`;
    if (recording.race) mountHeadline(part())(recording.race);
    (recording.race ? mountRace : mountPlayer)(part())(recording.player);
    if (recording.answer) mountAnswer(part())(recording.answer);
    if (wasPresenting) this.body.querySelector(".player").dispatchEvent(new Event("present"));
    if (hadFocus) this.body.querySelector(".player").focus({ preventScroll: true });
  }

  drawHeader() {
    const { scene, number, recording } = this.stops[this.index];
    const words = create("div", "words-of-scene");
    const label = recording.label ? `: ${recording.label}` : "";
    words.append(
      create("h2", "", `${number + 1} of ${this.scenes.length} · ${scene.title}${label}`),
      create("p", "sentence", scene.sentence),
      create("p", "recorded", `A recording of a real run of ${recording.model}, on ${this.hardware}. Asked: “${recording.asked}”`),
    );
    const buttons = create("nav");
    for (const [name, by] of [["← Back", -1], ["Next →", 1]]) {
      buttons.appendChild(toolButton(name, () => this.turn(by))).disabled = !this.stops[this.index + by];
    }
    if (this.trigger) {
      const live = toolButton("Try it live", () => this.trigger(recording.race ? "race" : "live", { name: recording.name }));
      const save = Object.assign(create("a", "tool"), { href: "/tour.html", download: "", ariaLabel: "↓ HTML", title: "The tour as one file" });
      live.classList.add("strong");
      buttons.append(live, save, toolButton("Close", this.close));
    }
    this.header.replaceChildren(words, buttons);
  }
}
