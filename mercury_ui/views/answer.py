"""What the answer card says about a finished run."""

import difflib
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from html import escape
from itertools import groupby
from typing import Any

from engine import Run, Settings
from engine.checks.answer import check_run
from engine.checks.base.findings import Finding
from engine.core.identity import ModelIdentity
from engine.core.runs import Verdict
from engine.core.settings import SETTINGS
from engine.measure.race.result import word_diff
from engine.uses import use_of
from mercury_ui.views.markdown import render_markdown

_UNITS = (("B", 1e9), ("M", 1e6), ("k", 1e3))
_SIGNS: dict[Any, str] = {"error": "✗", "ok": "✓", "unchecked": "?"}  # the gravest first


def describe_answer(run: Run, with_actions: bool = False) -> dict[str, Any]:
    """The answer card's message. Only a studio's card offers actions."""
    is_plain = run.has_fixed_canvas  # its lines are verse or rows, and never Markdown
    findings = [] if is_plain else check_run(run)
    text = _with_gaps(run) if is_plain and use_of(run.model).edits_text else run.text
    verdict = run.verdict() or _verdict(findings)
    return {
        "html": f'<p class="plain-{run.layout}">{escape(text)}</p>'
        if is_plain
        else render_markdown(run.markdown, findings),
        "source": text,
        "by": byline(run.model),
        "fields": run.table(run),
        "verdict": verdict and verdict._asdict(),
        "maths": [asdict(finding) for finding in findings if finding.kind == "math"],
        "remark": run.remark() or (None if findings else _nothing_to_check(run.settings.mode)),
        "note": run.note(),
        "diff": word_diff(run.original, text) if run.edits.noised else None,
        "actions": _actions(run, findings) if with_actions and run.has_passes else [],
    }


def byline(model: ModelIdentity) -> str:
    """A model's name and size, which stand beside each of its answers."""
    base, count = model.base_model.rpartition("/")[2], model.parameters
    name = model.name.rpartition("/")[2] if base in model.name else f"{model.name} ({base})"
    unit, scale = next((own for own in _UNITS if count >= own[1]), ("", 1))
    return f"{name}, {count / scale:.3g}{unit} parameters" if count else f"{name}, size unknown"


def _actions(run: Run, findings: Sequence[Finding]) -> list[str]:
    """The events that the card's buttons send."""
    use, is_stopped = use_of(run.model), run.finish_reason == "cancelled"
    offered = {
        "repair": any(f.kind == "code" and f.verdict == "error" for f in findings),
        "extend": is_stopped or (run.finish_reason == "length" and use.chats),
        "revise": use.edits_text and not (run.has_fixed_canvas and is_stopped),  # that has gaps
        "noise": any(finding.kind == "code" for finding in findings),
    }
    return [event for event, is_offered in offered.items() if is_offered]


def describe_request(run: Run) -> dict[str, str]:
    """What was asked, for a run that is shown without its form."""
    settings, usual = run.settings, Settings()
    own = [f"{settings.steps_per_block} steps", f"creativity {settings.creativity:g}"]
    own += [
        f"{setting.label.lower()} {getattr(settings, name)}"
        for name, setting in SETTINGS.items()
        if name not in ("steps", "creativity") and getattr(settings, name) != getattr(usual, name)
    ]
    own += [f"{name} {value}" for name, value in run.retired_settings.items()]
    model = f"{run.model.name} on {run.model.device}, {run.model.precision}"
    return {"prompt": run.messages[-1].content, "settings": " · ".join([model, *own])}


def _with_gaps(run: Run) -> str:
    """A whole canvas's text, with an ellipsis for each stretch that has not settled."""
    settled, parts = run.canvas().settled, [run.decode(run.prefix_ids)]
    for is_settled, span in groupby(range(run.settings.max_tokens), settled.__contains__):
        parts.append(run.decode([settled[at].id for at in span]) if is_settled else " …")
    return "".join(parts)


def _verdict(findings: Sequence[Finding]) -> Verdict | None:
    """The checks' own verdict, in a few words. It claims no more than they did."""
    for level, sign in _SIGNS.items():
        counts = Counter(finding.kind for finding in findings if finding.verdict == level)
        if parts := [_summary(kind, level, count) for kind, count in counts.items()]:
            rest = sum(finding.verdict == "unchecked" for finding in findings) * (level == "ok")
            if rest:  # it is not green while a step is unchecked
                return Verdict("unchecked", f"? {'; '.join(parts)}; {rest} unchecked")
            return Verdict(level, f"{sign} {'; '.join(parts)}")
    return None


def _summary(kind: str, level: str, count: int) -> str:
    if kind == "code":
        return {"ok": "The code parses", "error": "The code does not parse"}.get(
            level, "Code unchecked"
        )
    subject = "1 equality" if count == 1 else f"{count} equalities"
    return {"ok": f"SymPy confirms {subject}", "error": f"SymPy rejects {subject}"}.get(
        level, f"{subject} unchecked"
    )


def describe_repair(broken: Run, attempts: Sequence[Run], mended: bool) -> dict[str, Any]:
    """How a repair went, and what it changed."""
    last, tries = attempts[-1], len(attempts)
    passes = sum(attempt.forward_passes for attempt in attempts)
    if mended:
        lines = difflib.unified_diff(broken.text.split("\n"), last.text.split("\n"), n=1)
        changes = ["…" if line.startswith("@@") else line for line in list(lines)[3:]]
        summary = f"Repaired on try {tries}, in {passes} passes. It parses now; it was not run."
        return {"mended": True, "summary": summary, "diff": changes}
    if last.finish_reason == "cancelled":
        return {"mended": False, "summary": "The repair was stopped. The answer is unchanged."}
    summary = f"The repair failed: none of {tries} tries gave whole code that parses. "
    return {"mended": False, "summary": f"{summary}The answer is unchanged."}


def _nothing_to_check(mode: str) -> str | None:
    wanted = {"code": "code", "math": "equality"}.get(mode)
    return wanted and f"Nothing to check: it has no {wanted}."
