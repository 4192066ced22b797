"""Any other causal model, run by transformers, to stand as a baseline."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
import transformers
from torch import Tensor

from engine.errors import PlaygroundError, explain_out_of_memory, first_line
from engine.models.hub import model_folder
from engine.models.tokenizer import Tokenizer
from engine.runs import ModelIdentity
from engine.runtime.device import Placement, device_name


@dataclass(frozen=True)
class ForeignModel:
    identity: ModelIdentity
    tokenizer: Tokenizer
    network: Any
    context: int
    device: torch.device


class ForeignContext:
    """What the baseline loop needs of a context, over transformers' own KV cache."""

    def __init__(self, model: ForeignModel, prompt_ids: Sequence[int]) -> None:
        self.end_ids = model.tokenizer.end_ids
        self._model = model
        self._prompt_ids = prompt_ids
        self._cache = None
        self._read = 0
        # Within the releases that we support, transformers renamed this.
        accepted = inspect.signature(model.network.forward).parameters
        self._cache_name = "cache" if "cache" in accepted else "past_key_values"

    def read_prompt_chunk(self) -> bool:
        if len(self._prompt_ids) > 1:
            self._run(self._prompt_ids[:-1])
        return False

    def predict(self, settled: Sequence[int]) -> tuple[Tensor, list[Tensor]]:
        return self._run([*self._prompt_ids, *settled]), []

    def _run(self, ids: Sequence[int]) -> Tensor:
        rows = torch.tensor([ids[self._read :]], device=self._model.device)
        output = self._model.network(rows, use_cache=True, **{self._cache_name: self._cache})
        self._cache = getattr(output, self._cache_name, None)
        self._read = 0 if self._cache is None else len(ids)
        return output.logits[0, -1:].float()


def load_foreign(name: str, placement: Placement) -> ForeignModel:
    folder = model_folder(name)
    not_causal = f"{name} is not a causal language model that transformers knows"
    try:
        config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
        if type(config) in transformers.MODEL_FOR_MASKED_LM_MAPPING:
            raise PlaygroundError(f"{not_causal}. Choose one that writes left to right.")
        with explain_out_of_memory(f"loading {name}", "Choose a smaller baseline."):
            loader: Any = transformers.AutoModelForCausalLM
            network, report = loader.from_pretrained(
                folder,
                dtype=placement.dtype,
                trust_remote_code=False,
                use_safetensors=True,
                output_loading_info=True,
            )
            network.to(placement.device)
    except (OSError, ValueError) as error:
        raise PlaygroundError(
            f"{not_causal} ({first_line(error)[:120]}). Choose another."
        ) from error
    if report["missing_keys"]:
        raise PlaygroundError(
            f"{name} lacks the tensor {min(report['missing_keys'])}. Download it again."
        )
    precision = str(placement.dtype).removeprefix("torch.")
    identity = ModelIdentity(
        name, "transformers", name, "", None, device_name(placement.device), precision
    )
    context = getattr(config.get_text_config(), "max_position_embeddings", None) or 2048
    return ForeignModel(identity, Tokenizer(folder), network, context, placement.device)
