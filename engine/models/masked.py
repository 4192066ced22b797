"""A masked diffusion model that is a Llama or Qwen stack under another attention mask."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from engine.errors import PlaygroundError
from engine.models.base import calibration_ids
from engine.models.catalogue import Size
from engine.models.hub import Report, read_object
from engine.models.model import UNCHECKED_SAMPLERS, Model
from engine.models.tokenizer import Tokenizer
from engine.models.weights import Checkpoint, build_decoder, stack_size, stock_config
from engine.runs import ModelIdentity
from engine.runtime.decoder import Decoder
from engine.runtime.device import Placement, device_name
from engine.runtime.fastest import fastest
from engine.settings import Settings


@dataclass(frozen=True, kw_only=True)
class Stack:
    """What sets one such family apart."""

    name: str
    stock_type: str
    defaults: Settings
    # "blocks": the prompt is left-padded to whole blocks. "shared blocks": its tail shares one.
    attention: Literal["full", "blocks", "shared blocks"]
    mask_token: str
    stop_tokens: tuple[str, ...]
    tokenizer_class: str = "Qwen2Tokenizer"
    context: int | None = None  # where the config overstates it
    logit_shift: int = 0  # 1: a row predicts the position after its own
    ranks_after_temperature: bool = False
    stock_fields: Callable[[dict[str, Any]], dict[str, Any]] = dict
    rename: Callable[[str], str] = str

    def config(self, fields: dict[str, Any], name: str) -> Any:
        try:
            return stock_config(self.stock_type, self.stock_fields(fields), name)
        except KeyError as error:
            raise PlaygroundError(
                f"The config.json of {name} lacks {error}, so it is no {self.name} model. Check "
                "--family."
            ) from error

    def size(self, fields: dict[str, Any], name: str) -> Size:
        return stack_size(self.config(fields, name))

    def open(self, name: str, folder: Path, placement: Placement) -> "MaskedModel":
        return MaskedModel(self, name, folder, placement)


class MaskedModel(Model):
    samplers = UNCHECKED_SAMPLERS

    def __init__(self, stack: Stack, name: str, folder: Path, placement: Placement) -> None:
        fields = read_object(folder / "config.json")
        config = stack.config(fields, name)
        super().__init__(stack_size(config), placement)
        self.stack, self.defaults = stack, stack.defaults
        self.sees_all = self.has_prefix_cache = stack.attention == "full"
        self.prompt_shares_a_block = stack.attention == "shared blocks"
        self.context = min(config.max_position_embeddings, stack.context or 2**31)
        self._checkpoint = Checkpoint(folder, config, stack.rename)
        self.tokenizer = Tokenizer(
            folder, stack.tokenizer_class, stack.stop_tokens, stack.mask_token
        )
        mask_id: Any = fields.get("mask_token_id") or self.tokenizer.mask_id
        if mask_id not in range(config.vocab_size):
            raise PlaygroundError(
                f"{name} has no mask token ({stack.mask_token}), so it is no {stack.name} model. "
                "Check --family."
            )
        self.mask_id: int = mask_id
        fingerprint, device = self._checkpoint.fingerprint(), device_name(placement.device)
        self.identity = ModelIdentity(
            name, stack.name, name, fingerprint, None, device, placement.precision
        )

    def read_weights(self, report: Report) -> Decoder:
        decoder = build_decoder(self._checkpoint, self.placement, report)
        if self.placement.uses_own_int8:
            ids = calibration_ids(self.tokenizer)
            half = len(ids) // 2
            ids[half::2] = [self.mask_id] * len(ids[half::2])
            decoder.logits(decoder.read_blocks(ids, decoder.new_cache(), None))
        return fastest(decoder, graphs=False)  # its passes are wider than the recorded ones

    def working(self) -> AbstractContextManager[None]:
        return self.weights.working()
