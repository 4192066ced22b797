"""Which proposals a pass carries out in code. The parser has a say in all but the surest."""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean

from engine.checks.code.parsers import Fault
from engine.uses.proofread.choices.kinds import INDENTS, PINNED
from engine.uses.proofread.mending.policy import CAUTIOUS, INDEPENDENT, independent, sureness
from engine.uses.proofread.mending.proposals import Proposal
from engine.uses.proofread.text.language import first_fault
from engine.uses.proofread.text.units import apply_changes

_RENAME_SHARE = 0.5  # of the threshold. Whoever pins a name expects something to follow it.
_PARSED_CHARACTERS = 300_000  # that one pass may show the parser, in all its trials
_MOST_TRIALS = 250
_LEAST_ODDS = 3e-4  # of a set of edits that is made because the code then parses
# How much likelier an edit becomes if the error then moves to another line, or changes in its line.
_OTHER_LINE, _OTHER_ERROR = 10.0, 2.0


@dataclass(frozen=True)
class Program:
    """The code as it stands."""

    code: str
    grammar: str

    def fault_after(self, edits: Sequence[Proposal] = ()) -> Fault | None:
        """The first syntax error that it would have."""
        return first_fault(apply_changes(self.code, (e.change for e in edits))[0], self.grammar)

    @property
    def trials(self) -> int:
        """How many sets of edits a pass can afford to try."""
        return min(max(_PARSED_CHARACTERS // len(self.code), 4), _MOST_TRIALS)


def choose_in_code(
    program: Program,
    doubts: Sequence[Proposal],
    likely: Sequence[Proposal],
    threshold: float,
    is_last: bool,
) -> list[Proposal]:
    """`likely` are the doubts that passed the threshold."""
    renames = list(_renames(doubts, _RENAME_SHARE * threshold))
    renamed = {proposal.word for proposal in renames}
    doubts, likely = (
        [p for p in found if p.word not in renamed and p.best.kind != PINNED]
        for found in (doubts, likely)
    )
    likely = independent(_without_swaps(likely), is_last)
    if not (fault := program.fault_after()):
        if program.fault_after(likely):  # code that parses is never broken again
            likely = [p for p in likely[: program.trials] if not program.fault_after([p])][:1]
        return [*renames, *(p for p in likely if _may_change_sound_code(p))]
    # A line's indentation depends on its neighbours', so it waits until the parser can judge it.
    sure = [p for p in likely if sureness(p) >= INDEPENDENT and p.best.kind not in INDENTS]
    # Splitting one name may show a part of another, so they take turns. Uses go first.
    splits = sorted(p for p in sure if p.best.kind.startswith("split"))
    if (sure or renames) and not is_last:
        return [*renames, *(p for p in sure if p not in splits[:-1])]
    trials = [p.preferring(option) for p in doubts for option in p.options if option.kind != PINNED]
    trials.sort(key=_cost)
    bold = _edits_that_parse(program, trials) or (likely if is_last else [])
    return [*renames, *(bold or _edit_that_gets_further(program, trials, fault, threshold))]


def _may_change_sound_code(proposal: Proposal) -> bool:
    """Once the code parses, a name may still be misspelt. Anything else must be all but certain."""
    is_name = proposal.word.isidentifier() and proposal.best.text.strip().isidentifier()
    return is_name or sureness(proposal) >= INDEPENDENT


def _cost(proposal: Proposal) -> float:
    """The log-odds against an edit."""
    return math.log(max(proposal.keep, 1e-4) / proposal.best.probability)


def _edits_that_parse(program: Program, trials: Sequence[Proposal]) -> list[Proposal]:
    """The likeliest set of edits after which the code parses, found by a best-first search.

    It starts from the edits that are likelier than not, and each step adds or drops one edit.
    """
    usual = {p.change[:2]: n for n, p in reversed(list(enumerate(trials))) if _cost(p) < 0}
    steps = sorted(range(len(trials)), key=lambda n: abs(_cost(trials[n])))
    costs = [abs(_cost(trials[n])) for n in steps]
    waiting: list[tuple[float, tuple[int, ...]]] = [(0.0, ())]
    for _ in range(program.trials):
        if not waiting or waiting[0][0] > -math.log(_LEAST_ODDS):
            break
        cost, taken = heapq.heappop(waiting)
        edits = sorted(trials[n] for n in {*usual.values()} ^ {steps[step] for step in taken})
        is_clear = all(
            a.end <= b.start and a.change[:2] != b.change[:2] for a, b in pairwise(edits)
        )
        if edits and is_clear and not program.fault_after(edits):
            return edits
        # Each set is reached once: by adding the next step, or by taking it in place of the last.
        if (following := taken[-1] + 1 if taken else 0) < len(steps):
            heapq.heappush(waiting, (cost + costs[following], (*taken, following)))
            if taken:
                swapped = cost + costs[following] - costs[taken[-1]]
                heapq.heappush(waiting, (swapped, (*taken[:-1], following)))
    return []


def _edit_that_gets_further(
    program: Program, trials: Sequence[Proposal], fault: Fault, threshold: float
) -> list[Proposal]:
    """With several errors left, no few edits make it parse. One may still get past the first."""

    def promise(trial: Proposal) -> float:
        found, probability = program.fault_after([trial]), trial.best.probability
        # An error that comes sooner is a new one, unless the old one had stopped the lexer.
        is_lexical = any(word in fault.message for word in ("unterminated", "match", "closed"))
        if not found or found.line > fault.line or (found.line < fault.line and is_lexical):
            return probability * _OTHER_LINE
        if found.line == fault.line and found.message != fault.message:
            return probability * _OTHER_ERROR
        return 0.0 if trial.best.kind in INDENTS or found.line < fault.line else probability

    likeliest = [trial for trial in trials if trial.best.probability * _OTHER_LINE >= threshold]
    promises = [(promise(trial), trial) for trial in likeliest[: program.trials]]
    most, best = max(promises, key=lambda pair: pair[0], default=(0.0, None))
    return [best] if best and most >= threshold else []


def _renames(proposals: Sequence[Proposal], threshold: float) -> Iterator[Proposal]:
    """A name's uses follow a pin together, or not at all. An undefined one has less to lose."""
    votes = defaultdict(list)
    for proposal in proposals:
        for option in proposal.options:
            if option.kind == PINNED:
                votes[proposal.word, option.text.strip()].append(proposal.preferring(option))
    for pin in {pin for _, pin in votes}:
        rivals = [uses for (_, new), uses in votes.items() if new == pin]
        uses = max(rivals, key=lambda uses: fmean(use.best.probability for use in uses))
        is_orphan = all("undefined" in use.clues and "defined" not in use.clues for use in uses)
        if fmean(use.best.probability for use in uses) >= threshold * (0.2 if is_orphan else 1):
            yield from uses


def is_safe_in_sound_code(proposal: Proposal) -> bool:
    """Code that parses can only have a wrong name, and only one that it never defines."""
    is_unknown = ("undefined" in proposal.clues and "defined" not in proposal.clues) or (
        "attribute" in proposal.clues and not {"common name", "in dictionary"} & {*proposal.clues}
    )
    return is_unknown and proposal.best.kind != PINNED and sureness(proposal) >= CAUTIOUS


def _without_swaps(proposals: Sequence[Proposal]) -> list[Proposal]:
    """Two spellings of a name may each look like a slip for the other. The surer edit wins."""
    surest: dict[tuple[str, str], float] = {}
    for proposal in sorted(proposals, key=sureness):
        surest[proposal.word, proposal.best.text.strip()] = sureness(proposal)
    return [
        proposal
        for proposal in proposals
        if proposal.best.kind != "name in text"
        or surest.get((proposal.best.text.strip(), proposal.word), 0) < sureness(proposal)
    ]
