// Plays a tour, in a dialog that fills the window. Each scene is a recording of a real run.

import { create, download, onPress, setHtml } from "./dom.js";
import { Stage } from "./stage.js";

const TURNS = { ArrowRight: 1, PageDown: 1, ArrowLeft: -1, PageUp: -1 }; // a clicker sends either pair
const LINGER_MS = 6000; // on a scene that has ended, until someone touches the tour

class Tour {
  /** An exported tour has no `id` and no `tryLive`: nothing in it can run. */
  constructor(id, tryLive) {
    const dialog = document.body.appendChild(Object.assign(create("dialog", "mp"), { ariaLabel: "Tour" }));
    this.frame = dialog.appendChild(Object.assign(create("section", "tour"), { tabIndex: -1 }));
    this.frame.append(create("div", "scene"), create("div", "progress"));
    this.stage = new Stage(this.frame.firstChild);
    dialog.showModal();
    const close = () => {
      this.touch();
      this.stage.player?.transport.playback.stop();
      dialog.close();
      dialog.remove();
    };
    dialog.addEventListener("close", () => (id ? close() : dialog.showModal()));
    dialog.addEventListener("pointerdown", () => this.touch());
    dialog.addEventListener("present", () => this.present());
    dialog.addEventListener("played", () => this.linger());
    // It captures, so that these keys turn the scenes wherever the focus is, on the scrubber too.
    dialog.addEventListener("keydown", (event) => {
      this.touch();
      if (!TURNS[event.key] || event.altKey) return;
      event.preventDefault();
      event.stopPropagation();
      this.show(this.index + TURNS[event.key]);
    }, { capture: true });
    onPress(dialog, {
      close,
      turn: ({ by }) => this.show(this.index + Number(by)),
      present: () => this.present(),
      download: () => download(`/tours/${id}.html`),
      try_live: () => {
        close();
        tryLive(this.scenes[this.index].live);
      },
    });
  }

  touch() {
    this.isTouched = true;
    clearTimeout(this.timer);
  }

  linger() {
    clearTimeout(this.timer);
    if (!this.isTouched) this.timer = setTimeout(() => this.show(this.index + 1), LINGER_MS);
  }

  present() {
    this.touch();
    if (document.fullscreenElement) document.exitFullscreen();
    else this.frame.requestFullscreen?.().catch(() => {});
  }

  show(index) {
    const scene = this.scenes?.[index];
    if (!scene) return;
    this.index = index;
    this.stage.player?.transport.playback.stop();
    setHtml(this.stage.root, scene.html);
    this.stage.apply(scene.update);
    const player = this.frame.querySelector(".player");
    if (!player) this.linger();
    if (!document.activeElement.matches("[data-do=turn]")) (player ?? this.frame).focus({ preventScroll: true });
  }
}

export async function openTour(id, isPresenting, tryLive) {
  const tour = new Tour(id, tryLive);
  if (isPresenting) tour.present();
  const response = await fetch(`/tours/${id}`);
  if (response.ok) tour.scenes = (await response.json()).scenes;
  else tour.stage.root.append(create("p", "notice error", `${await response.text()} Press Esc to leave.`));
  if (tour.frame.isConnected) tour.show(0);
}

export function showExported(main, { scenes, brief }) {
  main.innerHTML = brief; // which is what is printed
  Object.assign(new Tour(), { scenes }).show(0);
}
