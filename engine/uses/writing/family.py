"""ModernBERT with the whole-canvas adapter, which writes short pieces."""

from collections.abc import Sequence
from dataclasses import replace
from threading import Event

import torch
from torch import Tensor
from typing_extensions import override

from engine.core.errors import ContextError
from engine.core.frames import Canvas
from engine.core.messages import Message
from engine.core.runs import Edits, Run
from engine.core.settings import GOALS, Settings
from engine.decoding.classic.loop import ClassicLoop
from engine.decoding.classic.reading_order import ReadingOrderLoop
from engine.decoding.predictor import PassRequest, PromptCache
from engine.decoding.scheduler import Loop
from engine.models.encoder_weights import (
    encode_request,
)
from engine.models.families.family import Family
from engine.models.families.modernbert import modernbert_size
from engine.models.hub import Report
from engine.models.prompting import PromptEncoder
from engine.models.tokenizer import Tokenizer
from engine.runtime.encoder import Encoder
from engine.uses.gaps.family import EncoderWeights, GapDenoiser, ModernBert
from engine.uses.writing import ADAPTER_KIND, WRITING
from engine.uses.writing.adapter import CRITIC, misfit_logits, read_masked_adapter
from engine.uses.writing.goals import goal_pins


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
        return EncoderWeights(encoder, token_ids, output_layer, adapter.lora.tensors[CRITIC])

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
        longest, length = self.use.limits.longest_answer, len(prefix_ids) + settings.max_tokens
        if length > longest:
            raise ContextError(
                f"{self.identity.name} writes at most {longest} tokens, not {length:,}. Lower the "
                "answer length (max tokens), or choose a chat model."
            )
        run = super().blank_run(
            messages, self.use.with_fixed_lengths(settings), baseline, prefix_ids, raw
        )
        self.prompts.refuse_if_huge(*(getattr(settings, name) or "" for name in GOALS))
        pinned = goal_pins(settings, self.tokenizer.encode_plain)
        pieces = {id_: self.tokenizer.piece(id_) for id_ in pinned.values()}
        # A pinned word stays whole: "cat" must not become "caterpillar".
        ends = [at + 1 for at in pinned if at + 1 not in pinned]
        return replace(run, pinned=pinned, pieces=run.pieces | pieces, edits=Edits(word_ends=ends))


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
    def ask(self, canvas: Canvas, masks: Sequence[int], block: range) -> PassRequest:
        self._settled = list(canvas.settled)
        return super().ask(canvas, masks, block)

    @override
    def misfits(self) -> dict[int, float]:
        assert self._weights.critic is not None
        verdicts = misfit_logits(self._weights.critic, self._hidden[self._settled])
        return dict(zip(self._settled, verdicts.sigmoid().tolist(), strict=True))

    def _logits(self, features: Tensor) -> Tensor:
        return torch.cat([super()._logits(features), self._asked_layer(features)], -1)


def _spellings(tokenizer: Tokenizer, run: Run) -> set[int]:
    """The tokens of each given word: as it stands, in lower case, and starting a sentence."""
    given = f"{run.messages[-1].content} {run.decode([*run.prefix_ids, *run.pinned.values()])}"
    words = {form for word in given.split() for form in (word, word.lower(), word.capitalize())}
    return set(tokenizer.encode_plain("".join(f" {word}\n{word}" for word in sorted(words))))


FAMILIES = (
    Family(
        "masked-adapter",
        lambda source: source.adapter_kind == ADAPTER_KIND,
        modernbert_size,
        WholeCanvasModel,
        needs_adapter=True,
    ),
)
