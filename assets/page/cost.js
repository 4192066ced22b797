// What the measured speeds would cost on rented hardware.

import { create } from "./dom.js";

const HOURS_A_MONTH = 730;
const SKELETON = `
  <article class="card cost">
    <h3>What it would cost</h3>
    <div class="inputs">
      <label>Hardware, $ an hour <input type="number" name="hourly" min="0" step="any" value="0.10"></label>
      <label>Million tokens a month <input type="number" name="volume" min="0" step="any" value="10"></label>
    </div>
    <div class="scroller"><table class="numbers">
      <thead><tr><th></th><th>$ a million tokens</th><th>$ a month</th><th>Machines kept busy</th></tr></thead>
      <tbody></tbody>
    </table></div>
    <p>Output tokens only, one stream at a time, paying only for the hours used. The hardware price is
      an example: enter yours. A vendor's price buys a far larger model, so it does not compare with these.</p>
  </article>`;

const shown = (value) =>
  Number.isFinite(value) && value >= 0
    ? value.toLocaleString("en", value < 1 ? { maximumSignificantDigits: 3 } : { minimumFractionDigits: 2, maximumFractionDigits: 2 })
    : "–";

export function mount(root) {
  root.innerHTML = SKELETON;
  let speeds = {};

  function draw() {
    const [hourly, volume] = ["hourly", "volume"].map((name) => root.querySelector(`[name=${name}]`).valueAsNumber);
    root.querySelector("tbody").replaceChildren(...Object.entries(speeds).map(([name, speed]) => {
      const hoursAMillion = 1e6 / speed / 3600;
      const figures = [hourly, hourly * volume, volume / HOURS_A_MONTH].map((factor) => create("td", "", shown(factor * hoursAMillion)));
      const row = create("tr");
      row.append(create("th", "", `${name}, as measured`), ...figures);
      return row;
    }));
  }

  function receive(message) {
    root.toggleAttribute("data-empty", !message.speeds);
    speeds = message.speeds ?? {};
    draw();
  }
  root.addEventListener("input", draw);
  receive({});
  return receive;
}
