// What the measured speeds would cost on rented hardware, beside API prices that the user sets.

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
      <tr><th></th><th>$ a million tokens</th><th>$ a month</th><th>Machines kept busy</th></tr>
      <tr data-lane="0"><th>Diffusion, as measured</th><td></td><td></td><td></td></tr>
      <tr data-lane="1"><th>Baseline, as measured</th><td></td><td></td><td></td></tr>
    </table></div>
    <p>Output tokens only, one stream at a time, paying only for the hours used. The hardware price is
      an example: enter yours. An API's model is another, far larger one, and its price is its vendor's.</p>
  </article>`;
const APIS = [["Mercury 2, list price", "0.75"], ["Another API", ""]];

const shown = (value) =>
  Number.isFinite(value) && value >= 0
    ? value.toLocaleString("en", value < 1 ? { maximumSignificantDigits: 3 } : { minimumFractionDigits: 2, maximumFractionDigits: 2 })
    : "–";

export function mount(root) {
  root.innerHTML = SKELETON;
  const apiRows = APIS.map(([name, price]) => {
    const row = root.querySelector("table").insertRow();
    row.append(create("th"), create("td"), create("td"), create("td"));
    row.cells[0].append(Object.assign(create("input"), { value: name, ariaLabel: "API name" }));
    row.cells[1].append(Object.assign(create("input"), { type: "number", min: 0, step: "any", value: price, ariaLabel: `${name}: price` }));
    return row;
  });
  let speeds = [];

  function draw() {
    const [hourly, volume] = ["hourly", "volume"].map((name) => root.querySelector(`[name=${name}]`).valueAsNumber);
    for (const [lane, speed] of speeds.entries()) {
      const hoursAMillion = 1e6 / speed / 3600;
      const figures = [hourly, hourly * volume, volume / HOURS_A_MONTH].map((factor) => factor * hoursAMillion);
      const { cells } = root.querySelector(`[data-lane="${lane}"]`);
      figures.forEach((value, column) => (cells[column + 1].textContent = shown(value)));
    }
    for (const { cells } of apiRows) cells[2].textContent = shown(cells[1].firstChild.valueAsNumber * volume);
  }

  function receive(message) {
    root.toggleAttribute("data-empty", !message.speeds);
    speeds = message.speeds ?? [];
    draw();
  }
  root.addEventListener("input", draw);
  receive({});
  return receive;
}
