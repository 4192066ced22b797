"""Teaches a masked LM to fill a form's blanks by pointing into the document."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from typing_extensions import override

from engine.convert.training.trainer import Recipe, Trainer, parallel_map
from engine.models.tokenizer import Tokenizer
from engine.runtime.encoder import Encoder
from engine.runtime.lora import Lora
from engine.uses.extract.fields import FieldState, ItemSpan
from engine.uses.extract.layout import FormLayout
from engine.uses.extract.pointer import ItemScores, Pointer, Scores, ValueScores
from engine.uses.extract.training.examples import ExampleMix, FormExample
from engine.uses.extract.training.templates import Fact

_LIST_WEIGHT = 0.7  # in the loss, where a single value has 1


@dataclass(frozen=True)
class ExtractionRecipe(Recipe):
    """How the extraction adapter is trained."""

    edition: int = 2  # of the layout
    window: int = 900  # tokens of a document that the adapter reads at once
    rank: int = 16
    writing_share: float = 0.0
    learning_rate: float = 1e-3
    muon_learning_rate: float | None = 1.5e-3
    decay_share: float = 0.7

    examples_per_step: int = 16
    labelled_share: float = 0.5  # of them, from the user's file
    later_pass_share: float = 0.08  # of forms, in which some values have settled
    far_share: float = 0.2  # of forms, which stand as far off as they would after a long document
    pointer_weight: float = 0.1  # of each mask's own cross-entropy, beside that of the whole value

    def for_further_training(self) -> "ExtractionRecipe":
        """Smaller steps keep what it has learnt."""
        return replace(self, muon_learning_rate=1.1e-3)


@dataclass(frozen=True)
class _Form:
    """One example as a pass would meet it."""

    layout: FormLayout
    states: list[FieldState]
    right: dict[int, list[tuple[int, int]]]  # each open field's right spans; none if it is absent
    gap: int = 0  # positions that are skipped between the document and the form


class ExtractionTrainer(Trainer[FormExample]):
    """The loss is the negative log-probability of each open field's right value."""

    def __init__(
        self, encoder: Encoder, tokenizer: Tokenizer, lora: Lora, recipe: ExtractionRecipe
    ) -> None:
        self._encoder, self._tokenizer, self._recipe = encoder, tokenizer, recipe
        self.lora = lora.to(encoder.device, torch.float32)
        self._mix: ExampleMix | None = None
        super().__init__(self.lora.tensors, recipe)

    @override
    def step(self, examples: Sequence[FormExample], share_done: float) -> None:
        recipe, generator = self._recipe, random.Random(f"{self._recipe.seed} {self.tally.steps}")
        self._mix = self._mix or ExampleMix(examples, recipe.labelled_share)
        drawn = [
            self._mix.draw(generator, self.next_example) for _ in range(recipe.examples_per_step)
        ]
        forms = [self._noised(self._blank_form(example), generator) for example in drawn]
        # The longest go first, so that the workers finish together.
        forms = sorted((f for f in forms if f.right), key=lambda f: -f.layout.document_tokens)
        fields = sum(len(form.right) for form in forms)

        @torch.enable_grad()
        def learn(form: _Form) -> list[Tensor]:
            return self.gradients(self._loss(form) / fields)

        self.update(parallel_map(self._encoder.workers, learn, forms), share_done)
        self.tally.window_rows += fields

    @torch.no_grad()
    @override
    def evaluate(self, held_out: Sequence[FormExample]) -> list[float]:
        """The share of fields that one pass gets exactly right."""

        @torch.no_grad()
        def marks(example: FormExample) -> list[bool]:
            form = self._blank_form(example)
            return [
                bool(_is_right(values, form.right[field])[values.scores.argmax()])
                if isinstance(values, ValueScores)
                else float(_list_loss(values, form.right[field])) < math.log(2)
                for field, values in (self._predict(form) if form.right else {}).items()
            ]

        found = [
            mark for each in parallel_map(self._encoder.workers, marks, held_out) for mark in each
        ]
        return [round(sum(found) / max(len(found), 1), 3)]

    def _blank_form(self, example: FormExample) -> _Form:
        """A value that starts or ends inside a word cannot be pointed at, and gets no loss."""
        if self._recipe.edition == 1:
            single = [fact for fact in example.facts if not fact.field.is_list]
            example = replace(example, facts=single or example.facts)
        layout = FormLayout(self._tokenizer, example.document, example.blanks, self._recipe.edition)
        found = (right_spans(layout, field, fact) for field, fact in enumerate(example.facts))
        right = {field: spans for field, spans in enumerate(found) if spans is not None}
        return _Form(layout, [FieldState()] * len(example.facts), right)

    def _noised(self, form: _Form, generator: random.Random) -> _Form:
        """Moves some forms on to a later pass, where values have settled in whole or in part."""
        states, right = list(form.states), dict(form.right)
        is_later = generator.random() < self._recipe.later_pass_share
        for field, spans in form.right.items() if is_later else ():
            first, last = generator.choice(spans) if spans else (0, -1)
            length, chance = last - first + 1, generator.random()
            if form.layout.blanks[field].is_list:
                items = tuple(
                    ItemSpan(a, b - a + 1) for a, b in spans if generator.random() < chance
                )
                states[field] = FieldState(items=items)
            elif chance < 0.4:
                states[field] = FieldState(first, length, has_ended=True)
                del right[field]
            elif chance < 0.55 and length:
                states[field] = FieldState(first, generator.randint(1, length))
        spare = max(self._recipe.window - form.layout.document_tokens, 0)
        is_far = generator.random() < self._recipe.far_share
        return _Form(form.layout, states, right, round(is_far * spare * generator.random() ** 2))

    def _predict(self, form: _Form) -> dict[int, Scores]:
        encoder, layout = self._encoder, form.layout
        prompt, rows = layout.prompt_ids(layout.whole), layout.rows(form.states, layout.whole)
        ids = torch.tensor([[*prompt, *rows.ids]], device=encoder.device)
        prompt_rows, length = ids.new_tensor([[len(prompt)], [ids.shape[1]]])
        # With skipped positions, a short document teaches long ones (PoSE, arXiv 2309.10400).
        positions = torch.arange(ids.shape[1], device=encoder.device)
        positions[len(layout.opening) :] += form.gap // 3
        positions[len(prompt) :] += form.gap - form.gap // 3
        lora = self.lora.to(encoder.device, encoder.dtype)
        hidden = encoder.forward(ids, prompt_rows, length, lora, positions)[0]
        states = {field: form.states[field] for field in form.right}
        return Pointer(self.lora.tensors, encoder, layout, layout.whole).score(hidden, rows, states)

    def _loss(self, form: _Form) -> Tensor:
        losses = []
        for field, values in self._predict(form).items():
            if isinstance(values, ItemScores):
                # A weight that fell with the number of items would teach it to leave lists empty.
                losses.append(_LIST_WEIGHT * _list_loss(values, form.right[field]))
                continue
            is_right = _is_right(values, form.right[field])
            losses.append(values.scores.logsumexp(0) - values.scores[is_right].logsumexp(0))
            slots = torch.arange(form.states[field].tokens, len(values.pointers))[:, None]
            places = torch.where(
                slots < values.lengths[is_right], values.firsts[is_right] + slots, -1
            )
            copied = values.pointers[slots, places].logsumexp(1)  # [masks]; any occurrence will do
            losses.append(-self._recipe.pointer_weight * copied.clamp_max(0).sum())
        return torch.stack(losses).sum()


def right_spans(layout: FormLayout, field: int, fact: Fact) -> list[tuple[int, int]] | None:
    """Where a fact's value stands, or each of a list's items. None if it cannot be pointed at."""
    if not isinstance(fact.value, list):
        return [] if fact.value is None else layout.spans_of(field, fact.value) or None
    if fact.spans:
        found = [[span] if (span := layout.span_at(field, *at)) else [] for at in fact.spans]
    else:
        found = [layout.spans_of(field, item) for item in fact.value]
    if not all(found):
        return None
    items: list[tuple[int, int]] = []
    for first, last in sorted((s for spans in found for s in spans), key=lambda s: (s[0], -s[1])):
        if not items or first > items[-1][1]:  # else it lies within a longer item
            items.append((first, last))
    return items


def _list_loss(scores: ItemScores, items: Sequence[tuple[int, int]]) -> Tensor:
    return scores.log_totals()[-1].float() - sum(scores.score(*item) for item in items)


def _is_right(values: ValueScores, spans: Sequence[tuple[int, int]]) -> Tensor:
    if not spans:
        return values.lengths == 0
    firsts, lasts = torch.tensor(spans).T[:, :, None]
    return ((values.firsts == firsts) & (values.lengths == lasts - firsts + 1)).any(0)
