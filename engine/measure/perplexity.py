"""How surprised a left-to-right model is by an answer."""

from collections.abc import Iterator

import torch
from torch import Tensor

from engine.errors import explain_out_of_memory
from engine.generation import encode_prompt
from engine.models.causal import CausalModel
from engine.models.model import Model
from engine.runs import Run

_CHUNK = 256


@torch.inference_mode()
def log_perplexity(judge: Model, run: Run) -> float | None:
    """The answer's mean negative log-likelihood. None if the judge finds no token in it."""
    prompt, answer = run.prompt_ids, run.output_ids
    if run.is_remote or run.model.base_model != judge.identity.base_model:
        prompt = encode_prompt(judge, run.messages)
        answer = judge.tokenizer.encode_plain(run.text)[: judge.context - len(prompt)]
    if not answer:
        return None
    total, scored = 0.0, 0
    with explain_out_of_memory("scoring an answer", "Shorten the prompts."):
        for logits in _answer_logits(judge, prompt + answer[:-1], len(prompt) - 1):
            targets = answer[scored : scored + len(logits)]
            total -= logits.log_softmax(-1)[range(len(targets)), targets].sum().item()
            scored += len(targets)
    return total / len(answer)


def _answer_logits(judge: Model, ids: list[int], first_row: int) -> Iterator[Tensor]:
    if not isinstance(judge, CausalModel):
        network = judge.weights
        yield network(torch.tensor([ids], device=network.device)).logits[0, first_row:].float()
        return
    decoder = judge.base.decoder
    cache = decoder.new_cache()
    for start in range(0, len(ids), _CHUNK):
        hidden = decoder.read(ids[start : start + _CHUNK], cache)[max(first_row - start, 0) :]
        if len(hidden):
            yield decoder.logits(hidden)
