"""A model by name: `builtin`, an adapter folder, or a plain chat model for the baseline."""

from dataclasses import dataclass

import torch

from engine.errors import PlaygroundError
from engine.models.adapter import (
    BUILTIN,
    adapter_fingerprint,
    adapter_folder,
    read_description,
    read_lora,
)
from engine.models.base import BaseModel, load_base
from engine.models.foreign import ForeignModel
from engine.models.tokenizer import Tokenizer
from engine.runs import ModelIdentity
from engine.runtime.device import choose_placement, device_name
from engine.runtime.lora import Lora


@dataclass(frozen=True)
class Model:
    identity: ModelIdentity
    base: BaseModel
    lora: Lora | None

    @property
    def context(self) -> int:
        return self.base.decoder.shape.context

    @property
    def tokenizer(self) -> Tokenizer:
        return self.base.tokenizer

    @property
    def device(self) -> torch.device:
        return self.base.decoder.device

    def require_diffusion(self) -> None:
        if self.lora is None:
            name = self.identity.name
            raise PlaygroundError(
                f"{name} writes left to right only. Run `convert --input {name} --output DIR`, "
                "then use --model DIR."
            )


Writer = Model | ForeignModel  # whatever can write left to right


def load_model(name: str = BUILTIN, *, device: str = "auto", precision: str = "auto") -> Model:
    placement = choose_placement(device, precision)
    if folder := adapter_folder(name):
        description = read_description(folder)
        base = load_base(description.base_model, placement)
        lora = read_lora(folder, description, base).to(placement.device, placement.dtype)
    else:
        base, lora = load_base(name, placement), None
    identity = ModelIdentity(
        name=name,
        family="adapter" if folder else "causal",
        base_model=base.name,
        base_fingerprint=base.fingerprint,
        adapter_fingerprint=adapter_fingerprint(folder) if folder else None,
        device=device_name(placement.device),
        precision=placement.precision,
    )
    return Model(identity, base, lora)
