// The player of one run.

import { Lane } from "./lane.js";
import { PLAYER } from "./markup.js";
import { mountPlayer, Transport } from "./transport.js";

export const mount = (root) => mountPlayer(root, PLAYER, Player);

class Player {
  constructor(root) {
    this.lane = new Lane(root);
    this.transport = new Transport(root, (step) => this.lane.draw(step));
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
