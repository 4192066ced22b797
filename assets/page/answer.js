// The card under a player: the finished answer, its checks, and what can be done next.

import { layouts } from "../uses/layouts.js";
import { copyButton, create, downloadLinks, keepingFocus, markedWords, showVerdict, toolButton } from "./dom.js";
import { richText } from "./rich-text.js";

const SIGNS = { ok: "✓", error: "✗", unchecked: "?" };
const ACTIONS = { repair: "Repair", extend: "Continue", revise: "Edit", noise: "Noise and restore" };
const URGENT = ["repair", "extend"];

export function mount(root, trigger) {
  const player = () => root.closest(".stage")?.querySelector(".player");
  const receive = (answer) => keepingFocus(root, () => draw(answer), player);
  // A layout may let the reader change the answer in the player, as by rejecting an edit.
  let edited = null;
  document.addEventListener("answer-edited", ({ target, detail }) => {
    if (target.closest(".player") === player()) edited = detail;
  });

  function draw(answer) {
    edited = null;
    const { html, source, by, body, verdict, request, remark, note, diff, maths, repair, actions = [], title = "Answer" } = answer;
    root.toggleAttribute("data-empty", html === undefined);
    root.replaceChildren();
    if (html === undefined) return;
    const card = root.appendChild(create("article", "answer"));
    const tools = card.appendChild(create("div", "tools"));
    tools.dataset.title = title;
    card.append(create("p", "by", by));
    for (const event of actions) {
      tools.appendChild(toolButton(ACTIONS[event], () => trigger(event))).classList.toggle("strong", URGENT.includes(event));
    }
    tools.append(copyButton(() => edited ?? source), downloadLinks(answer));
    if (request) card.append(create("p", "request", request.prompt), create("p", "settings", request.settings));
    if (verdict) showVerdict(card.appendChild(create("p", `summary verdict ${verdict.level}`, verdict.text)), verdict.level);
    if (remark) card.append(create("p", "remark", remark));
    if (note && diff) card.append(create("p", "note leading", note));
    card.append(body ? layouts[body.layout].answer(body) : richText(html));
    if (diff?.some(([mark]) => mark !== "same")) card.appendChild(create("section", "restored")).append(create("h4", "", "Against the original"), markedWords(diff));
    if (note && !diff) card.append(create("p", "note", note));
    if (maths.length) card.append(mathsList(maths));
    if (repair) card.append(repairReport(repair));
  }
  receive({});
  return receive;
}

function mathsList(findings) {
  const section = create("section", "findings");
  const counts = Object.keys(SIGNS).map((v) => `${findings.filter((f) => f.verdict === v).length} ${v}`);
  section.append(create("h4", "", `Equalities: ${counts.join(", ")}`));
  const list = section.appendChild(create("ul"));
  for (const { verdict, subject, message } of findings) {
    list.appendChild(create("li", verdict)).append(
      create("span", `verdict ${verdict}`, `${SIGNS[verdict]} ${verdict}`),
      create("code", "", subject),
      create("span", "reason", message),
    );
  }
  return section;
}

function repairReport({ mended, summary, diff }) {
  const section = create("section", "repair");
  section.append(create("p", `verdict ${mended ? "ok" : "error"}`, summary));
  if (!diff) return section;
  const lines = section.appendChild(create("pre", "diff"));
  for (const line of diff) lines.append(create({ "+": "ins", "-": "del" }[line[0]] ?? "span", "", `${line}\n`));
  return section;
}
