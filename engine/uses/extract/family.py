"""ModernBERT with the extraction adapter: it fills a form by pointing into a document."""

from collections.abc import Sequence
from dataclasses import dataclass
from threading import Event

import torch
from torch import Tensor
from typing_extensions import override

from engine.core.errors import ContextError, PlaygroundError
from engine.core.messages import Message
from engine.core.runs import Run
from engine.core.settings import Settings
from engine.decoding.predictor import PromptCache
from engine.decoding.scheduler import Loop
from engine.models.families.family import Family
from engine.models.families.modernbert import OnModernBert, modernbert_size
from engine.models.hub import Report
from engine.runtime.encoder import Encoder
from engine.uses.extract import END, EXTRACT, FormRun
from engine.uses.extract.adapter import read_extraction_adapter
from engine.uses.extract.fields import FieldState, parse_form
from engine.uses.extract.layout import FormLayout
from engine.uses.extract.loop import FormLoop
from engine.uses.extract.pointer import Pointer


@dataclass(frozen=True)
class ExtractorWeights:
    """The encoder, with the adapter's updates merged in, and the pointer's own tensors."""

    encoder: Encoder
    pointer: dict[str, Tensor]


class Extractor(OnModernBert[ExtractorWeights]):
    """It reads the last message as the document, and has no system prompt and no history."""

    use = EXTRACT
    fills_gaps = False
    writes_left_to_right = True

    @override
    def read_weights(self, report: Report) -> ExtractorWeights:
        assert self._adapter
        lora = read_extraction_adapter(self._adapter, self._checkpoint, self.identity.base_model)
        pointer = {
            name: tensor.to(self.device, torch.float32)
            for name, tensor in lora.tensors.items()
            if name.startswith("pointer.")
        }
        return ExtractorWeights(self.read_encoder(report, lora), pointer)

    @override
    def blank_run(
        self,
        messages: list[Message],
        settings: Settings,
        baseline: bool,
        prefix_ids: Sequence[int],
        raw: bool,
    ) -> Run:
        self.check(settings, baseline)
        if prefix_ids:
            raise PlaygroundError(f"{self.identity.name} cannot continue a text. Start it again.")
        layout = self._lay_out(messages[-1].content, settings)
        return FormRun(
            messages=messages[-1:],
            settings=self.traits.with_fixed_lengths(settings),
            model=self.identity,
            baseline=baseline,
            prompt_ids=layout.prompt_ids,
            pieces={END: b"", **dict(enumerate(layout.pieces))},
        )

    @override
    def new_loop(self, run: Run, cancel: Event, cache: PromptCache | None) -> Loop:
        assert isinstance(run, FormRun)
        encoder, layout = (
            self.weights.encoder,
            self._lay_out(run.messages[-1].content, run.settings),
        )
        pointer = Pointer(self.weights.pointer, encoder, layout)
        return FormLoop(encoder.reader(layout.prompt_ids), pointer, layout, run)

    def _lay_out(self, document: str, settings: Settings) -> FormLayout:
        form = parse_form(settings.fields or "")
        # Counting stops early, so a huge text is refused at once.
        if not self.tokenizer.is_longer_than(document, self.context):
            layout = FormLayout(self.tokenizer, document, form)
            if layout.document_tokens <= self.context:
                return self._if_it_fits(layout)
        raise ContextError(
            f"The document has more than {self.context:,} tokens, which is about 1,000 words. "
            "Shorten it, or split it in parts."
        )

    def _if_it_fits(self, layout: FormLayout) -> FormLayout:
        rows = layout.rows([FieldState()] * len(layout.fields)).ids
        if len(rows) > self.context:
            raise ContextError(
                f"The fields' names and labels take {len(rows):,} tokens, and {self.context:,} "
                "fit. Shorten them, or ask for fewer."
            )
        return layout


FAMILIES = (
    Family(
        "extraction-adapter",
        lambda source: source.adapter_kind == "extraction",
        modernbert_size,
        Extractor,
        needs_adapter=True,
        can_be_baseline=True,
    ),
)
