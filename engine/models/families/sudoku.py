"""Our Sudoku network as a model. The prompt is a puzzle, and the canvas is its 81 cells."""

import hashlib
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from threading import Event

import torch
from torch import Tensor
from typing_extensions import override

from engine.core.errors import PlaygroundError
from engine.core.frames import Canvas, Frame
from engine.core.grid import CELLS, read_puzzle
from engine.core.identity import ModelIdentity, ModelSize
from engine.core.messages import Message
from engine.core.runs import Run
from engine.core.settings import Settings
from engine.decoding.classic.loop import ClassicLoop, sample_columns
from engine.decoding.classic.refine import with_refining
from engine.decoding.denoiser import Denoiser, Vocabulary
from engine.decoding.driver import Loop
from engine.decoding.predictor import PromptCache
from engine.decoding.sampling import describe
from engine.models.catalogue import CATALOGUE, SUDOKU
from engine.models.family import Family, ModelSource
from engine.models.hub import Report
from engine.models.model import Model
from engine.models.trained.sudoku_files import SUDOKU_TYPE, read_sudoku
from engine.models.traits import SHIPPED
from engine.runtime.device import Placement, device_name, one_torch_thread
from engine.sudoku.network import SudokuNetwork
from engine.sudoku.solver import solutions


class Digits:
    """The vocabulary: each digit is its own id."""

    end_ids: frozenset[int] = frozenset()
    special_ids: frozenset[int] = frozenset()

    @property
    def word_start_ids(self) -> list[int]:
        """None, since a grid has no spaces."""
        return []

    def piece(self, token_id: int) -> bytes:
        """The digit, as text."""
        return str(token_id).encode()


class SudokuModel(Model[SudokuNetwork]):
    """The Sudoku network, as a model.

    Only the network fills cells. The solver is asked only whether the puzzle has a solution.
    """

    fills_gaps = False
    writes_left_to_right = True
    sample_prompt = "0" * CELLS

    def __init__(self, source: ModelSource, placement: Placement) -> None:
        self._folder, placement = Path(source.location).expanduser(), _in_float32(placement)
        super().__init__(_size(source), placement)
        self.take_traits(SHIPPED["sudoku"])
        stored = read_sudoku(self._folder).state_dict().values()
        fingerprint = hashlib.sha256(b"".join(t.numpy().tobytes() for t in stored)).hexdigest()
        name, device = source.name, device_name(placement.device)
        self.identity = ModelIdentity(
            name, "sudoku", name, fingerprint, None, device, placement.precision, "grid"
        )

    @property
    @override
    def vocabulary(self) -> Vocabulary:
        return Digits()

    @override
    def suited(self, placement: Placement) -> Placement:
        return _in_float32(placement)

    @override
    def read_weights(self, report: Report) -> SudokuNetwork:
        return read_sudoku(self._folder).to(self.device)

    @override
    def new_loop(self, run: Run, cancel: Event, cache: PromptCache | None) -> Loop:
        denoiser = SudokuDenoiser(self, run)
        if run.baseline:
            return ReadingOrderLoop(denoiser, run)
        return with_refining(ClassicLoop(denoiser, run), denoiser, run)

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
        return Run(
            messages=messages[-1:],
            settings=self.traits.fitted(settings),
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


class ReadingOrderLoop(Loop):
    """The baseline: the same weights fill the first blank cell in each pass, however unsure."""

    def __init__(self, denoiser: Denoiser, run: Run) -> None:
        self._denoiser, self._run = denoiser, run

    @override
    def next_frame(self, canvas: Canvas) -> Frame:
        denoiser, cells = self._denoiser, [canvas.front]
        logits = denoiser.guess(canvas, cells, range(CELLS))
        columns = sample_columns(denoiser, logits, cells, self._run)
        (token,) = describe(logits, cells, columns, denoiser.token_ids)
        return Frame(0, settled=(replace(token, check="unchecked"),))


def _in_float32(placement: Placement) -> Placement:
    return Placement(placement.device, "float32")


def _size(source: ModelSource) -> ModelSize:
    return CATALOGUE[SUDOKU].size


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
