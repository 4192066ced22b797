"""ModernBERT on our own encoder. Alone it fills gaps; with an adapter it writes a whole canvas."""

import re
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from threading import Event

import torch
from torch import Tensor
from typing_extensions import override

from engine.core.errors import ContextError, PlaygroundError
from engine.core.frames import Canvas
from engine.core.identity import ModelIdentity, ModelSize
from engine.core.messages import Message
from engine.core.runs import Run
from engine.core.settings import GOALS, Settings
from engine.decoding.classic.goals import goal_pins
from engine.decoding.classic.loop import ClassicLoop
from engine.decoding.classic.refine import with_refining
from engine.decoding.denoiser import Denoiser
from engine.decoding.driver import Loop
from engine.decoding.predictor import PromptCache
from engine.models.configs import stock_config
from engine.models.encoder_weights import (
    ENCODER_TYPE,
    encode_request,
    encoder_checkpoint,
    encoder_size,
    fits_our_encoder,
    load_encoder,
)
from engine.models.family import Family, ModelSource
from engine.models.hub import Report
from engine.models.model import Model
from engine.models.tokenizer import Tokenizer
from engine.models.trained.adapter_files import adapter_fingerprint, read_description
from engine.models.trained.masked_adapter import MaskedAdapter, read_masked_adapter
from engine.models.traits import SHIPPED
from engine.runtime.backends import encoder_backend
from engine.runtime.device import Placement, device_name
from engine.runtime.encoder import Encoder
from engine.runtime.linear import Linear

# A request that starts like this names its kind of text. Any other is a bare topic.
_COMMAND = re.compile(r"(please |(write|tell|describe|thank|invite|compose|give|make)\b)", re.I)
_KIND = re.compile(
    r"(an? )?(\S+ ){0,2}(story|tale|poem|note|invitation|blurb|ad|description) "
    r"(about|to|for|of)\b",
    re.I,
)


@dataclass(frozen=True)
class EncoderWeights:
    """ModernBERT in memory."""

    encoder: Encoder
    token_ids: Tensor | None  # those that `output_layer` scores; None is all
    output_layer: Linear
    adapter: MaskedAdapter | None = None  # its critic alone: the rest is merged into the encoder


class ModernBert(Model[EncoderWeights]):
    """The plain masked LM. It fills gaps, but was never trained to write on an empty canvas."""

    sees_all = True

    def __init__(self, source: ModelSource, placement: Placement) -> None:
        folder = source.download()
        self._checkpoint = checkpoint = encoder_checkpoint(folder, source.location)
        super().__init__(encoder_size(checkpoint.config), placement)
        self.tokenizer = Tokenizer(folder)
        if self.tokenizer.mask_id is None or self.tokenizer.closing_id is None:
            raise PlaygroundError(f"{source.name} has no mask token or end token. Check --family.")
        self.mask_id, self.end_id = self.tokenizer.mask_id, self.tokenizer.closing_id
        self.take_traits(SHIPPED["gaps"])
        self.context = checkpoint.config.max_position_embeddings - 1  # one is for the end token
        self.identity = ModelIdentity(
            name=source.name,
            family="modernbert",
            base_model=source.location,
            base_fingerprint=checkpoint.fingerprint,
            adapter_fingerprint=None,
            device=device_name(placement.device),
            precision=placement.precision,
            parameters=int(self.size.parameters),
        )

    @override
    def read_weights(self, report: Report) -> EncoderWeights:
        encoder = load_encoder(self._checkpoint, self.tokenizer, self.placement, report)
        encoder = encoder_backend(encoder)
        every_id = torch.arange(len(encoder.embedding), device=encoder.device)
        return EncoderWeights(encoder, None, encoder.output_layer(every_id))

    @override
    def new_loop(self, run: Run, cancel: Event, cache: PromptCache | None) -> Loop:
        denoiser = self.new_denoiser(run)
        return with_refining(ClassicLoop(denoiser, run), denoiser, run)

    def new_denoiser(self, run: Run) -> "GapDenoiser":
        """What predicts this run's masks."""
        return GapDenoiser(self, run)

    @override
    def pass_context(self) -> AbstractContextManager[None]:
        return self.weights.encoder.pass_context()


class WholeCanvasModel(ModernBert):
    """Masked diffusion over one canvas of a fixed length, in answer to a request."""

    def __init__(self, source: ModelSource, placement: Placement) -> None:
        super().__init__(source, placement)
        assert source.adapter
        self._adapter, base_context = source.adapter, self.context
        self.take_traits(SHIPPED["writing"])
        self.context = min(self.context, base_context)
        fingerprint = adapter_fingerprint(source.adapter)
        self.identity = replace(
            self.identity, family="masked-adapter", adapter_fingerprint=fingerprint, canvas="whole"
        )

    @override
    def read_weights(self, report: Report) -> EncoderWeights:
        adapter = read_masked_adapter(self._adapter, self._checkpoint, self.identity.base_model)
        encoder = encoder_backend(
            load_encoder(self._checkpoint, self.tokenizer, self.placement, report, adapter.lora)
        )
        token_ids = adapter.vocabulary.to(encoder.device)
        output_layer = encoder.output_layer(token_ids)
        return EncoderWeights(encoder, token_ids, output_layer, adapter.critic_only())

    @override
    def new_denoiser(self, run: Run) -> "WritingDenoiser":
        return WritingDenoiser(self, run)

    @override
    def encode_prompt(self, messages: Sequence[Message], raw: bool = False) -> list[int]:
        """It has no system prompt and no history, so it reads the last message alone."""
        self.refuse_if_huge(messages[-1].content)
        return encode_request(self.tokenizer, messages[-1].content)

    @override
    def messages_for_baseline(self, messages: Sequence[Message]) -> list[Message]:
        request = messages[-1].content.strip()
        if _COMMAND.match(request):
            return [Message("user", request)]
        opening = "Write" if _KIND.match(request) else "Tell a four-sentence story about"
        topic = re.sub(r"^(An?|The) ", lambda article: article[0].lower(), request.rstrip("."))
        return [Message("user", f"{opening} {topic}.")]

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
        self.refuse_if_huge(
            *(Message("user", getattr(settings, name) or "").content for name in GOALS)
        )
        pinned = goal_pins(settings, self.tokenizer.encode_plain)
        pieces = {id_: self.tokenizer.piece(id_) for id_ in pinned.values()}
        return replace(run, pinned=pinned, pieces=run.pieces | pieces)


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
        self._hidden = self._read(ids)[len(self._before) :]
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

    @override
    def forbid(self, logits: Tensor, masks: Sequence[int]) -> None:
        """A pinned word stays whole: "cat" must not become "caterpillar"."""
        run = self._run
        after_words = [
            row
            for row, position in enumerate(masks)
            if run.settings.has_goal
            and position - 1 in run.pinned
            and run.pieces[run.pinned[position - 1]][-1:].isalnum()
        ]
        for row in after_words:
            logits[row, self.columns_of(self._model.tokenizer.word_continuation_ids)] = -torch.inf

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


def _size(source: ModelSource) -> ModelSize:
    return encoder_size(stock_config(ENCODER_TYPE, source.config, source.location))


FAMILIES = (
    Family(
        "masked-adapter",
        lambda source: bool(source.adapter and read_description(source.adapter).kind == "masked"),
        _size,
        WholeCanvasModel,
        needs_adapter=True,
    ),
    Family("modernbert", _is_ours, _size, ModernBert),
)
