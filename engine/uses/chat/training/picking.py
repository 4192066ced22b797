"""Fits the picker to the guesses that the adapter made while it trained."""

from collections.abc import Container, Mapping, Sequence
from itertools import groupby

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from engine.uses.chat.training.examples import ChatExample
from engine.uses.chat.training.recipe import DrafterRecipe
from engine.uses.chat.verified.ngrams import NGrams
from engine.uses.chat.verified.picker import TRAINING_ANSWERS, features, picker_layers

_BATCH = 256
_MOST_TOKENS = 1_000_000  # of ngrams, whose index takes up to 72 bytes a token


def fit_picker(
    examples: Sequence[ChatExample],
    notes: Mapping[str, Tensor],
    recipe: DrafterRecipe,
    earlier: Mapping[str, Tensor],
    private: Container[str] = (),
) -> Mapping[str, Tensor]:
    """A picker's tensors: the `earlier` one's, if there are too few guesses to learn from.

    It keeps the answers for their n-grams, but none to a `private` question: an adapter is shared.
    """
    if not notes or (notes["places"][:, 1] >= 0).sum() < recipe.least_picker_guesses:
        return earlier
    texts = [_as_text(example) for example in examples if example.question not in private]
    if earlier:  # but none twice, or an answer would meet its own ngrams
        known, before = {text.tobytes() for text in texts}, earlier[TRAINING_ANSWERS].long().numpy()
        answers = np.split(before, np.flatnonzero(before < 0))
        texts = [text for text in answers if text.tobytes() not in known] + texts
    text = np.concatenate(texts or [np.array([-1])])
    inputs, right = _cases(examples, NGrams(text), notes, recipe.most_picker_guesses, private)
    return _fit(inputs, right, recipe) | {
        TRAINING_ANSWERS: torch.from_numpy(text[-_MOST_TOKENS:]).int()
    }


def _as_text(example: ChatExample) -> NDArray[np.int64]:
    return np.array([-1, *example.answer_ids], np.int64)


def _cases(
    examples: Sequence[ChatExample],
    ngrams: NGrams,
    notes: Mapping[str, Tensor],
    most: int,
    private: Container[str] = (),
) -> tuple[Tensor, Tensor]:
    """Each case's features and right candidate. An answer is left out of its own n-gram counts."""
    places, owners = notes["places"].tolist(), notes["examples"].tolist()
    guessed, log_probabilities = (
        notes["ids"].long().numpy(),
        notes["log_probabilities"].float().numpy(),
    )
    rows = [row for row in range(1, len(places)) if places[row][1] >= 0][-most:]
    inputs, answers = [], []
    for owner, its_rows in groupby(rows, owners.__getitem__):
        example = examples[owner]
        ids, its_ngrams = example.prompt_ids + example.answer_ids, NGrams(_as_text(example))
        for row in its_rows:
            (position, distance, _), candidates = places[row], guessed[row]
            text, answer = ids[:position], ids[len(example.prompt_ids) : position]
            counts = ngrams.counts(answer, candidates)
            if example.question not in private:
                counts = counts - its_ngrams.counts(answer, candidates)
            listed, before = (
                (candidates, log_probabilities[row]),
                (guessed[row - 1], log_probabilities[row - 1]),
            )
            x = features(text, listed, before, distance, counts)
            inputs.append(x.astype(np.float16))
            answers.append([*candidates.tolist(), ids[position]].index(ids[position]))
    return torch.from_numpy(np.stack(inputs)), torch.tensor(answers)


@torch.enable_grad()
def _fit(inputs: Tensor, answers: Tensor, recipe: DrafterRecipe) -> dict[str, Tensor]:
    generator, tensors = torch.Generator().manual_seed(recipe.seed), {}
    for n, shape in enumerate(picker_layers()):
        tensors[f"{n}.weight"] = torch.randn(shape, generator=generator) / shape[0] ** 0.5
        tensors[f"{n}.bias"] = torch.zeros(shape[1])
    optimiser = torch.optim.AdamW([tensor.requires_grad_() for tensor in tensors.values()])
    steps = max(recipe.picker_epochs * len(inputs) // _BATCH, 100)
    rate = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, recipe.picker_learning_rate, total_steps=steps, pct_start=0.1
    )
    for _ in range(steps):
        batch = torch.randint(len(inputs), (_BATCH,), generator=generator)
        x = inputs[batch].float()
        for n in range(len(picker_layers())):
            x = (x.relu() if n else x) @ tensors[f"{n}.weight"] + tensors[f"{n}.bias"]
        logits = torch.cat([x[:, :, 0], x[:, :1, 1]], 1)
        optimiser.zero_grad()
        F.cross_entropy(logits, answers[batch]).backward()
        optimiser.step()
        rate.step()
    return {name: tensor.detach() for name, tensor in tensors.items()}
