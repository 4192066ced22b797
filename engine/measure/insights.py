"""Asks the model about a finished run, with extra passes over canvases that differ in one place."""

import math
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import groupby
from threading import Event

import torch

from engine.core.errors import PlaygroundError
from engine.core.figures import is_verifiable
from engine.core.frames import Canvas, Token
from engine.core.insights import Clash, Dependence, Influence
from engine.core.runs import Run
from engine.models.model import Model, Probe

CLASH_SHARE = 0.25  # of its probability; a token that keeps less clashes
_MOST_INFLUENCES = 5
_LEAST_INFLUENCE = 0.3  # in log-odds: from 50% to 43%, or from 99% to 98.7%
_DEPENDENCE_SECONDS = 2.2  # so that a click is answered within three


def find_clashes(run: Run, probe: Probe) -> Iterator[Clash | None]:
    """Yields once for each pass that it makes, with the clash if it found one."""
    canvas = run.blank_canvas()
    for step, frame in enumerate(run.frames, 1):
        groups = _grouped(run, frame.settled) if frame.candidate == canvas.candidate else []
        together = canvas.settled | {token.position: token for token in frame.settled}
        for group in groups if len(groups) > 1 else ():
            token = group[0]
            if token.check != "exact":  # the base model chose that with its pass-mates in view
                after = probe(_without(together, group), token)
                clash = Clash(step, token.position, token.confidence, round(after, 4))
                yield clash if after < CLASH_SHARE * token.confidence else None
        canvas.apply(frame)


def find_dependence(
    run: Run, probe: Probe, step: int, position: int, sees_right: bool, has_time: Callable[[], bool]
) -> Dependence:
    """Masks each thing that was visible when the token settled, the nearest first."""
    frame = run.frames[step - 1] if 0 < step <= len(run.frames) else None
    mates = frame.settled if frame and frame.candidate == run.chosen else ()
    if not (token := next((mate for mate in mates if mate.position == position), None)):
        raise PlaygroundError("No token of the answer settled there at that step.")
    seen = run.canvas(step - 1).settled
    seen |= {mate.position: mate for mate in mates if _is_read_before(run, mate, token, sees_right)}
    others = [
        group
        for group in _grouped(run, seen.values())
        if run.group_of(group[0].position) != run.group_of(position)
        and (sees_right or group[0].position < position)
    ]
    others.sort(key=lambda group: abs(run.group_of(group[0].position) - run.group_of(position)))
    probability, influences = probe(Canvas(seen), token), []
    for group in others:
        if not has_time():
            break
        without = probe(_without(seen, group), token)
        influences.append(Influence(tuple(member.position for member in group), without))

    def strength(influence: Influence) -> float:
        return abs(_log_odds(influence.without) - _log_odds(probability))

    strong = sorted(
        (each for each in influences if strength(each) >= _LEAST_INFLUENCE), key=strength
    )
    strongest = tuple(reversed(strong[-_MOST_INFLUENCES:]))
    return Dependence(step, position, probability, strongest, len(influences), len(others))


def measure_clashes(model: Model, run: Run, cancel: Event | None = None) -> Iterator[None]:
    """Records the run's clashes in it, unless cancelled. It yields after each pass."""
    if run.insights.clashes is None:
        clashes = []
        for clash in find_clashes(run, _probe(model, run)):
            clashes += [clash] if clash else []
            yield
            if cancel and cancel.is_set():
                return
        run.insights.clashes = clashes


def measure_dependence(model: Model, run: Run, step: int, position: int) -> None:
    """Records in the run what the token at this step and position depended on."""
    if not any(
        (known.step, known.position) == (step, position) for known in run.insights.dependences
    ):
        model.load()
        deadline = time.monotonic() + _DEPENDENCE_SECONDS
        probe, sees_right = _probe(model, run), model.sees_all
        run.insights.dependences.append(
            find_dependence(
                run, probe, step, position, sees_right, lambda: time.monotonic() < deadline
            )
        )


def _probe(model: Model, run: Run) -> Probe:
    ours, theirs = model.identity, run.model
    same_adapter = ours.adapter_fingerprint == theirs.adapter_fingerprint or is_verifiable(run)
    if (ours.name, ours.base_fingerprint) != (theirs.name, theirs.base_fingerprint) or (
        not same_adapter
    ):
        raise PlaygroundError(f"Only {theirs.name} as it was then can say. Run it again first.")
    model.load()
    with torch.inference_mode(), model.pass_context():
        ask = model.probe(run)

    def probe(canvas: Canvas, token: Token) -> float:
        with torch.inference_mode(), model.pass_context():
            return ask(canvas, token)

    return probe


def _is_read_before(run: Run, mate: Token, token: Token, sees_right: bool) -> bool:
    """Whether `token` could see `mate` of the same pass, as in a causal model or one group."""
    is_same_value = run.group_of(mate.position) == run.group_of(token.position)
    return mate.position < token.position and (is_same_value or not sees_right)


def _grouped(run: Run, tokens: Iterable[Token]) -> list[list[Token]]:
    ordered = sorted(tokens, key=lambda token: (run.group_of(token.position), token.position))
    return [
        list(group) for _, group in groupby(ordered, lambda token: run.group_of(token.position))
    ]


def _without(settled: dict[int, Token], masked: Collection[Token]) -> Canvas:
    return Canvas({at: token for at, token in settled.items() if token not in masked})


def _log_odds(probability: float) -> float:
    bounded = min(max(probability, 1e-6), 1 - 1e-6)
    return math.log(bounded / (1 - bounded))
