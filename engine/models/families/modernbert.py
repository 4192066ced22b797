"""What the models that are built on ModernBERT share. They run on our own encoder."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Protocol, TypeVar

from typing_extensions import override

from engine.core.errors import PlaygroundError
from engine.core.identity import ModelSize
from engine.core.runs import Run
from engine.decoding.scheduler import LARGEST_BATCH
from engine.models.configs import config_values
from engine.models.encoder_weights import (
    ENCODER_TYPE,
    encoder_checkpoint,
    encoder_size,
    load_tuned_encoder,
)
from engine.models.families.family import ModelSource
from engine.models.hub import Report
from engine.models.model import Model
from engine.models.tokenizer import Tokenizer
from engine.runtime.device import Placement
from engine.runtime.encoder import Encoder
from engine.runtime.lora import Lora
from engine.uses.use import Use

_SHARED_TOKENS = 512  # of all the prompts in a batch, whose keys and values are kept meanwhile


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
            source.serving(
                self.use, context=min(room, self.use.limits.context) if self._adapter else room
            ),
            encoder_size(checkpoint.config),
            placement,
            family=self.use.models[0].family,
            **source.fingerprints(checkpoint),
        )
        self.tokenizer = Tokenizer(folder)
        if self.tokenizer.mask_id is None or self.tokenizer.closing_id is None:
            raise PlaygroundError(f"{source.name} has no mask token or end token. Check --family.")
        self.mask_id, self.end_id = self.tokenizer.mask_id, self.tokenizer.closing_id

    def read_encoder(
        self, report: Report, merged: Lora | None = None, calibration: Sequence[int] = ()
    ) -> Encoder:
        """The network on its backend, with this adapter merged in.

        `calibration`: the ids of one text of the kind that it will read, for int8's scales.
        """
        base = self._checkpoint, self.tokenizer, self.placement
        return load_tuned_encoder(*base, report, merged, calibration, self._adapter)

    @override
    def batch_share(self, run: Run) -> float | None:
        """Short texts share passes. A long one fills a pass, as does best of N."""
        share = len(run.given_ids) / _SHARED_TOKENS
        return max(share, 1 / LARGEST_BATCH) if share < 1 and run.candidates == 1 else None

    @override
    def pass_context(self) -> AbstractContextManager[None]:
        return self.weights.encoder.pass_context()


def modernbert_size(source: ModelSource) -> ModelSize:
    """How many weights its config gives it."""
    return encoder_size(config_values(ENCODER_TYPE, source.config, source.location))
