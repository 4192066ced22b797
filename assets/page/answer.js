// The card under a player: the finished answer, its checks, and what can be done next.

import { copyButton, create, downloadLinks, keepingFocus, showVerdict, toolButton } from "./dom.js";
import { richText } from "./rich-text.js";
import { fieldsTable } from "./table.js";

const SIGNS = { ok: "✓", error: "✗", unchecked: "?" };

export function mount(root, trigger) {
  const player = () => root.closest(".stage")?.querySelector(".player");
  const receive = (answer) => keepingFocus(root, () => draw(answer), player);

  function draw(answer) {
    const { html, source, fields, verdict, request, remark, maths, repair, can_continue, can_repair, can_edit, title = "Answer" } = answer;
    root.toggleAttribute("data-empty", html === undefined);
    root.replaceChildren();
    if (html === undefined) return;
    const card = root.appendChild(create("article", "answer"));
    const tools = card.appendChild(create("div", "tools"));
    tools.dataset.title = title;
    const action = (label, event) => {
      const button = tools.appendChild(toolButton(label, () => trigger(event)));
      button.classList.add("strong");
    };
    if (can_repair) action("Repair", "repair");
    if (can_continue) action("Continue", "extend");
    if (can_edit) tools.append(toolButton("Edit", () => trigger("revise")));
    tools.append(copyButton(source), downloadLinks(answer));
    if (request) card.append(create("p", "request", request.prompt), create("p", "settings", request.settings));
    if (verdict) showVerdict(card.appendChild(create("p", `summary verdict ${verdict.level}`, verdict.text)), verdict.level);
    if (remark) card.append(create("p", "remark", remark));
    card.append(fields?.length ? fieldsTable(fields) : richText(html));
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
