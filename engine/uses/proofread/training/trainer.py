"""Teaches a masked LM to undo the noise: the loss is the cross-entropy of the right edits."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from typing_extensions import override

from engine.convert.training.trainer import Recipe, Trainer, parallel_map
from engine.models.tokenizer import Tokenizer
from engine.runtime.encoder import Encoder
from engine.runtime.lora import Lora
from engine.uses.proofread.mending.scorer import Scores, WindowMaker, score
from engine.uses.proofread.text.lexicon import Lexicon
from engine.uses.proofread.training.examples import UNKNOWN, NoisedExample, Passage, make_example

_SORTED_TOGETHER = 160  # examples, so that a batch's are about equally long and need no padding


@dataclass(frozen=True)
class ProofreadingRecipe(Recipe):
    """How the proofreading adapter is trained."""

    rank: int = 16
    writing_share: float = 0.0
    learning_rate: float = 1e-3
    muon_learning_rate: float | None = 1.3e-3
    decay_share: float = 0.75
    tokens_per_batch: int = 330
    batches_per_step: int = 2

    def for_further_training(self) -> "ProofreadingRecipe":
        """Smaller steps keep what it has learnt."""
        return replace(self, learning_rate=2e-4, muon_learning_rate=3e-4)


class ProofreadingTrainer(Trainer[Passage]):
    """Every passage gets fresh mistakes each time that it is drawn."""

    def __init__(
        self,
        encoder: Encoder,
        tokenizer: Tokenizer,
        lora: Lora,
        lexicon: Lexicon,
        recipe: ProofreadingRecipe,
    ) -> None:
        self._encoder, self._lexicon, self._recipe = encoder, lexicon, recipe
        self._maker = WindowMaker(tokenizer)
        self._waiting: list[list[NoisedExample]] = []
        self.lora = lora.to(encoder.device, torch.float32)
        super().__init__(self.lora.tensors, recipe)

    @override
    def step(self, examples: Sequence[Passage], share_done: float) -> None:
        recipe = self._recipe
        while len(self._waiting) < recipe.batches_per_step:
            generator = random.Random(f"{recipe.seed} {self.tally.steps} {len(self._waiting)}")
            drawn = generator.choices(examples, k=_SORTED_TOGETHER)
            self._waiting += self._batches(drawn, generator)
            generator.shuffle(self._waiting)
        batches = [self._waiting.pop() for _ in range(recipe.batches_per_step)]

        @torch.enable_grad()
        def learn(batch: list[NoisedExample]) -> list[Tensor]:
            scores, (candidates, insertions) = self._predict(batch), self._labels(batch)
            loss = F.nll_loss(scores.candidates, candidates, reduction="sum")
            loss = loss + F.nll_loss(scores.insertions, insertions, reduction="sum")
            return self.gradients(loss / recipe.tokens_per_batch)

        self.update(parallel_map(self._encoder.workers, learn, batches), share_done)
        self.tally.examples_seen += sum(map(len, batches))
        self.tally.window_rows += sum(len(e.candidates) for batch in batches for e in batch)

    @torch.no_grad()
    @override
    def evaluate(self, held_out: Sequence[Passage]) -> list[float]:
        """The precision and the recall of one pass's edits."""
        right = made = needed = 0
        for batch in self._batches(held_out, random.Random(0)):
            scores = self._predict(batch)
            for table, labels in zip(
                (scores.candidates, scores.insertions), self._labels(batch), strict=True
            ):
                chosen, labels = table.argmax(1)[labels != UNKNOWN], labels[labels != UNKNOWN]
                right += int(((chosen == labels) & (labels > 0)).sum())
                made, needed = made + int((chosen > 0).sum()), needed + int((labels > 0).sum())
        return [round(right / max(made, 1), 3), round(right / max(needed, 1), 3)]

    def _batches(
        self, passages: Sequence[Passage], generator: random.Random
    ) -> list[list[NoisedExample]]:
        examples = [make_example(p, self._lexicon, self._maker, generator) for p in passages]
        batches: list[list[NoisedExample]] = []
        for example in sorted(examples, key=lambda example: len(example.window.ids)):
            room = self._recipe.tokens_per_batch // len(example.window.ids)
            if not batches or len(batches[-1]) >= room:
                batches.append([])
            batches[-1].append(example)
        return batches

    def _predict(self, batch: Sequence[NoisedExample]) -> Scores:
        encoder, windows = self._encoder, [example.window for example in batch]
        ids = pad_sequence([torch.tensor(window.ids) for window in windows], batch_first=True)
        lengths = torch.tensor([len(window.ids) for window in windows], device=encoder.device)
        lora = self.lora.to(encoder.device, encoder.dtype)
        hidden = encoder.forward(ids.to(encoder.device), torch.zeros_like(lengths), lengths, lora)
        return score(self.lora.tensors, encoder, self._maker, windows, hidden.unbind())

    def _labels(self, batch: Sequence[NoisedExample]) -> Tensor:
        """[2, units]: the right candidates, and the right insertions."""
        pairs = [pair for e in batch for pair in zip(e.candidates, e.insertions, strict=True)]
        return torch.tensor(pairs, device=self._encoder.device).T
