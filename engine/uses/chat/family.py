"""A Llama- or Qwen-style chat model on our decoder. With an adapter, it drafts by diffusion."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from threading import Event

from torch import Tensor
from typing_extensions import override

from engine.core.frames import Canvas, Token
from engine.core.identity import ModelSize
from engine.core.runs import Run
from engine.core.settings import WIDE_LOOKAHEAD, Settings
from engine.decoding.baseline import BaselineLoop
from engine.decoding.classic.loop import ClassicLoop
from engine.decoding.denoiser import Denoiser, Vocabulary
from engine.decoding.predictor import PassRequest, Predictor, PromptCache, RowRequest
from engine.decoding.scheduler import LARGEST_BATCH, Loop
from engine.decoding.word_guard import WordGuard
from engine.models.catalogue import PINNED_REVISIONS
from engine.models.causal_lm import CausalLm, build_causal_lm
from engine.models.configs import causal_config
from engine.models.families.family import Family, ModelSource
from engine.models.hub import Report
from engine.models.judge import Judge
from engine.models.model import Model, Probe, not_diffusion
from engine.models.tokenizer import Tokenizer
from engine.models.trained.adapter_files import read_description
from engine.models.weights import Checkpoint, context_of, is_supported, stack_size
from engine.runtime.backends import backend_of
from engine.runtime.decoder import Window
from engine.runtime.device import Placement
from engine.runtime.lora import Lora
from engine.uses.chat import CHAT
from engine.uses.chat.adapter import read_lora, read_picker
from engine.uses.chat.public import diffusion_gemma, dream, llada, other_causal, qwen3
from engine.uses.chat.verified.lookup_loop import LookupLoop
from engine.uses.chat.verified.loop import VerifiedLoop
from engine.uses.chat.verified.picker import Picker

_SCORING_CHUNK = 256  # tokens


@dataclass(frozen=True)
class CausalWeights:
    """A causal model in memory."""

    base: CausalLm
    lora: Lora | None
    picker: Picker | None


class CausalModel(Model[CausalWeights]):
    """A chat model on our decoder. Without an adapter it can only be a baseline."""

    writes_left_to_right = True
    has_lookups = True

    def __init__(self, source: ModelSource, placement: Placement) -> None:
        folder, adapter = source.download(), source.adapter
        self._checkpoint, self._adapter = Checkpoint(folder), adapter
        config, self.needs_warm_up = self._checkpoint.config, bool(adapter)
        use = source.serving(CHAT, context=context_of(config))
        super().__init__(
            use if adapter else use.served_by(source.name, samplers=()),
            stack_size(config),
            placement,
            family="adapter" if adapter else "causal",
            **source.fingerprints(self._checkpoint),
        )
        # Finding a tokenizer's class is slow, and those of our own bases are known.
        kind = "GPT2Tokenizer" if source.location in PINNED_REVISIONS else "AutoTokenizer"
        self.tokenizer = Tokenizer(folder, kind)

    @override
    def read_weights(self, report: Report) -> CausalWeights:
        # The picker comes first, so that the scratch space of its index adds nothing to the peak.
        vocabulary = self._checkpoint.config.vocab_size
        picker = read_picker(self._adapter, vocabulary) if self._adapter else None
        source = self.identity.base_model, self._checkpoint, self.tokenizer
        base = build_causal_lm(*source, self.placement, report, packed=True)
        lora = _placed_lora(self._adapter, base) if self._adapter else None
        decoder = backend_of(self.device).decoder(base.decoder, "answers", lora)
        self.identity = replace(self.identity, rounds_alike=decoder.rounds_alike)
        return CausalWeights(replace(base, decoder=decoder), lora, picker)

    @override
    def new_loop(self, run: Run, cancel: Event, cache: PromptCache | None) -> Loop:
        predictor, settings = self.new_predictor(run.given_ids, cache), run.settings
        if run.with_lookups:
            ngrams = self.picker.ngrams if self.picker else None
            return LookupLoop(predictor, ngrams, self.tokenizer.end_ids, settings)
        if run.baseline:
            return BaselineLoop(predictor, settings)
        if not settings.verifies:
            return ClassicLoop(WindowDenoiser(predictor, self.tokenizer, run), run)
        if settings.steps_per_block < settings.block_length:
            run.settings = self.with_machine_settings(settings)
        guard = WordGuard(self.tokenizer, run, range(self._checkpoint.config.vocab_size))
        return VerifiedLoop(predictor, self.picker, self.tokenizer.end_ids, run, guard)

    @override
    def with_machine_settings(self, settings: Settings) -> Settings:
        return replace(settings, cheap_rows=settings.cheap_rows or self.base.decoder.cheap_rows)

    def new_predictor(self, given_ids: Sequence[int], cache: PromptCache | None) -> Predictor:
        """Makes the predictor from which a loop of this model gets its logits."""
        return Predictor(self.base.decoder, self.lora, given_ids, cache)

    @override
    def pass_context(self) -> AbstractContextManager[None]:
        return self.base.decoder.pass_context()

    @property
    @override
    def judge(self) -> Judge:
        logits_after = partial(self._logits_after, PromptCache())
        return Judge(self.identity.base_model, self.prompts, logits_after)

    @override
    def probe(self, run: Run) -> Probe:
        """The base model has no mask, so a masked position is left out of what it reads."""
        predictor = Predictor(self.base.decoder, None, run.given_ids, None)
        while predictor.prefill(_SCORING_CHUNK):
            pass

        def probability(canvas: Canvas, token: Token) -> float:
            before = (canvas.settled[at].id for at in sorted(canvas.settled) if at < token.position)
            (logits,) = predictor.predict(run.model_ids(before))
            return float(logits.float().softmax(-1)[token.id])

        return probability

    def _logits_after(self, known: PromptCache, ids: list[int], first_row: int) -> Iterator[Tensor]:
        """Yields the logits from `first_row` on. The cache spares reading one prompt twice."""
        decoder = self.base.decoder
        cache = known.rewound(decoder, ids[: first_row + 1])
        for start in range(cache.length, len(ids), _SCORING_CHUNK):
            chunk = ids[start : start + _SCORING_CHUNK]
            hidden = decoder.read(chunk, cache)
            known.ids += chunk
            if len(wanted := hidden[max(first_row - start, 0) :]):
                yield decoder.logits(wanted)

    @override
    def batch_share(self, run: Run) -> float | None:
        """The run's share of the context, counting only what it has written so far."""
        if not (self.is_loaded and self.base.decoder.shares_passes):
            return None
        tokens = len(run.given_ids) + sum(len(frame.settled) for frame in run.frames)
        return max(tokens / self.context, 1 / LARGEST_BATCH)

    @property
    def base(self) -> CausalLm:
        """The untouched chat model."""
        return self.weights.base

    @property
    def lora(self) -> Lora | None:
        """The adapter's low-rank updates."""
        return self.weights.lora

    @property
    def picker(self) -> Picker | None:
        """The adapter's picker, if it was trained for long enough to have one."""
        return self.weights.picker


class WindowDenoiser(Denoiser):
    """An adapter: the base reads up to the first mask, and one window holds the rest."""

    def __init__(self, predictor: Predictor, vocabulary: Vocabulary, run: Run) -> None:
        super().__init__(vocabulary, run)
        self._predictor = predictor

    @override
    def prefill(self, size: int) -> bool:
        return self._predictor.prefill(size)

    @override
    def ask(self, canvas: Canvas, masks: Sequence[int], block: range) -> PassRequest:
        first = masks[0]
        pins_in_sight = (p + 1 for p in self._run.pinned if p < first + WIDE_LOOKAHEAD)
        ids = self._ids(canvas, max([block.stop, *pins_in_sight]), -1)
        window = Window(first, [None if id_ < 0 else id_ for id_ in ids[first:]])
        return RowRequest(self._predictor, ids[:first], (), [window] if masks[1:] else [])

    @override
    def logits_in(self, answer: Tensor, masks: Sequence[int]) -> Tensor:
        return answer[[position - masks[0] for position in masks]]


def _placed_lora(adapter: Path, base: CausalLm) -> Lora:
    """Reads the adapter, and puts each tensor on its layer's device."""
    decoder, placed = base.decoder, {}
    for name, tensor in read_lora(adapter, read_description(adapter), base).tensors.items():
        layer = int(name.split(".")[1]) if name.startswith("layers.") else None
        device = decoder.device if layer is None else decoder.layers[layer].mlp_norm.device
        placed[name] = tensor.to(device, decoder.dtype)
    return Lora(placed)


def _size(source: ModelSource) -> ModelSize:
    return stack_size(causal_config(source.config, source.location))


FAMILIES = (
    Family(
        "adapter",
        lambda source: source.adapter_kind == "drafter",
        _size,
        CausalModel,
        needs_adapter=True,
        can_be_baseline=True,
    ),
    Family(
        "causal",
        lambda source: is_supported(source.config),
        _size,
        CausalModel,
        can_be_baseline=True,
        refusal=lambda source: not_diffusion(source.name),
    ),
    *(family for module in (qwen3, dream, llada, diffusion_gemma) for family in module.FAMILIES),
    *other_causal.FAMILIES,  # last, so that our own runtime takes what it can
)
