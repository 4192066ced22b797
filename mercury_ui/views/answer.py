"""What the answer card says about a finished run."""

import difflib
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from engine import Run
from engine.checks.answer import check_run
from mercury_ui.views.markdown import render_markdown


def describe_answer(run: Run) -> dict[str, Any]:
    text, findings = run.text, check_run(run)
    maths = [finding for finding in findings if finding.kind == "math"]
    return {
        "html": render_markdown(text, findings),
        "source": text,
        "maths": [asdict(finding) for finding in maths],
        "remark": remark_on(run, bool(findings)),
        "can_continue": run.finish_reason != "stop",
        "can_repair": any(f.kind == "code" and f.verdict == "error" for f in findings),
    }


def describe_repair(broken: Run, attempts: Sequence[Run], mended: bool) -> dict[str, Any]:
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
    if run.finish_reason == "cancelled":
        return "Stopped. This is the text that had settled."
    if run.finish_reason == "length" and not run.pinned:
        return f"Cut off at the answer length, {run.settings.max_tokens} tokens."
    if not run.text.strip():
        advice = "more steps" if run.settings.verifies else "ranking end tokens last"
        return f"The model ended its answer without a word. Try {advice}, or another prompt."
    if not has_findings and run.settings.mode != "chat":
        return (
            f"Nothing to check: it has no {'code' if run.settings.mode == 'code' else 'equality'}."
        )
    return None
