"""Which of the model's proposals a pass carries out."""

import random
from collections import defaultdict
from collections.abc import Container, Sequence

from engine.uses.proofread.choices.kinds import OPEN_GAP
from engine.uses.proofread.mending.proposals import Proposal

# In a window that shows no other mistake, an edit must be this sure. Most such text is sound, and
# the training text never was that clean.
CAUTIOUS = 0.9
_MISTAKES_TO_TRUST = 1.5  # that a window must show before the run's own threshold applies
_FAINT_DOUBT = 0.2  # a window with no greater doubt left is not read again
_NEAR = 14  # characters. Edits that are closer may depend on each other, as "this results" does.
INDEPENDENT = 0.85  # an edit this sure does not wait for its neighbour


def sureness(proposal: Proposal) -> float:
    """How sure the best edit is. For a misspelt word, that is how sure it is of some edit."""
    if proposal.best.kind == "listed spelling":  # the web has taught the model to accept many
        return 1 - proposal.keep / 4
    must_change = "gap" in proposal.clues or proposal.best.kind.endswith("spelling")
    if must_change and proposal.best.probability > 0.3 * (1 - proposal.keep):
        return 1 - proposal.keep
    return proposal.best.probability


def sampled(proposal: Proposal, creativity: float, generator: random.Random) -> Proposal | None:
    """The edit drawn at this temperature, or None if keeping was drawn."""
    probabilities = [proposal.keep, *(option.probability for option in proposal.options)]
    weights = [(share / max(probabilities)) ** (1 / creativity) for share in probabilities]
    option = generator.choices([None, *proposal.options], weights)[0]
    return option and proposal.preferring(option)


def prose_threshold(proposals: Sequence[Proposal], mended: int, threshold: float) -> float:
    """A window earns the run's threshold by its plain mistakes, found now or `mended` before."""
    mistakes = mended + sum(sureness(proposal) >= CAUTIOUS for proposal in proposals)
    if any("pin nearby" in proposal.clues for proposal in proposals):  # the user expects edits
        return threshold
    trust = min(mistakes / _MISTAKES_TO_TRUST, 1)
    return trust * threshold + (1 - trust) * max(CAUTIOUS, threshold)


def leaves_no_doubt(
    proposals: Sequence[Proposal], made: Container[Proposal], confusable: Container[str]
) -> bool:
    """Whether a window's edits were sure, and all else in it looked right. It is then finished."""

    def is_final(edit: Proposal) -> bool:
        text, kind, probability = edit.best
        may_be_confused = kind.endswith("spelling") and text.strip().lower() in confusable
        return probability >= INDEPENDENT and kind != OPEN_GAP and not may_be_confused

    return all(is_final(p) if p in made else 1 - p.keep < _FAINT_DOUBT for p in proposals)


def independent(proposals: Sequence[Proposal], is_last: bool) -> list[Proposal]:
    """Those that can be made together. One that depends on a surer neighbour waits for a pass."""
    made: dict[int, list[Proposal]] = defaultdict(list)  # by stretch of text, to find neighbours
    for proposal in sorted(proposals, key=sureness, reverse=True):
        stretch = proposal.start // 100
        others = (other for near in (-1, 0, 1) for other in made[stretch + near])
        if not any(_depends(proposal, other, is_last) for other in others):
            made[stretch].append(proposal)
    return [proposal for stretch in made.values() for proposal in stretch]


def _depends(proposal: Proposal, other: Proposal, is_last: bool) -> bool:
    distance = max(proposal.start - other.end, other.start - proposal.end)
    if "gap" in proposal.clues:
        return False
    if distance <= 0 and _moves_words(proposal) and _moves_words(other):
        return True
    return not is_last and distance < _NEAR and sureness(proposal) < INDEPENDENT


def _moves_words(proposal: Proposal) -> bool:
    return proposal.start == proposal.end or proposal.best.kind in ("delete", "join", "call")
