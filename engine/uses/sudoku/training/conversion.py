"""Trains the Sudoku network by masked diffusion, on puzzles that the solver generates."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import Tensor
from typing_extensions import override

from engine.convert.training.job import Conversion, TrainingJob, TrainingMethod
from engine.convert.training.trainer import Recipe, Trainer
from engine.core.errors import PlaygroundError
from engine.models.trained.adapter_files import Training
from engine.uses.sudoku.files import (
    SUDOKU_TYPE,
    SUDOKU_WEIGHTS,
    SudokuConfig,
    read_sudoku,
    read_sudoku_config,
    save_sudoku,
)
from engine.uses.sudoku.network import SudokuNetwork
from engine.uses.sudoku.solver import new_puzzle

HELD_OUT_SHARES = (0.25, 0.5, 0.75, 1.0)  # of a puzzle's blanks that are masked
_PUZZLES_A_BATCH = 16


@dataclass(frozen=True)
class SudokuRecipe(Recipe):
    """How the network is shaped and trained."""

    width: int = 20
    layers: int = 8
    writing_share: float = 0.15
    learning_rate: float = 6e-3
    weight_decay: float = 0.01
    warmup_steps: int = 50
    fewest_givens: int = 25
    most_givens: int = 28
    boards_per_step: int = 16
    most_revealed: float = 0.4  # of the blanks. Beyond that, little is left to learn


@dataclass(frozen=True)
class SolvedPuzzle:
    """A puzzle and its solution, each as 81 digits with 0 for a blank."""

    puzzle: str
    solution: str


class SudokuTrainer(Trainer[SolvedPuzzle]):
    """Trains the network by cross-entropy at the masked cells."""

    def __init__(self, network: SudokuNetwork, recipe: SudokuRecipe, device: torch.device) -> None:
        self._network, self._recipe, self._device = network.to(device), recipe, device
        super().__init__(dict(network.named_parameters()), recipe)

    @torch.enable_grad()
    @override
    def step(self, examples: Sequence[SolvedPuzzle], share_done: float) -> None:
        recipe, generator = self._recipe, random.Random(f"{self._recipe.seed} {self.tally.steps}")
        boards = generator.choices(examples, k=recipe.boards_per_step)
        masked = [1 - recipe.most_revealed * generator.random() ** 2 for _ in boards]
        logits, digits = self._predict(boards, masked, generator)
        self.update([self.gradients(F.cross_entropy(logits, digits))], share_done)
        self.tally.window_rows += len(digits)
        self.tally.examples_seen += len(boards)

    @torch.no_grad()
    @override
    def evaluate(self, held_out: Sequence[SolvedPuzzle]) -> list[float]:
        """How often the likeliest digit is right, at each of `HELD_OUT_SHARES`."""
        found = (
            self._predict(held_out, [s] * len(held_out), random.Random(0)) for s in HELD_OUT_SHARES
        )
        return [
            round((logits.argmax(-1) == digits).float().mean().item(), 3)
            for logits, digits in found
        ]

    def _predict(
        self, boards: Sequence[SolvedPuzzle], masked: Sequence[float], generator: random.Random
    ) -> tuple[Tensor, Tensor]:
        """For every masked cell: its logits, and its digit counted from 0."""
        solutions = torch.tensor([list(map(int, board.solution)) for board in boards])
        grids = solutions.clone()
        for grid, board, share in zip(grids, boards, masked, strict=True):
            blanks = [cell for cell, digit in enumerate(board.puzzle) if digit == "0"]
            grid[generator.sample(blanks, round(share * len(blanks)))] = 0
        grids, solutions = grids.to(self._device), solutions.to(self._device)
        return self._network(grids)[grids == 0], solutions[grids == 0] - 1


def train_sudoku(source: str, conversion: Conversion) -> Training:
    """Trains a network from scratch, or further if the output folder holds one, and saves it."""
    conversion.refuse_other_loss()
    if conversion.prompts:
        raise PlaygroundError("The Sudoku model trains on generated puzzles. Leave out --prompts.")
    recipe, output = SudokuRecipe(), conversion.output
    if conversion.earlier:
        raise PlaygroundError(f"{output} already holds an adapter. Choose a new --output.")
    if (output / SUDOKU_WEIGHTS).exists():
        config, network = read_sudoku_config(output), read_sudoku(output)
        recipe = replace(
            recipe, width=config.width, layers=config.layers, seed=len(config.trainings)
        )
    else:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(recipe.seed)
            config, network = (
                SudokuConfig(recipe.width, recipe.layers, []),
                SudokuNetwork(recipe.width, recipe.layers),
            )

    placement = replace(conversion.placement, precision="float32")
    job = TrainingJob(
        replace(conversion, placement=placement), recipe, SolvedPuzzle, "sudoku", config.trainings
    )

    def write_batch(seconds: float, on_step: Callable[[], None]) -> list[SolvedPuzzle]:
        # The page and the figures seed their puzzles otherwise, so they never meet these.
        generator, batch = random.Random(f"training {len(job.file.examples)}"), []
        for _ in range(_PUZZLES_A_BATCH):
            grids = new_puzzle(
                generator.randint(recipe.fewest_givens, recipe.most_givens), generator
            )
            batch.append(SolvedPuzzle(*("".join(map(str, grid)) for grid in grids)))
            on_step()
        return batch

    job.start(SudokuTrainer(network, recipe, placement.device))
    job.write(write_batch, "The solver")
    training = job.train(sum(example.puzzle.count("0") for example in job.file.examples))
    save_sudoku(output, network, replace(config, trainings=[*config.trainings, training]))
    job.finish()
    return training


METHOD = TrainingMethod(
    train=train_sudoku, model_type=SUDOKU_TYPE, files=("config.json", SUDOKU_WEIGHTS)
)
