"""Teaches a masked LM to denoise a canvas that is masked to any degree (MDLM, arXiv 2406.07524).

Beside that, its critic learns to spot settled tokens that are out of place. The wrong tokens that
it is shown are the model's own samples, from the last time that it saw the same text.
"""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from typing_extensions import override

from engine.convert.training.trainer import Recipe, Trainer, parallel_map
from engine.models.encoder_weights import encode_request
from engine.models.tokenizer import Tokenizer
from engine.runtime.encoder import Encoder
from engine.uses.chat import BUILTIN_BASE
from engine.uses.writing.adapter import CRITIC, MaskedAdapter, misfit_logits
from engine.uses.writing.training.examples import WritingExample

HELD_OUT_SHARES = (0.25, 0.5, 0.75, 0.95)  # of a text that is masked
_SAMPLING_TEMPERATURE = 0.7


@dataclass(frozen=True)
class MaskedRecipe(Recipe):
    """How a masked LM's adapter is trained."""

    teacher: str = BUILTIN_BASE
    rank: int = 32
    writing_share: float = 0.3
    learning_rate: float = 8e-4
    decay_share: float = 0.7

    longest_canvas: int = 128
    rows_per_batch: int = 640  # from texts of like length, so that little is padding
    batches_per_step: int = 2
    least_masked: float = 0.15
    span_share: float = 0.5  # of texts whose masks come in runs, as they do while it writes
    corrupted_share: float = 0.5  # of texts that show the critic some wrong tokens
    most_corrupted: float = 0.2  # of the visible tokens of such a text
    critic_weight: float = 0.5

    def for_further_training(self) -> "MaskedRecipe":
        """Smaller steps keep what an adapter has learnt, and its earlier examples serve again."""
        return replace(
            self, learning_rate=self.learning_rate / 2, writing_share=self.writing_share / 2
        )


@dataclass(frozen=True)
class _Text:
    prompt: list[int]
    answer: list[int]


@dataclass(frozen=True)
class _Batch:
    """Padded to one length. Each tensor is [texts, rows], or [texts]."""

    examples: Sequence[WritingExample]
    clean: Tensor
    shown: Tensor  # with masks and wrong tokens
    prompt_rows: Tensor
    lengths: Tensor
    seed: int


class MaskedTrainer(Trainer[WritingExample]):
    """Scores only the tokens of the adapter's vocabulary, which spares most of the output layer."""

    def __init__(
        self, encoder: Encoder, tokenizer: Tokenizer, adapter: MaskedAdapter, recipe: MaskedRecipe
    ) -> None:
        self._encoder, self._tokenizer, self._recipe = encoder, tokenizer, recipe
        self._mask_id = tokenizer.mask_id or 0
        lora = adapter.lora.to(encoder.device, torch.float32)
        self.adapter = MaskedAdapter(lora, adapter.vocabulary.to(encoder.device))
        self._text_of = cache(self._encode)
        self._samples: dict[WritingExample, Tensor] = {}  # the model's latest at each row
        self._batches: list[list[WritingExample]] = []  # what is left of this epoch
        super().__init__(lora.tensors, recipe)

    def widen_vocabulary(self, examples: Sequence[WritingExample]) -> int:
        """Adds every token of these examples. Returns how many tokens they have in all."""
        ids = [id_ for example in examples for id_ in self._text_of(example).answer]
        known = self.adapter.vocabulary
        self.adapter = MaskedAdapter(
            self.adapter.lora, torch.cat([known, known.new_tensor(ids)]).unique()
        )
        self._output_layer = self._encoder.output_layer(self.adapter.vocabulary)
        return len(ids)

    @override
    def step(self, examples: Sequence[WritingExample], share_done: float) -> None:
        recipe, generator = self._recipe, random.Random(f"{self._recipe.seed} {self.tally.steps}")
        count = max(recipe.batches_per_step, self._encoder.workers)
        groups = [self._next_batch(examples, generator) for _ in range(count)]
        # The masked shares are spread evenly over a step's texts, which steadies the gradient.
        texts, offset = sum(map(len, groups)), generator.random()
        shares = [(n + offset) / texts for n in generator.sample(range(texts), texts)]
        shares = [recipe.least_masked + (1 - recipe.least_masked) * share for share in shares]
        batches = [
            self._noised(group, [shares.pop() for _ in group], generator) for group in groups
        ]
        masks = sum(int((batch.shown == self._mask_id).sum()) for batch in batches)

        @torch.enable_grad()
        def learn(batch: _Batch) -> list[Tensor]:
            return self.gradients(self._loss(batch) / masks)

        self.update(parallel_map(self._encoder.workers, learn, batches), share_done)
        self.tally.window_rows += masks
        self.tally.examples_seen += texts

    @torch.no_grad()
    @override
    def evaluate(self, held_out: Sequence[WritingExample]) -> list[float]:
        """How often the likeliest token is right, at each of `HELD_OUT_SHARES`."""
        accuracies = []
        for share in HELD_OUT_SHARES:
            batch = self._noised(held_out, [share] * len(held_out), random.Random(0), plain=True)
            _, logits, targets = self._predict(batch)
            accuracies.append(round((logits.argmax(-1) == targets).float().mean().item(), 3))
        return accuracies

    def _encode(self, example: WritingExample) -> _Text:
        longest = self._recipe.longest_canvas
        prompt = encode_request(self._tokenizer, example.request[: 4 * longest])
        return _Text(prompt, self._tokenizer.encode_plain(example.text)[:longest])

    def _next_batch(
        self, examples: Sequence[WritingExample], generator: random.Random
    ) -> list[WritingExample]:
        if not self._batches:
            texts = {e: self._text_of(e) for e in generator.sample(examples, len(examples))}
            rows = {e: len(text.prompt) + len(text.answer) for e, text in texts.items()}
            self._batches = [[]]
            for example in sorted(rows, key=rows.__getitem__):
                if len(self._batches[-1]) * rows[example] >= self._recipe.rows_per_batch:
                    self._batches.append([])
                self._batches[-1].append(example)
            generator.shuffle(self._batches)
        return self._batches.pop()

    def _noised(
        self,
        examples: Sequence[WritingExample],
        shares: Sequence[float],
        generator: random.Random,
        plain: bool = False,
    ) -> _Batch:
        """Masks and corrupts the texts. With `plain`, masks are scattered and no token is wrong."""
        recipe, cleans, showns = self._recipe, [], []
        for example, share in zip(examples, shares, strict=True):
            text = self._text_of(example)
            start, size = len(text.prompt), len(text.answer)
            cleans.append(torch.tensor([*text.prompt, *text.answer, self._tokenizer.closing_id]))
            showns.append(cleans[-1].clone())
            order = _masking_order(
                size, generator, not plain and generator.random() < recipe.span_share
            )
            masks = max(round(share * size), 1)
            if not plain and generator.random() < recipe.corrupted_share:
                wrong = round(generator.random() * recipe.most_corrupted * (size - masks))
                for at in generator.sample(order[masks:], wrong):
                    showns[-1][start + at] = self._wrong_token(example, at, generator)
            showns[-1][[start + at for at in order[:masks]]] = self._mask_id
        device = self._encoder.device
        clean, shown = (
            pad_sequence(rows, batch_first=True).to(device) for rows in (cleans, showns)
        )
        prompt_rows = clean.new_tensor([len(self._text_of(example).prompt) for example in examples])
        lengths = clean.new_tensor(list(map(len, cleans)))
        return _Batch(examples, clean, shown, prompt_rows, lengths, generator.getrandbits(63))

    def _wrong_token(self, example: WritingExample, at: int, generator: random.Random) -> int:
        """The model's sample, or else a nearby token, as parallel decoding often doubles one."""
        text, samples = self._text_of(example), self._samples.get(example)
        if samples is not None and (sample := int(samples[len(text.prompt) + at])) >= 0:
            return sample
        return generator.choice(text.answer[max(at - 3, 0) : at + 4])

    def _predict(self, batch: _Batch) -> tuple[Tensor, Tensor, Tensor]:
        """All hidden states; and for the masks, their logits and the columns that are right."""
        encoder, is_mask = self._encoder, batch.shown == self._mask_id
        lora = self.adapter.lora.to(encoder.device, encoder.dtype)
        hidden = encoder.forward(batch.shown, batch.prompt_rows, batch.lengths, lora)
        logits = self._output_layer(encoder.head_features(hidden[is_mask])).float()
        return hidden, logits, torch.searchsorted(self.adapter.vocabulary, batch.clean[is_mask])

    def _loss(self, batch: _Batch) -> Tensor:
        hidden, logits, targets = self._predict(batch)
        is_mask = batch.shown == self._mask_id
        self._keep_samples(batch, is_mask, logits.detach())
        rows = torch.arange(is_mask.shape[1], device=is_mask.device)
        settled = (
            (rows >= batch.prompt_rows[:, None]) & (rows < batch.lengths[:, None] - 1) & ~is_mask
        )
        is_wrong = (batch.shown != batch.clean)[settled].float()
        verdicts = misfit_logits(self.adapter.lora.tensors[CRITIC], hidden[settled])
        critic_loss = F.binary_cross_entropy_with_logits(verdicts, is_wrong, reduction="sum")
        return (
            F.cross_entropy(logits, targets, reduction="sum")
            + self._recipe.critic_weight * critic_loss
        )

    def _keep_samples(self, batch: _Batch, is_mask: Tensor, logits: Tensor) -> None:
        cumulative = (logits / _SAMPLING_TEMPERATURE).softmax(-1).cumsum(-1)
        draws = torch.rand(len(logits), 1, generator=torch.Generator().manual_seed(batch.seed))
        columns = torch.searchsorted(cumulative, draws.to(logits.device) * cumulative[:, -1:])[:, 0]
        samples = torch.full_like(batch.clean, -1).masked_scatter(
            is_mask, self.adapter.vocabulary[columns]
        )
        self._samples.update(zip(batch.examples, samples.cpu(), strict=True))


def _masking_order(size: int, generator: random.Random, in_runs: bool) -> list[int]:
    """A text's positions, in the order in which they are masked."""
    width = generator.choice((2, 4, 8)) if in_runs else 1
    noise = [generator.random() for _ in range(size + width)]
    return sorted(range(size), key=lambda at: sum(noise[at : at + width]))
