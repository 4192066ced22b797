"""Best of N: several canvases denoise in the same passes, and a left-to-right model picks one."""

from contextlib import ExitStack, closing
from dataclasses import replace
from threading import Event

from engine.actions.loading import open_model
from engine.core.frames import Frame
from engine.core.runs import Run
from engine.decoding.classic.repeats import word_repetition
from engine.decoding.scheduler import Decoding, Work
from engine.models.judge import Judge
from engine.models.model import Model
from engine.runtime.device import memory_in_use
from engine.uses.chat import BUILTIN

CHOOSER = BUILTIN
# A causal model finds a repeated phrase very likely, so repeats must cost something.
_NATS_FOR_REPEATS = 2.0
_NO_TEXT = 100.0  # nats: worse than any text


def load_chooser(model: Model) -> Judge:
    """The judge that picks among this model's canvases. It is opened unless a server lent one."""
    model.chooser = model.chooser or open_model(CHOOSER, model.placement)
    model.chooser.load()
    assert model.chooser.judge
    return model.chooser.judge


def score(judge: Judge, run: Run) -> float:
    """Nats a token, plus a charge for each pair of words that has come before."""
    surprise = judge.log_perplexity(run) or _NO_TEXT
    return round(surprise + _NATS_FOR_REPEATS * word_repetition(run.text, 2), 4)


def best_of_frames(model: Model, judge: Judge, run: Run, cancel: Event) -> Work[Frame]:
    """Yields the canvases' passes, and then the chooser's. A stopped run goes on where it was."""
    candidates = [run.candidate(index) for index in range(run.candidates)]
    for candidate in candidates:
        candidate.finish_reason = candidate.reason_to_finish(
            candidate.canvas(), model.vocabulary.end_ids
        )
    with ExitStack() as stack:
        works = [
            stack.enter_context(closing(model.frames(candidate, cancel)))
            for candidate in candidates
        ]
        while not cancel.is_set() and (
            unfinished := [n for n, canvas in enumerate(candidates) if not canvas.finish_reason]
        ):
            # A run that was stopped in the middle of a round first lets the others catch up.
            fewest = min(len(candidates[n].frames) for n in unfinished)
            due = [n for n in unfinished if len(candidates[n].frames) == fewest]
            asked = [item for n in due if isinstance(item := next(works[n], None), Decoding)]
            if len(asked) < len(due):  # it was cancelled
                return
            asked[0].companions = asked[1:]
            yield asked[0]
            for index in due:
                if isinstance(frame := next(works[index], None), Frame):
                    candidates[index].frames.append(frame)
                    yield replace(frame, candidate=index, shares_pass=index != due[0])
    for index in sorted(set(range(run.candidates)) - run.scores.keys()):
        if cancel.is_set():
            return
        verdict = Frame(0, candidate=index, score=score(judge, candidates[index]))
        run.finish_reason = "stop" if index == run.candidates - 1 else None
        yield replace(verdict, memory_bytes=memory_in_use(model.device))
