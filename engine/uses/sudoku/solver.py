"""An exact solver. It makes puzzles and judges them; it never helps the network to play.

Sudoku is an exact cover (Knuth's Algorithm X): choose 81 of the 729 (cell, digit) options so that
each of 324 constraints is met exactly once. Sets of options are the bits of a Python integer.
"""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import islice
from operator import or_

from engine.uses.sudoku.grid import CELLS, Grid, units_of

DIFFICULTIES = {"easy": 36, "medium": 30, "hard": 25}  # givens


def _constraints() -> list[int]:
    """Each cell holds one digit, and each unit holds each digit once."""
    options: dict[object, int] = defaultdict(int)
    for option in range(CELLS * 9):
        cell, digit = divmod(option, 9)
        for constraint in (cell, *((unit, digit) for unit in units_of(cell))):
            options[constraint] |= 1 << option
    return list(options.values())


_CONSTRAINTS = _constraints()
# For each option, all that meet one of its constraints, itself included.
_RIVALS = [
    reduce(or_, (options for options in _CONSTRAINTS if options >> option & 1))
    for option in range(CELLS * 9)
]


def solutions(grid: Sequence[int], limit: int = 2) -> list[Grid]:
    """Up to `limit` solutions. Two are enough to tell none, one and several apart."""
    return list(islice(_solve(grid), limit))


def new_puzzle(givens: int, generator: random.Random) -> tuple[Grid, Grid]:
    """A puzzle with one solution and exactly this many givens (23 or more), and its solution."""
    while True:
        # The three boxes on the diagonal share no unit, so any digits there can be completed.
        start = [0] * CELLS
        for box in (0, 4, 8):
            cells = [cell for cell in range(CELLS) if ("box", box) in units_of(cell)]
            for cell, digit in zip(cells, generator.sample(range(1, 10), 9), strict=True):
                start[cell] = digit
        solution = next(_solve(start, generator=generator))
        puzzle, left = list(solution), CELLS
        for cell in generator.sample(range(CELLS), CELLS):
            puzzle[cell] = 0
            if next(_solve(puzzle, banned=9 * cell + solution[cell] - 1), None):
                puzzle[cell] = solution[cell]  # without it, there would be a second solution
            elif (left := left - 1) == givens:
                return tuple(puzzle), solution


def _solve(
    grid: Sequence[int], banned: int | None = None, generator: random.Random | None = None
) -> Iterator[Grid]:
    allowed, chosen = (1 << CELLS * 9) - 1, 0
    for cell, digit in enumerate(grid):
        if digit:
            option = 9 * cell + digit - 1
            if not allowed >> option & 1:
                return
            allowed, chosen = allowed & ~_RIVALS[option], chosen | 1 << option
    if banned is not None:
        allowed &= ~(1 << banned)
    for cover in _covers(allowed, chosen, _CONSTRAINTS, generator):
        yield tuple((cover >> 9 * cell & 511).bit_length() for cell in range(CELLS))


def _covers(
    allowed: int, chosen: int, constraints: list[int], generator: random.Random | None
) -> Iterator[int]:
    unmet = [options for options in constraints if not options & chosen]
    if not unmet:
        yield chosen
        return
    fewest = min((options & allowed for options in unmet), key=int.bit_count)
    choices = []
    while fewest:
        choices.append(fewest.bit_length() - 1)
        fewest ^= 1 << choices[-1]
    if generator:
        generator.shuffle(choices)
    for option in choices:
        yield from _covers(allowed & ~_RIVALS[option], chosen | 1 << option, unmet, generator)
