"""Any other causal model, run by transformers, to stand as a baseline."""

import inspect
from collections.abc import Iterator, Sequence
from threading import Event
from typing import Any

import torch
from torch import Tensor
from typing_extensions import override

from engine.core.errors import PlaygroundError
from engine.core.runs import Run
from engine.decoding.baseline import BaselineLoop
from engine.decoding.predictor import PromptCache
from engine.decoding.scheduler import Loop
from engine.models.configs import MODEL_TYPES
from engine.models.families.family import ModelSource
from engine.models.families.transformers_model import TransformersModel
from engine.models.judge import Judge
from engine.uses.chat import CHAT


class OtherCausalModel(TransformersModel):
    """A causal model that transformers runs. It writes left to right only."""

    family = "transformers"
    use = CHAT
    loader = "AutoModelForCausalLM"
    spare_tensors = ("attn.bias", "masked_bias")  # masks that older releases saved
    writes_left_to_right = True

    @override
    def new_loop(self, run: Run, cancel: Event, cache: PromptCache | None) -> Loop:
        return BaselineLoop(TransformersPredictor(self.weights, run.given_ids), run.settings)

    @property
    @override
    def judge(self) -> Judge:
        return Judge(self.identity.base_model, self.prompts, self._logits_after)

    def _logits_after(self, ids: list[int], first_row: int) -> Iterator[Tensor]:
        network = self.weights
        yield network(torch.tensor([ids], device=network.device)).logits[0, first_row:].float()


class TransformersPredictor:
    """Next-token logits for the baseline loop, over transformers' own KV cache."""

    def __init__(self, network: Any, prompt_ids: Sequence[int]) -> None:
        self._network = network
        self._prompt_ids = prompt_ids
        self._cache = None
        self._read = 0
        # Within the releases that we support, transformers renamed this.
        accepted = inspect.signature(self._network.forward).parameters
        self._cache_name = "cache" if "cache" in accepted else "past_key_values"

    def prefill(self, size: int) -> bool:
        """Prefills the whole prompt at once, since not every such model has a KV cache."""
        if len(self._prompt_ids) > 1:
            self._run(self._prompt_ids[:-1])
        return False

    def predict(self, settled: Sequence[int], *_: object) -> Tensor:
        """The logits of the token that follows `settled`."""
        return self._run([*self._prompt_ids, *settled])

    def _run(self, ids: Sequence[int]) -> Tensor:
        rows = torch.tensor([ids[self._read :]], device=self._network.device)
        output = self._network(rows, use_cache=True, **{self._cache_name: self._cache})
        self._cache = getattr(output, self._cache_name, None)
        self._read = 0 if self._cache is None else len(ids)
        return output.logits[0, -1:].float()


def _refusal(source: ModelSource) -> PlaygroundError:
    return PlaygroundError(
        f"{source.name} is a {source.model_type} model, which writes left to right only. It can be "
        f"a baseline; `convert --input MODEL --output DIR` takes {', '.join(MODEL_TYPES)}."
    )


def _is_causal(source: ModelSource) -> bool:
    from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES

    return source.model_type in MODEL_FOR_CAUSAL_LM_MAPPING_NAMES


FAMILIES = (
    OtherCausalModel.as_family(
        _is_causal,
        can_be_baseline=True,
        refusal=_refusal,
    ),
)
