"""A race: one prompt answered by diffusion and by a baseline. It opens without its models."""

import difflib
import re
from dataclasses import dataclass

from pydantic import with_config

from engine.actions.run_files import AnyRun
from engine.core.documents import JSON_RULES, ShownInNotebooks
from engine.core.figures import summary
from engine.core.runs import Run

FORMAT = "mercury-playground-race"


@with_config(JSON_RULES)
@dataclass(frozen=True, repr=False)
class Race(ShownInNotebooks):
    """Runs on one prompt, and the figures that compare them."""

    diffusion: AnyRun
    baseline: AnyRun
    # A baseline may run twice: with lookups, and without. This is whichever `baseline` is not.
    third: AnyRun | None = None

    def __repr__(self) -> str:
        rival = self.baseline
        return f"<Race: {self.diffusion!r} against {rival.model.name}, {rival.seconds:.2f} s>"

    @property
    def lanes(self) -> list[Run]:
        """Its runs, in the order in which they run."""
        return [self.diffusion, self.baseline, *filter(None, [self.third])]

    @property
    def names(self) -> list[str]:
        """What each lane is called."""
        third = ["With lookups" if run.with_lookups else "Plain" for run in self.lanes[2:]]
        return ["Diffusion", "Baseline", *third]

    @property
    def finished(self) -> bool:
        """Whether every lane ran to its end."""
        return all(run.finish_reason in ("stop", "length") for run in self.lanes)

    @property
    def leads(self) -> dict[str, float]:
        """Diffusion's lead over "plain" and over "lookups". It is empty without three lanes."""
        rivals = sorted(self.lanes[1:], key=lambda run: run.with_lookups)
        if not (self.third and self.speedup):
            return {}
        return dict(zip(("plain", "lookups"), map(self.diffusion.lead_over, rivals), strict=True))

    @property
    def identical(self) -> bool:
        """Whether both wrote the same text."""
        return self.diffusion.text == self.baseline.text

    @property
    def same_weights(self) -> bool:
        """Whether both lanes ran one base model."""
        fingerprint = self.diffusion.model.base_fingerprint
        return bool(fingerprint) and fingerprint == self.baseline.model.base_fingerprint

    @property
    def speedup(self) -> float | None:
        """Diffusion's lead. None if either lane's speed is unknown."""
        if not (self.finished and self.diffusion.token_count and self.baseline.token_count):
            return None
        return self.diffusion.lead_over(self.baseline)

    def summary(self) -> dict[str, object]:
        """What `compare --json` prints."""
        return {
            "diffusion": summary(self.diffusion),
            "baseline": summary(self.baseline),
            "identical": self.identical,
            "speedup": self.speedup,
            **({"third": summary(self.third), "leads": self.leads} if self.third else {}),
        }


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
