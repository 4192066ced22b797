"""ModernBERT on our own encoder. Alone it fills gaps; with an adapter it writes a whole canvas."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from threading import Event
from typing import Protocol, TypeVar

import torch
from torch import Tensor
from typing_extensions import override

from engine.core.errors import ContextError, PlaygroundError
from engine.core.frames import Canvas
from engine.core.identity import ModelSize
from engine.core.messages import Message
from engine.core.runs import Edits, Run
from engine.core.settings import GOALS, Settings
from engine.decoding.classic.goals import goal_pins
from engine.decoding.classic.loop import ClassicLoop
from engine.decoding.classic.reading_order import ReadingOrderLoop
from engine.decoding.denoiser import Denoiser
from engine.decoding.predictor import PromptCache
from engine.decoding.scheduler import Loop
from engine.models.configs import stock_config
from engine.models.encoder_weights import (
    ENCODER_TYPE,
    encode_request,
    encoder_checkpoint,
    encoder_size,
    fits_our_encoder,
    load_encoder,
)
from engine.models.families.family import Family, ModelSource
from engine.models.hub import Report
from engine.models.model import Model
from engine.models.prompting import PromptEncoder
from engine.models.tokenizer import Tokenizer
from engine.models.trained.masked_adapter import MaskedAdapter, read_masked_adapter
from engine.runtime.backends import backend_of
from engine.runtime.device import Placement
from engine.runtime.encoder import Encoder
from engine.runtime.linear import Linear
from engine.runtime.lora import Lora
from engine.uses.gaps import GAPS
from engine.uses.use import Use
from engine.uses.writing import WRITING


@dataclass(frozen=True)
class EncoderWeights:
    """ModernBERT in memory."""

    encoder: Encoder
    token_ids: Tensor | None  # those that `output_layer` scores; None is all
    output_layer: Linear
    adapter: MaskedAdapter | None = None  # its critic alone: the rest is merged into the encoder


class _HasEncoder(Protocol):
    @property
    def encoder(self) -> Encoder: ...


WithEncoder = TypeVar("WithEncoder", bound=_HasEncoder)


class OnModernBert(Model[WithEncoder]):
    """A model that is ModernBERT, with or without an adapter."""

    use: Use
    sees_all = True

    def __init__(self, source: ModelSource, placement: Placement) -> None:
        folder, self._adapter = source.download(), source.adapter
        self._checkpoint = checkpoint = encoder_checkpoint(folder, source.location)
        room = checkpoint.config.max_position_embeddings - 1  # one is for the end token
        super().__init__(
            source.traits(self.use, context=min(room, self.use.context) if self._adapter else room),
            encoder_size(checkpoint.config),
            placement,
            family=self.use.models[0].family,
            **source.fingerprints(checkpoint),
        )
        self.tokenizer = Tokenizer(folder)
        if self.tokenizer.mask_id is None or self.tokenizer.closing_id is None:
            raise PlaygroundError(f"{source.name} has no mask token or end token. Check --family.")
        self.mask_id, self.end_id = self.tokenizer.mask_id, self.tokenizer.closing_id

    def read_encoder(self, report: Report, merged: Lora | None = None) -> Encoder:
        """The network on its backend, with this adapter merged in."""
        encoder = load_encoder(self._checkpoint, self.tokenizer, self.placement, report, merged)
        return backend_of(encoder.device).encoder(encoder, "answers")

    @override
    def pass_context(self) -> AbstractContextManager[None]:
        return self.weights.encoder.pass_context()


class ModernBert(OnModernBert[EncoderWeights]):
    """The plain masked LM. It fills gaps, but was never trained to write on an empty canvas."""

    use = GAPS

    @override
    def read_weights(self, report: Report) -> EncoderWeights:
        encoder = self.read_encoder(report)
        every_id = torch.arange(len(encoder.embedding), device=encoder.device)
        return EncoderWeights(encoder, None, encoder.output_layer(every_id))

    @override
    def new_loop(self, run: Run, cancel: Event, cache: PromptCache | None) -> Loop:
        return ClassicLoop(GapDenoiser(self, run), run)


class _RequestEncoder(PromptEncoder):
    """A whole-canvas adapter has no system prompt and no history: it reads the last message."""

    @override
    def encode(self, messages: Sequence[Message], raw: bool = False) -> list[int]:
        self.refuse_if_huge(messages[-1].content)
        return encode_request(self.tokenizer, messages[-1].content)


class WholeCanvasModel(ModernBert):
    """Masked diffusion over one canvas of a fixed length, in answer to a request."""

    use = WRITING
    writes_left_to_right = True

    @override
    def read_weights(self, report: Report) -> EncoderWeights:
        assert self._adapter
        adapter = read_masked_adapter(self._adapter, self._checkpoint, self.identity.base_model)
        encoder = self.read_encoder(report, adapter.lora)
        token_ids = adapter.vocabulary.to(encoder.device)
        output_layer = encoder.output_layer(token_ids)
        return EncoderWeights(encoder, token_ids, output_layer, adapter.critic_only())

    @override
    def new_loop(self, run: Run, cancel: Event, cache: PromptCache | None) -> Loop:
        return (ReadingOrderLoop if run.baseline else ClassicLoop)(WritingDenoiser(self, run), run)

    @property
    @override
    def prompts(self) -> PromptEncoder:
        return _RequestEncoder(self.tokenizer, self.context)

    @override
    def blank_run(
        self,
        messages: list[Message],
        settings: Settings,
        baseline: bool,
        prefix_ids: Sequence[int],
        raw: bool,
    ) -> Run:
        """The canvas is one block, and holds the pins of the settings' goal."""
        longest, length = self.traits.longest_answer, len(prefix_ids) + settings.max_tokens
        if length > longest:
            raise ContextError(
                f"{self.identity.name} writes at most {longest} tokens, not {length:,}. Lower the "
                "answer length (max tokens), or choose a chat model."
            )
        run = super().blank_run(messages, self.traits.fitted(settings), baseline, prefix_ids, raw)
        self.prompts.refuse_if_huge(*(getattr(settings, name) or "" for name in GOALS))
        pinned = goal_pins(settings, self.tokenizer.encode_plain)
        pieces = {id_: self.tokenizer.piece(id_) for id_ in pinned.values()}
        # A pinned word stays whole: "cat" must not become "caterpillar".
        ends = [at + 1 for at, id_ in pinned.items() if pieces[id_][-1:].isalnum()]
        return replace(run, pinned=pinned, pieces=run.pieces | pieces, edits=Edits(word_ends=ends))


class GapDenoiser(Denoiser):
    """Reads the whole text in every pass, between its opening and closing tokens."""

    def __init__(self, model: ModernBert, run: Run, cached_rows: int = 0) -> None:
        """The first `cached_rows` see only each other, so they are computed once."""
        super().__init__(model.tokenizer, run)
        self.banned_ids = model.tokenizer.special_ids
        self._model, self._weights = model, model.weights
        self._read = self._weights.encoder.reader(self._given[:cached_rows])
        self._before = self._given[cached_rows:]
        self._hidden = torch.empty(0)  # of the canvas, in the last pass

    @override
    def guess(self, canvas: Canvas, masks: Sequence[int], block: range) -> Tensor:
        model = self._model
        ids = self._before + self._ids(canvas, self._run.settings.max_tokens, model.mask_id)
        ids += [] if ids[-1] == model.end_id else [model.end_id]
        self._hidden = self._read(ids)[len(self._given) :]
        return self._logits(self._weights.encoder.head_features(self._hidden[list(masks)])).float()

    def _logits(self, features: Tensor) -> Tensor:
        return self._weights.output_layer(features)


class WritingDenoiser(GapDenoiser):
    """Scores the tokens that the adapter was trained to write, and those of the request."""

    def __init__(self, model: WholeCanvasModel, run: Run) -> None:
        super().__init__(model, run, len(run.prompt_ids))
        encoder, trained = self._weights.encoder, self._weights.token_ids
        assert trained is not None
        asked = trained.new_tensor(sorted(_spellings(model.tokenizer, run)))
        asked = asked[~torch.isin(asked, trained)]
        self.token_ids = torch.cat([trained, asked])
        self._asked_layer = Encoder.output_layer(encoder, asked)
        self._settled: list[int] = []

    @override
    def guess(self, canvas: Canvas, masks: Sequence[int], block: range) -> Tensor:
        self._settled = list(canvas.settled)
        return super().guess(canvas, masks, block)

    @override
    def misfits(self) -> dict[int, float]:
        assert self._weights.adapter
        verdicts = self._weights.adapter.misfit_logits(self._hidden[self._settled])
        return dict(zip(self._settled, verdicts.sigmoid().tolist(), strict=True))

    def _logits(self, features: Tensor) -> Tensor:
        return torch.cat([super()._logits(features), self._asked_layer(features)], -1)


def _spellings(tokenizer: Tokenizer, run: Run) -> set[int]:
    """The tokens of each given word: as it stands, in lower case, and starting a sentence."""
    given = f"{run.messages[-1].content} {run.decode([*run.prefix_ids, *run.pinned.values()])}"
    words = {form for word in given.split() for form in (word, word.lower(), word.capitalize())}
    return set(tokenizer.encode_plain("".join(f" {word}\n{word}" for word in sorted(words))))


def _is_ours(source: ModelSource) -> bool:
    return source.model_type == ENCODER_TYPE and fits_our_encoder(
        stock_config(ENCODER_TYPE, source.config, source.location)
    )


def modernbert_size(source: ModelSource) -> ModelSize:
    """How many weights its config gives it."""
    return encoder_size(stock_config(ENCODER_TYPE, source.config, source.location))


FAMILIES = (
    Family(
        "masked-adapter",
        lambda source: source.adapter_kind == "masked",
        modernbert_size,
        WholeCanvasModel,
        needs_adapter=True,
    ),
    Family("modernbert", _is_ours, modernbert_size, ModernBert),
)
