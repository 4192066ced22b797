"""A Llama- or Qwen-style chat model on our decoder. With an adapter, it denoises too."""

from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

from engine.decoding.picker import Picker
from engine.models.adapter import adapter_fingerprint, read_description, read_lora, read_picker
from engine.models.base import BaseModel, base_from
from engine.models.hub import Report
from engine.models.model import Model
from engine.models.tokenizer import Tokenizer
from engine.models.weights import Checkpoint, context_of, stack_size
from engine.runs import ModelIdentity
from engine.runtime.device import Placement, device_name
from engine.runtime.fastest import fastest
from engine.runtime.lora import Lora
from engine.settings import SAMPLERS


class CausalModel(Model):
    writes_left_to_right = True

    def __init__(
        self, name: str, base_name: str, folder: Path, adapter: Path | None, placement: Placement
    ) -> None:
        self._checkpoint, self._adapter = Checkpoint(folder), adapter
        super().__init__(stack_size(self._checkpoint.config), placement)
        self.tokenizer = Tokenizer(folder)
        self.context = context_of(self._checkpoint.config)
        self.samplers = SAMPLERS if adapter else ()
        self.identity = ModelIdentity(
            name=name,
            family="adapter" if adapter else "causal",
            base_model=base_name,
            base_fingerprint=self._checkpoint.fingerprint(),
            adapter_fingerprint=adapter_fingerprint(adapter) if adapter else None,
            device=device_name(placement.device),
            precision=placement.precision,
        )

    def read_weights(self, report: Report) -> tuple[BaseModel, Lora | None, Picker | None]:
        base = base_from(
            self.identity.base_model, self._checkpoint, self.tokenizer, self.placement, report
        )
        lora = _placed_lora(self._adapter, base) if self._adapter else None
        picker = read_picker(self._adapter, len(base.decoder.embedding)) if self._adapter else None
        return replace(base, decoder=fastest(base.decoder, lora)), lora, picker

    def working(self) -> AbstractContextManager[None]:
        return self.base.decoder.working()

    @property
    def base(self) -> BaseModel:
        return self.weights[0]

    @property
    def lora(self) -> Lora | None:
        return self.weights[1]

    @property
    def picker(self) -> Picker | None:
        return self.weights[2]


def _placed_lora(adapter: Path, base: BaseModel) -> Lora:
    """Each tensor is on its layer's device."""
    decoder, placed = base.decoder, {}
    for name, tensor in read_lora(adapter, read_description(adapter), base).tensors.items():
        layer = int(name.split(".")[1]) if name.startswith("layers.") else None
        device = decoder.device if layer is None else decoder.layers[layer].mlp_norm.device
        placed[name] = tensor.to(device, decoder.dtype)
    return Lora(placed)
