"""Independent pieces of work, side by side."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from engine.runtime.decoder import Decoder

Piece = TypeVar("Piece")
Result = TypeVar("Result")


def side_by_side(
    decoder: Decoder, work: Callable[[Piece], Result], pieces: Sequence[Piece]
) -> Iterator[Result]:
    """In order, so that sums over them do not depend on who finished first."""
    if decoder.workers == 1:
        yield from map(work, pieces)
        return
    with ThreadPoolExecutor(decoder.workers) as pool:
        yield from pool.map(work, pieces)
