"""ModernBERT with the proofreading adapter: it edits a text where it stands."""

from collections.abc import Sequence
from threading import Event

import torch
from typing_extensions import override

from engine.core.errors import PlaygroundError
from engine.core.files import ASSETS
from engine.core.messages import Message
from engine.core.runs import Edits, Run
from engine.core.settings import Settings
from engine.decoding.predictor import PromptCache
from engine.decoding.scheduler import Loop
from engine.models.families.family import Family
from engine.models.families.modernbert import OnModernBert, modernbert_size
from engine.models.hub import Report
from engine.uses.proofread import PROOFREAD
from engine.uses.proofread.adapter import KIND, read_adapter
from engine.uses.proofread.mending.loop import ProofreadLoop
from engine.uses.proofread.mending.mender import Weights
from engine.uses.proofread.mending.scorer import WindowMaker
from engine.uses.proofread.request import pins_of, refuse_if_long, with_mistakes
from engine.uses.proofread.run import ProofreadRun
from engine.uses.proofread.text.language import grammar_of, language_of
from engine.uses.proofread.text.lexicon import LEXICON_FILE, Lexicon
from engine.uses.proofread.text.units import PROSE, split_units


class Proofreader(OnModernBert[Weights]):
    """It reads the last message as the text, and has no system prompt and no history."""

    use = PROOFREAD
    fills_gaps = False
    writes_left_to_right = True
    needs_warm_up = True  # the first text makes the lexicon build its indices

    @override
    def read_weights(self, report: Report) -> Weights:
        assert self._adapter
        lora = read_adapter(self._adapter, self._checkpoint, self.identity.base_model)
        head = {
            name: tensor.to(self.device, torch.float32)
            for name, tensor in lora.tensors.items()
            if name.startswith("head.")
        }
        sample = (ASSETS / "uses" / "proofread" / "calibration.txt").read_text("utf-8")
        ids = [*self.tokenizer.encode_document(sample), self.mask_id, self.end_id]
        encoder = self.read_encoder(report, lora, calibration=ids)
        lexicon = Lexicon.read(self._adapter / LEXICON_FILE)
        return Weights(encoder, head, lexicon, WindowMaker(self.tokenizer))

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
        refuse_if_long(given := messages[-1].content)
        text, language = with_mistakes(given, settings), language_of(given)
        units = split_units(text, language)
        for pin in sorted({*pins_of(settings)} - {unit.word for unit in units}):
            if pin not in text:
                raise PlaygroundError(
                    f"The pinned word {pin[:60]!r} is not in the text. Pin it as it is written "
                    "there, with the same capitals."
                )
        ids = {"": 0}
        return ProofreadRun(
            messages=[Message("user", text)],
            settings=self.use.with_fixed_lengths(settings),
            model=self.identity,
            baseline=baseline,
            prompt_ids=[ids.setdefault(unit.text, len(ids)) for unit in units],
            pieces={id_: piece.encode() for piece, id_ in ids.items()},
            edits=Edits(language="" if language == PROSE else grammar_of(given, language)),
            text_tokens=len(self.tokenizer.encode(text)),
            clean=given if settings.noise else None,
        )

    @override
    def new_loop(self, run: Run, cancel: Event, cache: PromptCache | None) -> Loop:
        assert isinstance(run, ProofreadRun)
        return ProofreadLoop(self.weights, run)


FAMILIES = (
    Family(
        "proofreading-adapter",
        lambda source: source.adapter_kind == KIND,
        modernbert_size,
        Proofreader,
        needs_adapter=True,
        can_be_baseline=True,
    ),
)
