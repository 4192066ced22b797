// The player of one run.

import { Lane } from "./lane.js";
import { PLAYER } from "./markup.js";
import { mountPlayer, Transport } from "./transport.js";

export const mount = (root) => mountPlayer(root, PLAYER, Player);

class Player {
  constructor(root) {
    this.lane = new Lane(root);
    this.transport = new Transport(root, (step) => this.lane.draw(step));
    // Until there is a run, it shows the empty canvas of the tab's mode.
    root.closest(".moded")?.addEventListener("mode-shown", () => this.lane.timeline || this.drawEmpty());
    this.drawEmpty();
  }

  drawEmpty() {
    const { slots, layout } = this.lane.root.closest(".moded")?.dataset ?? {};
    this.lane.drawBlank(slots && Number(slots), layout);
  }

  say(status) {
    this.lane.say(status);
  }

  take(events, replay) {
    const { lane, transport } = this;
    if (!events.filter((event) => lane.take(event)).length) return;
    if (transport.clock === lane.timeline) transport.update();
    else transport.load(lane.timeline, replay);
  }
}
