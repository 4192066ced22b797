"""Our Sudoku network as a model. The prompt is a puzzle, and the canvas is its 81 cells."""

import hashlib
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from threading import Event

import torch
from torch import Tensor
from typing_extensions import override

from engine.core.errors import PlaygroundError
from engine.core.frames import Canvas
from engine.core.identity import ModelSize
from engine.core.messages import Message
from engine.core.runs import Run
from engine.core.settings import Settings
from engine.decoding.classic.loop import ClassicLoop
from engine.decoding.classic.reading_order import ReadingOrderLoop
from engine.decoding.denoiser import Denoiser, Vocabulary
from engine.decoding.predictor import PromptCache
from engine.decoding.scheduler import Loop
from engine.models.families.family import Family, ModelSource
from engine.models.hub import Report
from engine.models.model import Model
from engine.runtime.device import Placement, one_torch_thread
from engine.uses.sudoku import SUDOKU, GridRun
from engine.uses.sudoku.files import SUDOKU_TYPE, read_sudoku
from engine.uses.sudoku.grid import CELLS, read_puzzle
from engine.uses.sudoku.network import SudokuNetwork
from engine.uses.sudoku.solver import solutions


class Digits:
    """The vocabulary: each digit is its own id."""

    end_ids: frozenset[int] = frozenset()
    special_ids: frozenset[int] = frozenset()

    def piece(self, token_id: int) -> bytes:
        """The digit, as text."""
        return str(token_id).encode()


class SudokuModel(Model[SudokuNetwork]):
    """The Sudoku network, as a model.

    Only the network fills cells. The solver is asked only whether the puzzle has a solution.
    """

    fills_gaps = False
    sees_all = True
    writes_left_to_right = True

    def __init__(self, source: ModelSource, placement: Placement) -> None:
        self._folder = Path(source.location).expanduser()
        stored = read_sudoku(self._folder).state_dict().values()
        fingerprint = hashlib.sha256(b"".join(t.numpy().tobytes() for t in stored)).hexdigest()
        use, placement = source.serving(SUDOKU), _in_float32(placement)
        super().__init__(
            use, _size(source), placement, family="sudoku", base_fingerprint=fingerprint
        )

    @property
    @override
    def vocabulary(self) -> Vocabulary:
        return Digits()

    @override
    def nearest_placement(self, placement: Placement) -> Placement:
        return _in_float32(placement)

    @override
    def read_weights(self, report: Report) -> SudokuNetwork:
        return read_sudoku(self._folder).to(self.device)

    @override
    def new_loop(self, run: Run, cancel: Event, cache: PromptCache | None) -> Loop:
        return (ReadingOrderLoop if run.baseline else ClassicLoop)(SudokuDenoiser(self, run), run)

    @override
    def pass_context(self) -> AbstractContextManager[None]:
        """The network is so small that a second thread only costs time."""
        return one_torch_thread()

    @override
    def blank_run(
        self,
        messages: list[Message],
        settings: Settings,
        baseline: bool,
        prefix_ids: Sequence[int],
        raw: bool,
    ) -> Run:
        """The givens are pinned, and the grid is one block."""
        self.check(settings, baseline)
        puzzle = read_puzzle(messages[-1].content)
        if not solutions(puzzle, limit=1):
            raise PlaygroundError(
                "The puzzle has no solution, although no two of its digits clash. Check the givens."
            )
        return GridRun(
            messages=messages[-1:],
            settings=self.use.with_fixed_lengths(settings),
            model=self.identity,
            baseline=baseline,
            prompt_ids=list(puzzle),
            pinned={cell: digit for cell, digit in enumerate(puzzle) if digit},
            pieces={digit: self.vocabulary.piece(digit) for digit in range(1, 10)},
        )


class SudokuDenoiser(Denoiser):
    """One pass of the network over the whole grid."""

    def __init__(self, model: SudokuModel, run: Run) -> None:
        super().__init__(model.vocabulary, run)
        self.token_ids = torch.arange(1, 10, device=model.device)
        self._model = model

    @override
    def guess(self, canvas: Canvas, masks: Sequence[int], block: range) -> Tensor:
        grid = torch.tensor([self._ids(canvas, CELLS, 0)], device=self._model.device)
        logits: Tensor = self._model.weights(grid)[0]
        return logits[list(masks)]


def _in_float32(placement: Placement) -> Placement:
    return Placement(placement.device, "float32")


def _size(source: ModelSource) -> ModelSize:
    return SUDOKU.models[0].size


FAMILIES = (
    Family(
        "sudoku",
        lambda source: source.model_type == SUDOKU_TYPE,
        _size,
        SudokuModel,
        can_be_baseline=True,
        runs_in=_in_float32,
    ),
)
