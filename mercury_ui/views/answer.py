"""What is said under a finished run."""

import difflib
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from html import escape
from typing import Any

from engine import Run, Settings
from engine.checks.answer import check_run
from engine.checks.base.findings import Finding
from engine.checks.echo import repeated_part
from engine.core.identity import ModelIdentity
from engine.core.settings import SETTINGS
from engine.core.words import counted
from engine.measure.race.result import word_diff
from engine.uses import use_of
from mercury_ui.views.markdown import render_markdown
from mercury_ui.views.run import Judgement, view_of

_UNITS = (("B", 1e9), ("M", 1e6), ("k", 1e3))
_SIGNS: dict[Any, str] = {"error": "✗", "ok": "✓", "unchecked": "?"}  # the gravest first


def describe_answer(run: Run, raced: Run | None = None) -> dict[str, Any]:
    """The rendered answer, with its verdict and what can be done next.

    A baseline's answer is drawn like that of the run which it `raced`.
    """
    view, asking = view_of(run), view_of(raced or run)
    is_plain = run.has_fixed_canvas  # its lines are verse or rows, and never Markdown
    findings = [] if is_plain else check_run(run)
    text, body = view.text, asking.answer_body(run)
    judgement = view.judgement() or (None if body else _judgement_of(findings))
    repeated = not body and repeated_part(run)
    if repeated and not (judgement and judgement.level == "error"):
        judgement = Judgement("unchecked", f"? It only repeats the {repeated} that it was given")
    elif repeated and judgement:
        judgement = Judgement("error", f"{judgement.text}: it only repeats what it was given")
    return {
        "html": f'<p class="plain-{view.layout}">{escape(text)}</p>'
        if is_plain
        else render_markdown(run.text.join(run.edits.fences), findings),
        "source": text,
        "ending": view.file_ending,
        "canvas_is_answer": is_plain or bool(run.pinned) or run.finish_reason == "cancelled",
        "by": byline(run.model),
        "body": body and {"layout": asking.layout, **body},
        "verdict": judgement and judgement._asdict(),
        "maths": [asdict(finding) for finding in findings if finding.kind == "math"],
        "remark": view.about_ending()
        or (None if findings else _nothing_to_check(run.settings.mode)),
        "note": view.caveat(),
        "diff": word_diff(run.original, text) if run.edits.noised else None,
        "actions": _actions(run, findings) if run.has_passes else [],
    }


def byline(model: ModelIdentity) -> str:
    """A model's name and size, which stand beside each of its answers."""
    base, count = model.base_model.rpartition("/")[2], model.parameters
    name = model.name.rpartition("/")[2] if base in model.name else f"{model.name} ({base})"
    unit, scale = next((pair for pair in _UNITS if count >= pair[1]), ("", 1))
    return f"{name}, {count / scale:.3g}{unit} parameters" if count else f"{name}, size unknown"


def _actions(run: Run, findings: Sequence[Finding]) -> list[str]:
    """The names of the buttons under the answer."""
    use, is_stopped = use_of(run.model), run.finish_reason == "cancelled"
    offered = {
        "repair_code": any(f.kind == "code" and f.verdict == "error" for f in findings),
        "extend": is_stopped or (run.finish_reason == "length" and use.chats),
        "edit": use.is_editable and not (run.has_fixed_canvas and is_stopped),  # that has gaps
    }
    return [event for event, is_offered in offered.items() if is_offered]


def describe_request(run: Run) -> dict[str, str]:
    """What was asked, for a run that is shown without its form."""
    settings, usual = run.settings, Settings()
    parts = [counted(settings.steps_per_block, "step"), f"creativity {settings.creativity:g}"]
    parts += [
        f"{setting.label.lower()} {getattr(settings, name)}"
        for name, setting in SETTINGS.items()
        if name not in ("steps", "creativity") and getattr(settings, name) != getattr(usual, name)
    ]
    parts += [f"{name} {value}" for name, value in run.retired_settings.items()]
    model = f"{run.model.name} on {run.model.device}, {run.model.precision}"
    return {"prompt": run.messages[-1].content, "settings": " · ".join([model, *parts])}


def _judgement_of(findings: Sequence[Finding]) -> Judgement | None:
    """What the checks found, in a few words. It claims no more than they did."""
    for level, sign in _SIGNS.items():
        counts = Counter(finding.kind for finding in findings if finding.verdict == level)
        if parts := [_summary(kind, level, count) for kind, count in counts.items()]:
            rest = sum(finding.verdict == "unchecked" for finding in findings)
            if level == "ok" and rest:  # it is not green while a step is unchecked
                return Judgement("unchecked", f"? {'; '.join(parts)}; {rest} unchecked")
            return Judgement(level, f"{sign} {'; '.join(parts)}")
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
        summary = (
            f"Repaired on try {tries}, in {counted(passes, 'pass')}. It parses now; it was not run."
        )
        return {"mended": True, "summary": summary, "diff": changes}
    if last.finish_reason == "cancelled":
        return {"mended": False, "summary": "The repair was stopped. The answer is unchanged."}
    summary = f"The repair failed: none of {tries} tries gave whole code that parses. "
    return {"mended": False, "summary": f"{summary}The answer is unchanged."}


def _nothing_to_check(mode: str) -> str | None:
    wanted = {"code": "code", "math": "equality"}.get(mode)
    return wanted and f"Nothing to check: it has no {wanted}."
