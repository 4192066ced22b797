"""Sudoku: the prompt is a puzzle, the canvas is its 81 cells, and each digit is its own id."""

import random
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from textwrap import wrap
from typing import Any

from typing_extensions import override

from engine.core.errors import PlaygroundError
from engine.core.frames import Canvas
from engine.core.identity import CatalogueEntry, ModelSize
from engine.core.prompts import Task
from engine.core.runs import Run
from engine.core.settings import Settings
from engine.uses.sudoku.grid import (
    CELLS,
    Grid,
    conflicts,
    format_grid,
    is_solved,
    read_grid,
    split_puzzles,
)
from engine.uses.sudoku.solver import DIFFICULTIES, new_puzzle
from engine.uses.use import (
    Baseline,
    Limits,
    PageMode,
    PromptFiles,
    PromptSet,
    SampleRequest,
    Score,
    Sweeps,
    Use,
)

_DIGITS = range(1, 10)


class GridRun(Run):
    """A Sudoku. Its givens are pinned."""

    canvas_kind = "grid"
    has_fixed_canvas = True

    @override
    def validate_start(self) -> None:
        sizes = {self.settings.max_tokens, len(self.prompt_ids)}
        if sizes != {CELLS} or {*self.pieces, *filter(None, self.prompt_ids)} - {*_DIGITS}:
            raise ValueError("the grid does not have 81 digits")
        super().validate_start()

    @property
    def grid(self) -> Grid:
        """The givens, and the digits that have settled."""
        return _grid_of(self.canvas())

    @override
    def rows(self, canvas: Canvas) -> list[tuple[str, Sequence[int]]]:
        return [("", range(start, start + 9)) for start in range(0, CELLS, 9)]

    def conflicts(self, canvas: Canvas) -> set[int]:
        """The settled cells that break a rule."""
        return _clashing(_grid_of(canvas))

    @property
    @override
    def text(self) -> str:
        return format_grid(self.grid)

    @override
    def spell(self, ids: list[int]) -> str:
        return "\n".join(wrap(self.decode(ids), 9))

    @property
    @override
    def solved(self) -> bool:
        return is_solved(self.grid)

    @override
    def particular_figures(self) -> dict[str, object]:
        return {"solved": self.solved}


def _grid_of(canvas: Canvas) -> Grid:
    return tuple(token.id if (token := canvas.settled.get(cell)) else 0 for cell in range(CELLS))


def _clashing(grid: Grid) -> set[int]:
    return {cell for pair in conflicts(grid) for cell in pair}


@cache
def puzzles(givens: int, count: int = 40) -> list[Task]:
    """Always the same puzzles, each with one solution."""
    generator = random.Random(f"measuring {givens}")
    return [Task(format_grid(new_puzzle(givens, generator)[0])) for _ in range(count)]


def _one_puzzle_each(tasks: list[Task]) -> list[Task]:
    return [
        replace(tasks[lines[0]], prompt="\n".join(tasks[line].prompt for line in lines))
        for lines in split_puzzles([task.prompt for task in tasks])
    ] or tasks


def _fresh_puzzle(givens: int) -> str:
    return format_grid(new_puzzle(givens, random.Random())[0]).replace("\n", " ")


def _describe_puzzle(text: str) -> dict[str, Any]:
    try:
        grid, problem = read_grid(text), ""
    except PlaygroundError as error:
        grid, problem = (0,) * CELLS, str(error) if text.strip() else ""
    return {"grid": grid, "clashes": sorted(_clashing(grid)), "problem": problem}


_SOLVED = Score(
    "Solved",
    "The share of puzzles whose grid is full and breaks no rule.",
    lambda run, task, settings: run.solved,
    lambda solved: "solved" if solved else "not solved",
)

USE = SUDOKU = Use(
    name="sudoku",
    place=3,
    modes={
        "sudoku": PageMode(
            "Sudoku",
            "Puzzle",
            "81 characters or nine lines, with 0 or a dot for a blank",
            "Only the network fills cells. It cannot search, so hard puzzles often beat it.",
            prompt_makers={
                f"New {name}": partial(_fresh_puzzle, n) for name, n in DIFFICULTIES.items()
            },
            editor=("puzzle", _describe_puzzle),
        )
    },
    runs=(GridRun,),
    sample=SampleRequest(
        "400000507091407638060805090010042700300000200256703000004950000905360182603270004",
        "438196527",
    ),
    models=(
        CatalogueEntry(
            "sudoku", "Sudoku", "", "sudoku", ModelSize(24e3, 0), 0,
            "A tiny network of our own, which shows why the order of filling matters.",
            asset="uses/sudoku/model",
            method="Masked diffusion over the whole grid, in any order, by a tiny network of our "
            "own.",
        ),
    ),
    limits=Limits(
        defaults=Settings(
            sampler="threshold", threshold=0.999, schedule="cosine", max_tokens=CELLS,
            block_length=CELLS, steps=12,
        ),
        context=2 * CELLS,
        most_tokens=CELLS,
        has_fixed_length=True,
        preset_shares=(2 / CELLS, 4 / CELLS, 12 / CELLS, 24 / CELLS, 1),
    ),
    baseline=Baseline(same_weights="the same weights, filling one cell a pass in reading order"),
    sweeps=Sweeps(
        prompt_sets={
            f"sudoku-{name}": PromptSet(
                f"{name.capitalize()} puzzles: {DIFFICULTIES[name]} givens",
                partial(puzzles, DIFFICULTIES[name]),
            )
            for name in ("medium", "easy", "hard")
        },
        steps=(1, 2, 3, 4, 6, 12),
        compared_steps=(1, 2, 4, 12),
        measures=("names answer",),
        scores={"solved": _SOLVED},
    ),
    writes_text=False,
    is_editable=False,
    prompt_files=PromptFiles(regroup=_one_puzzle_each),
)  # fmt: skip
