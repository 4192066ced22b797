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
from engine.core.grid import conflicts
from engine.core.settings import SETTINGS
from engine.models.traits import use_of
from engine.sudoku.solver import solutions
from mercury_ui.views.markdown import render_markdown


def describe_answer(run: Run) -> dict[str, Any]:
    """The answer card's message."""
    findings = [] if run.model.has_fixed_canvas else check_run(run)
    is_plain = run.model.has_fixed_canvas  # its lines are verse or rows, and never Markdown
    text = _with_gaps(run) if is_plain and not run.is_grid else run.text
    style = "digits" if run.is_grid else "prose"
    return {
        "html": f'<p class="{style}">{escape(text)}</p>'
        if is_plain
        else render_markdown(text, findings),
        "source": text,
        "verdict": _verdict(run, findings),
        "maths": [asdict(finding) for finding in findings if finding.kind == "math"],
        "remark": remark_on(run, bool(findings)),
        "can_continue": run.finish_reason == "cancelled"
        or (run.finish_reason == "length" and use_of(run.model) == "chat"),
        "can_repair": any(f.kind == "code" and f.verdict == "error" for f in findings),
    }


def can_edit(run: Run) -> bool:
    """Whether the Edit tab can take it. A stopped whole canvas still has gaps."""
    return not (run.is_grid or (run.model.has_fixed_canvas and run.finish_reason == "cancelled"))


def describe_request(run: Run) -> dict[str, str]:
    """What was asked, for a run that is shown without its form."""
    settings, usual = run.settings, Settings()
    own = [f"{settings.steps_per_block} steps", f"creativity {settings.creativity:g}"]
    own += [
        f"{setting.label.lower()} {getattr(settings, name)}"
        for name, setting in SETTINGS.items()
        if name not in ("steps", "creativity") and getattr(settings, name) != getattr(usual, name)
    ]
    model = f"{run.model.name} on {run.model.device}, {run.model.precision}"
    return {"prompt": run.messages[-1].content, "settings": " · ".join([model, *own])}


def _with_gaps(run: Run) -> str:
    """A whole canvas's text, with an ellipsis for each stretch that has not settled."""
    settled, parts = run.canvas().settled, [run.decode(run.prefix_ids)]
    for is_settled, span in groupby(range(run.settings.max_tokens), settled.__contains__):
        parts.append(run.decode([settled[at].id for at in span]) if is_settled else " …")
    return "".join(parts)


def _verdict(run: Run, findings: Sequence[Finding]) -> dict[str, str] | None:
    """The checks' own verdict, in a few words. It claims no more than they did."""
    if run.is_grid and run.finish_reason == "stop":
        clashing = len({cell for pair in conflicts(run.grid) for cell in pair})
        failed = {"level": "error", "text": f"✗ Not solved: {clashing} cells clash"}
        return {"level": "ok", "text": "✓ Solved"} if run.solved else failed
    for level, sign in (("error", "✗"), ("ok", "✓"), ("unchecked", "?")):
        counts = Counter(finding.kind for finding in findings if finding.verdict == level)
        if parts := [_summary(kind, level, count) for kind, count in counts.items()]:
            rest = sum(finding.verdict == "unchecked" for finding in findings) * (level == "ok")
            return {
                "level": level,
                "text": f"{sign} {'; '.join(parts)}" + f"; {rest} unchecked" * bool(rest),
            }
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


def remark_on(run: Run, has_findings: bool) -> str | None:
    """Whatever is unusual about how the run ended."""
    if run.finish_reason == "cancelled":
        return "Stopped. This is the text that had settled."
    if run.is_grid:
        has_several = len(solutions(run.prompt_ids)) > 1
        return "This puzzle has several solutions, and any of them counts." if has_several else None
    if run.finish_reason == "length" and not run.pinned:
        return f"Cut off at the answer length, {run.settings.max_tokens} tokens."
    if not run.text.strip():
        advice = "more steps" if run.settings.verifies else "ranking end tokens last"
        return f"The model ended its answer without a word. Try {advice}, or another prompt."
    if run.settings.verifies and not run.baseline and run.checks["unchecked"] > run.token_count / 3:
        return "With so few steps, many tokens settled unchecked, and the text falls apart."
    if not has_findings and run.settings.mode != "chat":
        return (
            f"Nothing to check: it has no {'code' if run.settings.mode == 'code' else 'equality'}."
        )
    return None
