"""A race: one prompt answered by diffusion and by a baseline. It opens without its models."""

import difflib
import re
from dataclasses import dataclass

from pydantic import with_config

from engine.core.documents import JSON_RULES
from engine.core.runs import Run

FORMAT = "mercury-playground-race"
VERSION = 2  # it holds runs of that version


@with_config(JSON_RULES)
@dataclass(frozen=True)
class Race:
    diffusion: Run
    baseline: Run

    @property
    def finished(self) -> bool:
        return all(
            run.finish_reason in ("stop", "length") for run in (self.diffusion, self.baseline)
        )

    @property
    def identical(self) -> bool:
        return self.diffusion.text == self.baseline.text

    @property
    def same_weights(self) -> bool:
        fingerprint = self.diffusion.model.base_fingerprint
        return bool(fingerprint) and fingerprint == self.baseline.model.base_fingerprint

    @property
    def speedup(self) -> float | None:
        """In tokens a second, since answers that differ may differ in length."""
        if not (self.finished and self.diffusion.token_count and self.baseline.token_count):
            return None
        return self.diffusion.tokens_per_second / self.baseline.tokens_per_second

    def verdict(self) -> str:
        if not self.finished:
            return "The race was stopped, so there is no winner."
        if self.speedup is None:
            return "A server gave no token count, so only the total times compare."
        if round(self.speedup, 2) == 1:
            return "Diffusion was as fast as the baseline."
        if self.speedup > 1:
            return f"Diffusion was faster: {self.speedup:.2f}× the baseline's tokens a second."
        return f"Diffusion was slower: {self.speedup:.2f}× the baseline's tokens a second."

    def explanations(self) -> list[str]:
        """Why the speeds differ, why the texts do, and what the baseline is."""
        ours, theirs = self.diffusion, self.baseline
        lines = []
        remote = [run for run in (ours, theirs) if run.is_remote]
        if self.finished and not remote and min(ours.forward_passes, theirs.forward_passes) > 1:
            cost = _seconds_a_pass(ours) / _seconds_a_pass(theirs)
            lines.append(
                f"It settled {ours.tokens_per_pass:.2f} tokens a pass, and a pass took {cost:.2f}× "
                "as long as the baseline's."
            )
            if looked_up := _looked_up(ours):
                lines.append(
                    f"Lookups, not diffusion, supplied {looked_up} of its {ours.token_count} "
                    "tokens: they were copied from earlier text or from the training answers, "
                    "and checked."
                )
        if self.finished and not self.identical and self.same_weights:
            doubtful = ours.checks["lenient"] + ours.checks["unchecked"]
            lines.append(
                f"Its answer is likely worse: {doubtful} tokens were kept leniently or unchecked."
                if doubtful
                else f"Every token was checked, but in {ours.model.precision} rounding depends on "
                "how many rows share a pass, and tipped a near-tie."
            )
            lines += self._parting()
        for run in remote:
            lines.append(
                f"The {'baseline' if run.baseline else 'diffusion'} lane is "
                f"{run.model.base_model} on the endpoint {run.model.name}. Its time includes the "
                "network. It shows the chunks that the server sent, and the server's token count."
            )
        if theirs.is_remote:
            return lines
        setup = f"{theirs.model.device}, {theirs.model.precision}"
        if self.same_weights:
            about = (
                f"the same weights, left to right, with a KV cache, on the same runtime ({setup})"
            )
        else:
            # Our runtime fingerprints the weights that it reads, and transformers does not.
            runtime = "our runtime" if theirs.model.base_fingerprint else "transformers"
            about = f"{theirs.model.name}, another model, with a KV cache, on {runtime} ({setup})"
        warmed = "It was warmed up, and the two" if remote else "Both were warmed up, and"
        return [*lines, f"The baseline is {about}. {warmed} ran in turn."]

    def _parting(self) -> list[str]:
        """Where two answers from one tokenizer first differ."""
        runs = self.diffusion, self.baseline
        settled = [sorted(run.canvas().settled.items()) for run in runs]
        for (position, ours), (_, theirs) in zip(*settled, strict=False):
            if ours.id != theirs.id:
                one, other = (
                    f"“{run.decode([token.id]).strip()}” ({token.confidence:.0%} likely)"
                    for run, token in zip(runs, (ours, theirs), strict=True)
                )
                return [f"They part at token {position + 1}: {one} against the baseline's {other}."]
        return []

    def summary(self) -> dict[str, object]:
        """What `compare --json` prints."""
        return {
            "diffusion": self.diffusion.summary(),
            "baseline": self.baseline.summary(),
            "identical": self.identical,
            "speedup": self.speedup,
        }


def _seconds_a_pass(run: Run) -> float:
    return max(run.frames[-1].seconds - run.frames[0].seconds, 1e-9) / (run.forward_passes - 1)


def _looked_up(run: Run) -> int:
    """How many accepted tokens had not been drafts. Refining hides which those were."""
    if not run.settings.verifies or run.settings.refine:
        return 0
    canvas, count = run.blank_canvas(), 0
    for frame in run.frames:
        checked = [token for token in frame.settled if token.check in ("exact", "lenient")]
        count += sum(token.position not in canvas.drafts for token in checked[:-1])
        canvas.apply(frame)  # the last one checked was the base model's own
    return count


def words_of(text: str) -> list[str]:
    """Words with the space after them. Each Chinese or Japanese character counts as one."""
    return re.findall(r"[\u2e80-\u9fff]\s*|[^\s\u2e80-\u9fff]+\s*|\s+", text)


def word_diff(reference: str, text: str) -> list[tuple[str, str]]:
    """(mark, words) in reading order: "same", "removed" from the reference, or "added"."""
    before, after = words_of(reference), words_of(text)
    matcher = difflib.SequenceMatcher(None, before, after, autojunk=len(after) > 3000)
    parts = []
    for tag, start, stop, new_start, new_stop in matcher.get_opcodes():
        old, new = "".join(before[start:stop]), "".join(after[new_start:new_stop])
        parts += [("same", new)] if tag == "equal" else [("removed", old), ("added", new)]
    return [(mark, words) for mark, words in parts if words]
