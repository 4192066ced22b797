// The measured figures, the budget and the verdict, all as they stood at the step on screen.

import { create } from "../page/dom.js";

export const plural = (count, noun, ending = "s") => `${count} ${noun}${count === 1 ? "" : ending}`;
export const duration = (seconds) => (seconds < 1 ? `${Math.round(seconds * 1000)} ms` : `${seconds.toFixed(1)} s`);

export function drawFigures(root, timeline, step, cells) {
  const settled = cells.filter((cell) => cell.state === "settled" && !cell.token.given).map((cell) => cell.token);
  const frame = timeline.frames[step - 1];
  const tokens = timeline.tokensAt?.(step) ?? settled.length;
  const passes = timeline.passesAt(step);
  const time = frame && duration(frame.seconds);
  const figures = timeline.chunked ? { time, ...chunkFigures(timeline, step) } : {
    time,
    speed: frame && (tokens / frame.seconds).toFixed(1),
    "per-pass": frame && (tokens / passes).toFixed(2),
    passes: String(passes),
    first: frame && duration(timeline.frames[0].seconds),
    memory: frame && `${(frame.memory_bytes / 1e9).toFixed(1)} GB`,
    device: `${timeline.model.device}, ${timeline.model.precision}`,
  };
  const alone = root.closest(".player.run"); // it has more figures, in its menu
  for (const node of (alone ?? root).querySelectorAll("[data-figure]")) node.textContent = figures[node.dataset.figure] ?? "–";
  for (const label of root.querySelectorAll(".passes dt")) label.textContent = passes === 1 ? "pass" : "passes";
  const strip = alone?.querySelector(".parse-strip");
  if (strip) drawParseStrip(strip, timeline, step);
  const unbudgeted = timeline.baseline || timeline.chunked;
  for (const node of root.querySelectorAll(".budget-text, .checked")) node.hidden = unbudgeted;
  if (unbudgeted) return;
  drawBudget(root, timeline, step, settled);
  drawVerdict(root.querySelector(".checked"), settled, timeline);
}

/** A server reports its token count once, at the end. */
function chunkFigures({ frames, ending, steps }, step) {
  return { speed: step === steps && step && ending?.tokens ? (ending.tokens / frames.at(-1).seconds).toFixed(1) : undefined };
}

function drawBudget(root, { budgets, frames, canvases, shown }, step, settled) {
  const reached = budgets.filter(([first]) => first <= (settled.at(-1)?.position ?? 0)).length;
  const blocks = Math.max(reached, (frames[step - 1]?.block ?? -1) + 1);
  const used = frames.slice(0, step).filter(({ candidate, score }) => candidate === shown && score === null).length;
  const total = budgets.slice(0, blocks).reduce((sum, [, passes]) => sum + passes, 0);
  const extent = blocks > 1 ? ` (${blocks} blocks)` : canvases.length > 1 ? ` on ${canvases.length} canvases${frames[1]?.shares_pass ? " at once" : ", in turn"}` : "";
  root.querySelector(".budget-text").textContent = total ? `Used ${used} of ${plural(total, "step")}${extent}` : "";
}

/** Each step's mark lies under the scrubber's place for that step. */
function drawParseStrip(strip, { frames, restores, fixedCanvas, parsedAtStart }, step) {
  const parses = [parsedAtStart, ...frames.map((frame) => frame.parsed)];
  strip.hidden = !parses.some(Boolean);
  const marks = strip.querySelector(".parse-marks");
  if (marks.frames !== frames) marks.replaceChildren();
  marks.frames = frames;
  for (const parsed of parses.slice(marks.children.length)) marks.append(create("i", parsed ?? ""));
  const code = restores ? "With its guesses, the code" : fixedCanvas ? "The code" : "The code so far";
  const states = { ok: `✓ ${code} parses`, error: `✗ ${code} does not parse` };
  strip.querySelector("span").textContent = states[parses[step]] ?? "No code yet";
}

function drawVerdict(node, settled, { settings, model, verifiable, unverifiedKept }) {
  const count = (check) => settled.filter((token) => token.check === check).length;
  const doubts = [
    count("lenient") && `${count("lenient")} kept leniently`,
    count("unchecked") && `${count("unchecked")} unchecked`,
    unverifiedKept && `${unverifiedKept} kept from before`,
  ].filter(Boolean);
  node.hidden = verifiable ? !settled.length : !settings.prefix_cache;
  if (!verifiable) {
    node.classList.add("partial");
    node.textContent = "Approximate cache";
    node.title = "Text before the block is not read again in every pass, so the answer may differ.";
    return;
  }
  const exact = model.rounds_alike ? "Same text as left to right" : "Every token verified";
  node.classList.toggle("partial", doubts.length > 0);
  node.textContent = doubts.length ? `May differ from left to right: ${doubts.join(", ")}` : exact;
  node.title = doubts.length
    ? `Out of ${plural(settled.length, "token")}. The verified sampler checks them all at full steps.`
    : "Every token is the base model's own choice. That does not make it true.";
}
