"""Ends each block with left-to-right passes over its least sure tokens.

It wraps another loop, which works on a canvas of its own. What that loop settles shows as drafts
until its block is refined, so settled text never changes.
"""

from collections.abc import Generator, Iterator
from dataclasses import replace

from engine.decoding.classic import fill
from engine.decoding.denoisers import Denoiser
from engine.frames import Canvas, Frame, Token
from engine.runs import Run


def refine_blocks(
    passes: Iterator[Frame], rough: Canvas, denoiser: Denoiser, canvas: Canvas, run: Run
) -> Generator[Frame, None, None]:
    refined_blocks = 0
    while True:
        rough.apply(next(passes))
        last = rough.settled.get(rough.front - 1)
        ended = rough.front == run.settings.max_tokens or (
            last is not None and last.id in denoiser.tokenizer.end_ids
        )
        filled_blocks = run.block_of(rough.front - 1) + 1 if ended else run.block_of(rough.front)
        waiting = [
            position
            for block in range(refined_blocks, filled_blocks)
            for position in _least_sure(rough, run.block_span(block), denoiser, run)
        ]
        refined_blocks = filled_blocks
        unfilled = run.block_span(filled_blocks).start
        yield _show(rough, canvas, run, waiting, unfilled)
        while waiting:
            _decide_again(rough, waiting.pop(0), denoiser, run)
            yield _show(rough, canvas, run, waiting, unfilled)


def _is_doubtful(token: Token) -> bool:
    return token.check in ("lenient", "unchecked")


def _least_sure(rough: Canvas, span: range, denoiser: Denoiser, run: Run) -> list[int]:
    tokens = filter(None, map(rough.settled.get, span))
    doubtful = [t for t in tokens if _is_doubtful(t) and t.id not in denoiser.tokenizer.end_ids]
    doubtful.sort(key=lambda token: token.confidence)
    return sorted(token.position for token in doubtful[: run.settings.refine])


def _decide_again(rough: Canvas, position: int, denoiser: Denoiser, run: Run) -> None:
    old = rough.settled.pop(position)
    logits = denoiser.guess(rough, [position], run.block_span(run.block_of(position)))
    (new,) = fill(denoiser, logits, [position], run, may_end=False)
    (free,) = fill(denoiser, logits, [position], run)
    is_own = denoiser.is_checker and new.id == free.id
    rough.settled[position] = replace(new, check="exact" if is_own else "unchecked")
    if new.id != old.id:  # later tokens were checked against text that is gone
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
