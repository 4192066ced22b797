"""How surprised a left-to-right model is by an answer."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from engine.core.errors import explain_out_of_memory
from engine.core.runs import Run
from engine.models.prompting import PromptEncoder
from engine.uses import use_of


@dataclass(frozen=True)
class Judge:
    """A causal model, as a scorer of any model's answers."""

    base_model: str
    prompts: PromptEncoder
    # From ids and a row: the next token's logits after each id from that row on, in chunks.
    logits_after: Callable[[list[int], int], Iterator[Tensor]]

    @torch.inference_mode()
    def log_perplexity(self, run: Run) -> float | None:
        """The answer's mean negative log-likelihood. None if the judge finds no token in it."""
        prompt, answer = run.prompt_ids, run.output_ids
        if not run.has_passes or run.model.base_model != self.base_model:
            asked, _ = use_of(run.model).baseline.ask(run.messages, run.settings)
            prompt = self.prompts.encode(asked)
            answer = self.prompts.tokenizer.encode_plain(run.text)[
                : self.prompts.context - len(prompt)
            ]
        if not answer:
            return None
        total, scored = 0.0, 0
        with explain_out_of_memory("scoring an answer", "Shorten the prompts."):
            for logits in self.logits_after(prompt + answer[:-1], len(prompt) - 1):
                targets = answer[scored : scored + len(logits)]
                total -= logits.log_softmax(-1)[range(len(targets)), targets].sum().item()
                scored += len(targets)
        return total / len(answer)
