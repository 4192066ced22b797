"""A race: one prompt answered by diffusion and by a baseline. It opens without its models."""

import difflib
import re
from collections.abc import Iterator
from dataclasses import dataclass

from pydantic import with_config

from engine.actions.run_files import AnyRun
from engine.core.documents import JSON_RULES, ShownInNotebooks
from engine.core.runs import Run

FORMAT = "mercury-playground-race"


@with_config(JSON_RULES)
@dataclass(frozen=True, repr=False)
class Race(ShownInNotebooks):
    """Runs on one prompt, and what can fairly be said of them."""

    diffusion: AnyRun
    baseline: AnyRun
    # A model that drafts races its own weights twice: with lookups, and without. This is the other.
    third: AnyRun | None = None

    def __repr__(self) -> str:
        return f"<Race: {self.verdict()}>"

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
        """With three lanes: diffusion's lead over "plain", and over "lookups"."""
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

    @property
    def won(self) -> bool:
        """Whether diffusion was quicker, with an answer that is known to be as good."""
        ours, theirs = self.diffusion, self.baseline
        if self.finished and (own := ours.race_verdict(theirs)):
            return own.level == "ok"
        quicker = round(self.speedup or 0, 2) > 1 and ours.seconds < theirs.seconds
        quicker &= all(round(lead, 2) > 1 for lead in self.leads.values())
        return quicker and (self.identical or (self.same_weights and not ours.unverified_tokens))

    def verdict(self) -> str:
        """The headline. It names a winner only where the answers are known to be as good."""
        ours, theirs = self.diffusion, self.baseline
        if not self.finished:
            return "The race was stopped, so there is no winner."
        if own := ours.race_verdict(theirs):
            return own.text
        waits = f"{ours.seconds:.1f} s against {theirs.seconds:.1f} s"
        if self.speedup is None:
            return f"A server gave no token count, so only the total times compare: {waits}."
        figures = f"{waits}, at {self.speedup:.2f}× the baseline's tokens a second"
        if leads := self.leads:
            figures = (
                f"{ours.seconds:.1f} s: {leads['plain']:.2f}× as fast as plain left to right, and "
                f"{leads['lookups']:.2f}× as fast as left to right with lookups"
            )
            if self.identical or not ours.unverified_tokens:
                return f"Diffusion took {figures}."
        if not self.identical and not self.same_weights:
            return f"Two models, two answers, so read both. Diffusion took {figures}."
        if not self.identical and ours.has_fixed_canvas:
            return f"Two orders, two answers, so read both. Diffusion took {figures}."
        if not self.identical and ours.unverified_tokens:
            return f"Diffusion's answer differs, and is likely worse. It took {figures}."
        if self.won:
            return f"Diffusion was faster: {figures}."
        if round(self.speedup, 2) == 1:
            return f"Diffusion was as fast as the baseline: {waits}."
        return f"Diffusion was slower: {figures}."

    def explanations(self) -> list[str]:
        """Why the speeds differ, why the texts do, and what the baseline is."""
        if own := self.diffusion.race_notes(self.baseline):
            return own
        remote = [
            f"The {'baseline' if run.baseline else 'diffusion'} lane is {run.model.base_model} on "
            f"the endpoint {run.model.name}. Its time includes the network. It shows the chunks "
            "that the server sent, and the server's token count."
            for run in (self.diffusion, self.baseline)
            if not run.has_passes
        ]
        return [*self._why_speeds_differ(), *self._why_texts_differ(), *remote, *self._baseline()]

    def _why_speeds_differ(self) -> Iterator[str]:
        ours, theirs = self.diffusion, self.baseline
        is_local = ours.has_passes and theirs.has_passes
        if self.finished and is_local and min(ours.forward_passes, theirs.forward_passes) > 1:
            cost = _seconds_a_pass(ours) / _seconds_a_pass(theirs)
            yield (
                f"It settled {ours.tokens_per_pass:.2f} tokens a pass, and a pass took {cost:.2f}× "
                "as long as the baseline's."
            )
            if looked_up := _looked_up(ours):
                has_rival = self.third or theirs.with_lookups
                fair = " The lane with lookups gets those too." if has_rival else ""
                yield (
                    f"Lookups, not diffusion, supplied {looked_up} of its {ours.token_count} "
                    "tokens: they were copied from earlier text or from the training answers, "
                    f"and verified.{fair}"
                )

    def _why_texts_differ(self) -> Iterator[str]:
        ours = self.diffusion
        if self.finished and not self.identical and self.same_weights and ours.is_verifiable:
            yield (
                f"{ours.unverified_tokens} of its tokens were kept leniently or unchecked."
                if ours.unverified_tokens
                else f"Every token was verified, but in {ours.model.precision} rounding depends on "
                "how many rows share a pass, and tipped a near-tie."
            )
            yield from self._parting()
        if ours.settings.has_goal and not self.same_weights:
            yield "The baseline got the request alone, since it cannot write toward a goal."

    def _baseline(self) -> Iterator[str]:
        ours, theirs = self.diffusion, self.baseline
        if not theirs.has_passes:
            return
        setup = f"{theirs.model.device}, {theirs.model.precision}"
        if self.same_weights:
            aids = "a KV cache and the same lookups" if theirs.with_lookups else "a KV cache"
            aids = "one token a pass" if theirs.has_fixed_canvas else f"with {aids}"
            about = f"the same weights, left to right, {aids}, on the same runtime ({setup})"
        else:
            # Our runtime fingerprints the weights that it reads, and transformers does not.
            runtime = "our runtime" if theirs.model.base_fingerprint else "transformers"
            name = theirs.model.base_model
            about = f"{name}, another model, with a KV cache, on {runtime} ({setup})"
        warmed = "Both were warmed up, and" if ours.has_passes else "It was warmed up, and the two"
        yield f"The baseline is {about}. {warmed} ran in turn."
        sizes = [round(run.model.parameters / 1e6) for run in (ours, theirs)]
        if all(sizes) and not self.same_weights and sizes[0] != sizes[1]:
            yield (
                f"The two differ in size: {sizes[0]:,} million parameters against the baseline's "
                f"{sizes[1]:,} million. That explains some of any gap, in speed or in quality."
            )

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
            **({"third": self.third.summary(), "leads": self.leads} if self.third else {}),
        }


def _seconds_a_pass(run: Run) -> float:
    return max(run.frames[-1].seconds - run.frames[0].seconds, 1e-9) / (run.forward_passes - 1)


def _looked_up(run: Run) -> int:
    """How many accepted tokens had not been drafts. Refining hides which those were."""
    if not run.settings.verifies or run.retired_settings:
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
