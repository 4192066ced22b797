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
from engine.models.families.family import Family, ModelSource
from engine.models.families.modernbert import OnModernBert, modernbert_size
from engine.models.hub import Report
from engine.models.trained.adapter_files import read_description
from engine.runtime.device import Placement
from engine.runtime.encoder import Encoder
from engine.uses.extract import BUILTIN_EXTRACT, EXTRACT
from engine.uses.extract.adapter import edition_of, read_extraction_adapter
from engine.uses.extract.cells import END, NEXT
from engine.uses.extract.fields import LONGEST_DOCUMENT, FieldState, blanks_of, parse_form
from engine.uses.extract.layout import FormLayout
from engine.uses.extract.loop import FormLoop
from engine.uses.extract.reading import DocumentReading
from engine.uses.extract.run import FormRun

_LONGEST_FORM = 1500  # tokens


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

    def __init__(self, source: ModelSource, placement: Placement) -> None:
        super().__init__(source, placement)
        assert source.adapter
        description = read_description(source.adapter)
        self._edition, self._window = edition_of(description), max(description.window, 64)
        # It reads a window at a time, so a document may be longer than ModernBERT's context.
        self.use = self.use.served_by(source.name, context=LONGEST_DOCUMENT)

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
        layout = self._lay_out(messages[-1].content, settings)
        return FormRun(
            messages=messages[-1:],
            settings=self.use.with_fixed_lengths(settings),
            model=self.identity,
            baseline=baseline,
            prompt_ids=layout.prompt_ids(layout.whole),
            pieces={NEXT: b"", END: b"", **dict(enumerate(layout.pieces))},
        )

    @override
    def new_loop(self, run: Run, cancel: Event, cache: PromptCache | None) -> Loop:
        assert isinstance(run, FormRun)
        weights, layout = self.weights, self._lay_out(run.messages[-1].content, run.settings)
        return FormLoop(
            DocumentReading(weights.encoder, weights.pointer, layout, self._window), layout, run
        )

    def _lay_out(self, document: str, settings: Settings) -> FormLayout:
        blanks = blanks_of(parse_form(settings.fields or ""))
        if self._edition == 1 and any(blank.is_list for blank in blanks):
            raise PlaygroundError(
                f"{self.identity.name} comes from an adapter that was never taught lists or rows. "
                f"Ask for single values, or train a new one from {BUILTIN_EXTRACT}."
            )
        # Counting stops early, so a huge text is refused at once.
        if not self.tokenizer.is_longer_than(document, 2 * self.context):
            layout = FormLayout(self.tokenizer, document, blanks, self._edition)
            if layout.document_tokens <= self.context:
                return _if_its_form_fits(layout)
        raise ContextError(
            f"The document has more than {self.context:,} tokens. Shorten it to about 10,000 "
            "words, or split it in parts."
        )


def _if_its_form_fits(layout: FormLayout) -> FormLayout:
    rows = layout.rows([FieldState()] * len(layout.blanks), layout.whole).ids
    if len(rows) > _LONGEST_FORM:
        raise ContextError(
            f"The fields' names, labels and descriptions take {len(rows):,} tokens, and "
            f"{_LONGEST_FORM:,} fit. Shorten them, or ask for fewer."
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
