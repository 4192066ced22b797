"""Every number that shapes training. It is saved in the adapter's description."""

from dataclasses import dataclass, replace

from engine.convert.training.trainer import Recipe
from engine.core.settings import LOSSES


@dataclass(frozen=True)
class DrafterRecipe(Recipe):
    """How a chat model's adapter is trained."""

    rank: int = 16
    loss: str = LOSSES[0]

    writing_batch: int = 96
    longest_prompt: int = 192
    longest_answer: int = 176

    # Narrow windows decide speed, wide ones the look-ahead. The wide get a quarter of the rows.
    window_widths: tuple[int, ...] = (1, 2, 3, 4, 8, 16, 32)
    window_weights: tuple[float, ...] = (0.22, 0.26, 0.35, 0.115, 0.03, 0.015, 0.01)
    rows_per_answer_token: float = 1.8
    rows_per_step: int = 700
    revealed_share: float = 0.5  # of the windows wider than 4
    most_revealed: float = 0.7

    teacher_top: int = 16
    teacher_temperature: float = 0.5
    offset_decay: float = 4.0  # a row's weight is exp(-masks before it / this) ...
    least_weight: float = 0.15  # ... but no less than this

    earliest_time: float = 0.05  # score entropy weights a window by 1 / time

    least_picker_guesses: int = 20_000
    most_picker_guesses: int = 200_000  # the latest
    picker_epochs: int = 5
    picker_learning_rate: float = 8e-3

    def for_weights(self, weights: float) -> "DrafterRecipe":
        """Past a billion weights, steps are smaller and so more frequent, and the file is too."""
        if weights < 1e9:
            return self
        return replace(
            self,
            rank=12,
            rows_per_step=200,
            warmup_steps=10,
            muon_learning_rate=2.2e-3,  # hours buy only a few hundred steps
            writing_share=0.25,
            writing_batch=64,
        )
