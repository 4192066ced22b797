"""What is said of a proofread text."""

from textwrap import shorten
from typing import Any

from rapidfuzz.distance import Levenshtein
from typing_extensions import override

from engine import Run
from engine.core.frames import Canvas
from engine.core.words import counted
from engine.measure.race.result import word_diff
from engine.uses.proofread.run import ProofreadRun
from engine.uses.proofread.text.language import first_fault
from engine.uses.proofread.text.names import BUILTINS, KEYWORDS
from mercury_ui.views.run import Judgement, RunView


class ProofreadView(RunView[ProofreadRun]):
    """A document with a red pen's marks."""

    layout = "edits"

    @property
    @override
    def title(self) -> str:
        return shorten(self.run.original[:400], 90, placeholder=" …")

    @property
    @override
    def method(self) -> str:
        return "Same weights, an edit a pass" if self.run.baseline else "Edit diffusion"

    @override
    def drawing(self) -> dict[str, Any]:
        run = self.run
        units = run.texts()[1::2]
        language = run.language if run.edits.language else ""
        styles = [_style(unit.strip(), language) for unit in units] if language else None
        parsed = self.parse_state(run.blank_canvas())
        return {"units": units, "styles": styles, "tokens": run.text_tokens, "parsed": parsed}

    @override
    def parse_state(self, canvas: Canvas) -> str | None:
        if not (grammar := self.run.edits.language):
            return None
        return "error" if first_fault(self.run.preview(canvas), grammar) else "ok"

    @override
    def answer_body(self, answer: Run) -> dict[str, Any]:
        parts = word_diff(self.run.original, answer.text)
        return {"parts": parts, "is_code": bool(self.run.edits.language)}

    @override
    def judgement(self) -> Judgement | None:
        run, count = self.run, len(self.run.output_ids)
        if run.finish_reason == "cancelled":
            return None
        made = counted(count, "edit")
        if run.edits.language and (fault := first_fault(run.text, run.edits.language)):
            still = f"{made}, but the code still" if count else "No edit was found, and the code"
            return Judgement(
                "error", f"✗ {still} does not parse: line {fault.line}, {fault.message}"
            )
        if not count:
            return Judgement("ok", "✓ No mistakes found")
        if run.edits.language:
            return Judgement("ok", f"✓ {made}. The code parses; it was not run")
        return Judgement(
            "unchecked", f"{made}. Read them over: it can miss a slip, or misjudge one"
        )

    @override
    def caveat(self) -> str | None:
        if not (clean := self.run.clean):
            return None
        before, after = (
            Levenshtein.distance(text.split(), clean.split())
            for text in (self.run.original, self.run.text)
        )
        return (
            f"The added mistakes changed {counted(before, 'word')} of your text. After "
            f"{counted(self.run.forward_passes, 'pass')}, {after} still "
            f"{'differs' if after == 1 else 'differ'} from it."
        )

    @override
    def about_ending(self) -> str | None:
        run = self.run
        if run.finish_reason == "cancelled":
            return "Stopped. These are the edits that it had made."
        is_spent = not run.baseline and run.forward_passes == run.settings.steps_per_block
        if is_spent and run.frames[-1].settled:
            return "The steps ran out while it was still editing. More steps may mend more."
        return None

    @override
    def outcome(self) -> str:
        return self.method.lower()

    @override
    def terminal_lines(self) -> list[str]:
        text, judgement = self.run.original, self.judgement()
        lines = [
            f"{text[edit.start : edit.end]!r} → {edit.text!r} ({edit.confidence:.0%})"
            for edit in self.run.changes()
        ]
        return [*lines, *([judgement.text] if judgement else [])]

    @override
    def race_judgement(self, baseline: Run) -> Judgement:
        run, lead = self.run, self.run.lead_over(baseline)
        text = (
            f"Diffusion took {run.seconds:.2f} s against {baseline.seconds:.2f} s: "
            f"{lead:.1f} times as fast. "
        )
        if baseline.text.strip() == run.text.strip():
            return Judgement("ok" if lead > 1 else "unchecked", f"{text}Both gave the same text.")
        return Judgement("unchecked", f"{text}The two texts differ, so read both.")

    @override
    def race_explanations(self, baseline: Run) -> list[str]:
        run = self.run
        counting = (
            f"For the proofreader, tokens a second counts all {run.text_tokens:,} tokens of the "
            "text, edited or not, since a left-to-right model has to write them all."
        )
        passes = f"{counted(baseline.forward_passes, 'pass')} against {run.forward_passes}"
        if not baseline.has_passes:
            return [
                counting,
                "The baseline is on another server, so its time includes the network.",
            ]
        if isinstance(baseline, ProofreadRun):
            return [
                "The baseline is the same weights, made to make one edit a pass, in reading order. "
                f"So this lead comes from editing in parallel alone: {passes}.",
                counting,
            ]
        ours, theirs = run.model.parameters, baseline.model.parameters
        if not (ours and theirs):
            return [f"The baseline is {baseline.model.base_model}, of unknown size.", counting]
        return [
            f"The baseline is {baseline.model.base_model}, asked to correct the same text after "
            f"worked examples. It took {passes}. Both were warmed up, and ran in turn.",
            counting,
            f"Not all of the lead is diffusion. Size: the baseline has {theirs / ours:.1f} times "
            f"the parameters ({theirs / 1e6:,.0f} million against {ours / 1e6:,.0f}), which "
            "accounts for about that factor. Training: ours was taught this one job, and the "
            "baseline was only asked, which tells in the quality more than in the speed.",
            "Most of the rest comes from reading the text in one pass, in place of retyping it. "
            "The baseline “same” shows what making the edits together adds to that.",
        ]


def _style(word: str, language: str) -> str:
    """The unit's colour in code, by the names that highlighted answers use."""
    if word.startswith(("#", "/*")) or (word.startswith("//") and language != "python"):
        return "comment"
    if len(word) > 1 and {word[0], word[-1]} & {*"\"'`"}:
        return "string"
    if word in KEYWORDS[language]:
        return "keyword"
    return "number" if word[:1].isdigit() else "name" if word in BUILTINS[language] else ""


VIEWS = {ProofreadRun: ProofreadView}
