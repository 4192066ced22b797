"""Any other causal model, run by transformers, to stand as a baseline."""

import inspect
from collections.abc import Sequence

import torch
from torch import Tensor

from engine.models.stock import StockModel


class ForeignModel(StockModel):
    family = "transformers"
    loader = "AutoModelForCausalLM"
    spare_tensors = ("attn.bias", "masked_bias")  # masks that older releases saved
    writes_left_to_right = True


class ForeignContext:
    """What the baseline loop needs of a context, over transformers' own KV cache."""

    def __init__(self, model: ForeignModel, prompt_ids: Sequence[int]) -> None:
        self._network = model.weights
        self._prompt_ids = prompt_ids
        self._cache = None
        self._read = 0
        # Within the releases that we support, transformers renamed this.
        accepted = inspect.signature(self._network.forward).parameters
        self._cache_name = "cache" if "cache" in accepted else "past_key_values"

    def read_prompt_chunk(self, size: int) -> bool:
        """Reads it whole, since not every such model has a cache."""
        if len(self._prompt_ids) > 1:
            self._run(self._prompt_ids[:-1])
        return False

    def predict(self, settled: Sequence[int]) -> tuple[Tensor, list[Tensor]]:
        return self._run([*self._prompt_ids, *settled]), []

    def _run(self, ids: Sequence[int]) -> Tensor:
        rows = torch.tensor([ids[self._read :]], device=self._network.device)
        output = self._network(rows, use_cache=True, **{self._cache_name: self._cache})
        self._cache = getattr(output, self._cache_name, None)
        self._read = 0 if self._cache is None else len(ids)
        return output.logits[0, -1:].float()
