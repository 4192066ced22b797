"""Ends each block with left-to-right passes over its least sure tokens.

It wraps another loop, which works on a canvas of its own. What that loop settles shows as drafts
until its block is refined, so settled text never changes.
"""

from dataclasses import replace

from typing_extensions import override

from engine.core.frames import Canvas, Frame, Token
from engine.core.runs import Run
from engine.decoding.classic.loop import sample_columns, with_penalties
from engine.decoding.denoiser import Denoiser
from engine.decoding.driver import Loop
from engine.decoding.sampling import describe


class RefiningLoop(Loop):
    """Lets the inner loop fill a block, then decides that block's least sure tokens again."""

    def __init__(self, inner: Loop, denoiser: Denoiser, run: Run) -> None:
        self._inner, self._denoiser, self._run = inner, denoiser, run
        self._rough = run.blank_canvas()  # the inner loop's
        self._filled_blocks = 0
        self._waiting: list[int] = []  # positions that are still to be decided again

    @override
    def prefill(self, size: int) -> bool:
        return self._inner.prefill(size)

    @override
    def next_frame(self, canvas: Canvas) -> Frame | None:
        rough, run = self._rough, self._run
        if self._waiting:
            _decide_again(rough, self._waiting.pop(0), self._denoiser, run)
        elif frame := self._inner.next_frame(rough):
            rough.apply(frame)
            self._queue_filled_blocks()
        else:
            return None
        return _show(rough, canvas, run, self._waiting, run.block_span(self._filled_blocks).start)

    def _queue_filled_blocks(self) -> None:
        rough, run = self._rough, self._run
        last = rough.settled.get(rough.front - 1)
        ended = rough.front == run.settings.max_tokens or (
            last is not None and last.id in self._denoiser.vocabulary.end_ids
        )
        filled = run.block_of(rough.front - 1) + 1 if ended else run.block_of(rough.front)
        for block in range(self._filled_blocks, filled):
            self._waiting += _least_sure(rough, run.block_span(block), self._denoiser, run)
        self._filled_blocks = filled


def with_refining(loop: Loop, denoiser: Denoiser, run: Run) -> Loop:
    """`loop`, wrapped if the run's settings ask for refining."""
    return RefiningLoop(loop, denoiser, run) if run.settings.refine else loop


def _is_doubtful(token: Token) -> bool:
    return token.check in ("lenient", "unchecked")


def _least_sure(rough: Canvas, span: range, denoiser: Denoiser, run: Run) -> list[int]:
    tokens = filter(None, map(rough.settled.get, span))
    doubtful = [t for t in tokens if _is_doubtful(t) and t.id not in denoiser.vocabulary.end_ids]
    doubtful.sort(key=lambda token: token.confidence)
    return sorted(token.position for token in doubtful[: run.settings.refine])


def _decide_again(rough: Canvas, position: int, denoiser: Denoiser, run: Run) -> None:
    old = rough.settled.pop(position)
    logits = denoiser.guess(rough, [position], run.block_span(run.block_of(position)))
    logits = with_penalties(denoiser, logits, rough, run.settings)
    column = sample_columns(denoiser, logits, [position], run, may_end=False)
    (new,) = describe(logits, [position], column, denoiser.token_ids)
    is_own = denoiser.is_verifier and column == sample_columns(denoiser, logits, [position], run)
    rough.settled[position] = replace(new, check="exact" if is_own else "unchecked")
    if new.id != old.id:  # later tokens were verified against text that is gone
        for later, token in rough.settled.items():
            if later > position and token.check != "pinned":
                rough.settled[later] = replace(token, check="unchecked")


def _show(rough: Canvas, canvas: Canvas, run: Run, waiting: list[int], unfilled: int) -> Frame:
    """Settles all that comes before the first token that may still change."""
    new = [token for at, token in sorted(rough.settled.items()) if at not in canvas.settled]
    undecided = [t.position for t in new if t.position >= unfilled and _is_doubtful(t)]
    final = min([*waiting, *undecided, rough.front])
    held = [replace(token, check=None) for token in new if token.position >= final]
    return canvas.frame_toward(
        run.block_of(canvas.front),
        [token for token in new if token.position < final],
        [*held, *rough.drafts.values()],
        list(rough.guesses.values()),
    )
