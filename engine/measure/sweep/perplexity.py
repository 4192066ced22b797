"""How surprised a left-to-right model is by an answer."""

from collections.abc import Sequence

import torch

from engine.core.errors import explain_out_of_memory
from engine.core.messages import Message
from engine.core.runs import Run
from engine.models.model import Model


@torch.inference_mode()
def log_perplexity(judge: Model, run: Run, asked: Sequence[Message] = ()) -> float | None:
    """The answer's mean negative log-likelihood. None if the judge finds no token in it.

    `asked` is the request as the judge should read it, where that differs from the run's own.
    """
    prompt, answer = run.prompt_ids, run.output_ids
    if run.is_remote or run.model.base_model != judge.identity.base_model:
        prompt = judge.encode_prompt(asked or run.messages)
        answer = judge.tokenizer.encode_plain(run.text)[: judge.context - len(prompt)]
    if not answer:
        return None
    total, scored = 0.0, 0
    with explain_out_of_memory("scoring an answer", "Shorten the prompts."):
        for logits in judge.answer_logits(prompt + answer[:-1], len(prompt) - 1):
            targets = answer[scored : scored + len(logits)]
            total -= logits.log_softmax(-1)[range(len(targets)), targets].sum().item()
            scored += len(targets)
    return total / len(answer)
