// The players' fixed skeletons. Nothing from a run is ever put into them as markup.

const icon = (path, name = "") => `<svg class="${name}" viewBox="0 0 20 20" aria-hidden="true"><path d="${path}"/></svg>`;
const figure = (name, label) => `<div class="${name}"><dt>${label}</dt><dd data-figure="${name}">–</dd></div>`;
const choice = (kind, value, label, title) => `<button type="button" data-${kind}="${value}" title="${title}">${label}</button>`;
const control = (action, label, key, icons, state = "disabled") =>
  `<button type="button" class="icon-button" data-action="${action}" aria-label="${label}"
     title="${label} (${key})" ${state}>${icons}</button>`;

const COSTS = figure("time", "time") + figure("passes", "passes");
const HEADLINES = COSTS + figure("per-pass", "tokens a pass") + figure("speed", "tokens a second");
const DETAILS = figure("first", "first frame") + figure("memory", "memory") + figure("device", "device");

const screen = (hint) => `
  <div class="screen">
    <div class="source" role="group" aria-label="The document"></div>
    <div class="canvas" role="group" aria-label="Canvas. The arrow keys move between tokens."></div>
    <p class="hint">${hint}</p>
  </div>
  <div class="candidates" role="group" aria-label="All the canvases" hidden></div>
  <div class="inspector" role="tooltip" hidden></div>`;

const OUTCOME = `
  <div class="outcome">
    <span class="status" role="status">Ready</span>
    <span class="budget-bars" aria-hidden="true"></span><span class="budget-text"></span>
    <span class="verdict" hidden></span>
  </div>`;

const PARSE_STRIP = `
  <div class="parse-strip" title="Tall marks: steps at which the settled code parsed" hidden>
    <div class="parse-marks" aria-hidden="true"></div><span></span>
  </div>`;

const ABOUT_CLASHES = "Marks each token that keeps under a quarter of its probability once the others of its pass are visible";

const controls = (underScrubber = "") => `
  <div class="key">
    <ul class="legend" data-for="state">
      <li><i class="mark guess"></i><span class="if-masks">guess</span><span class="if-random">random token (noise)</span></li>
      <li><i class="mark settled"></i>just settled</li><li data-term="given"><i class="mark given"></i>given</li>
      <li data-term="draft"><i class="mark draft"></i>draft</li><li data-term="taken-back"><s>taken back</s></li>
      <li data-term="clash"><i class="mark misfit"></i>clash</li><li data-term="differs"><i class="mark differs"></i>differs</li>
      <li data-term="lenient"><u class="lenient">lenient</u></li><li data-term="unchecked"><u class="unchecked">unchecked</u></li>
    </ul>
    <p class="legend" data-for="confidence">unsure <i class="ramp"></i> sure; small numbers are per cent</p>
    <p class="legend" data-for="step">early <i class="ramp"></i> late; small numbers are steps</p>
    <div class="choices clash-switch" hidden>
      <button type="button" data-clashes aria-pressed="false" title="${ABOUT_CLASHES}">Clashes</button>
    </div>
    <div class="choices" role="group" aria-label="Colour by">
      ${choice("colour", "state", "State", "Colour by state (C)")}
      ${choice("colour", "confidence", "Confidence", "Colour by confidence (C)")}
      ${choice("colour", "step", "Step", "Colour by the step at which a token settled (C)")}
    </div>
  </div>
  <div class="transport">
    ${control("back", "Step back", "←", icon("M4 4h2v12H4zm12 0v12l-9-6z"))}
    ${control("play", "Play", "Space", icon("M6 3.5v13l11-6.5z", "play") + icon("M5 4h3.5v12H5zm6.5 0H15v12h-3.5z", "pause"))}
    ${control("forward", "Step forward", "→", icon("M14 4h2v12h-2zM4 4l9 6-9 6z"))}
    <div class="track">
      <input class="scrubber" type="range" min="0" max="0" step="1" value="0" aria-label="Step" disabled>
      ${underScrubber}
    </div>
    <span class="clock"></span>
    <div class="choices" role="group" aria-label="Speed">
      ${choice("speed", "slow", "Slow motion", "Slow motion (S)")}${choice("speed", "real", "Real time", "Real time (S)")}
    </div>
    ${control("present", "Present", "F", icon("M3 3h5v2H5v3H3zm9 0h5v5h-2V5h-3zM3 12h2v3h3v2H3zm12 0h2v5h-5v-2h3z"), "")}
  </div>
  <p class="keys">Space plays · ← → step · S slow motion · C colours · Esc leaves</p>`;

// What an audience needs, and the page around the player otherwise gives.
const BANNER = `<header class="banner"><p class="asked"></p><p class="found"></p></header>`;

const OPENING = `tabindex="0" aria-label="Player. Space plays, the arrow keys step, S is slow motion, F presents."`;

export const PLAYER = `
  <section class="player" ${OPENING}>
    ${BANNER}
    <div class="headlines">
      <dl class="figures">${HEADLINES}</dl>
      <details class="more"><summary>More</summary><dl class="figures">${DETAILS}</dl></details>
    </div>
    ${screen("Every slot is a blank for one token. Press <b>Generate</b> to fill them.")}
    ${controls(PARSE_STRIP)}${OUTCOME}
  </section>`;

const lane = (name, title, hint) =>
  `<div class="lane ${name}"><h3>${title}</h3><dl class="figures">${HEADLINES}</dl>${screen(hint)}${OUTCOME}</div>`;

export const RACE = `
  <section class="player race" ${OPENING}>
    ${BANNER}
    <div class="lanes">
      ${lane("diffusion", "Diffusion", "Several tokens a pass")}${lane("baseline", "Left to right", "One token a pass")}
      ${lane("third", "Left to right, with lookups", "Copies what it can")}
    </div>
    ${controls()}
  </section>`;

const VARIANT = `
  <div class="lane variant">
    <div class="headlines"><h4></h4><dl class="figures">${COSTS}</dl></div>${screen("Waits its turn")}
    <div class="findings-of-lane"><p class="judged"></p><p class="compared"></p><p class="clashes"></p></div>
    <div hidden>${OUTCOME}</div>
  </div>`;

export const sideBySide = (count) => `
  <section class="player side-by-side" ${OPENING}>
    ${BANNER}
    <div class="lanes">${VARIANT.repeat(count)}</div>
    ${controls()}
  </section>`;
