"""Batched left-to-right decoding, with which a chat model writes training examples."""

import time
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from engine.decoding.predictor import PromptCache
from engine.models.causal_lm import CausalLm

# From logits [sequences, vocabulary], and what each sequence has written, to its next token.
Choose = Callable[[Tensor, Sequence[list[int]]], Tensor]

_SPARE_ROWS = 16  # so that a batch's cache never has to grow
_TOP_K = 50


def greedy(logits: Tensor, written: Sequence[list[int]]) -> Tensor:
    """Chooses the likeliest token."""
    return logits.argmax(-1)


def sampling(temperature: float, seed: int) -> Choose:
    """Samples among the likeliest tokens."""
    generator = torch.Generator().manual_seed(seed)

    def choose(logits: Tensor, written: Sequence[list[int]]) -> Tensor:
        likely = logits.topk(min(_TOP_K, logits.shape[-1]))
        probabilities = (likely.values.cpu() / temperature).softmax(-1)
        drawn = torch.multinomial(probabilities, 1, generator=generator)
        return likely.indices.gather(1, drawn.to(logits.device))[:, 0]

    return choose


@torch.no_grad()
def complete(
    base: CausalLm,
    prompts: Sequence[list[int]],
    max_tokens: int,
    deadline: float,
    on_step: Callable[[], None],
    choose: Choose = greedy,
) -> list[list[int]]:
    """Continues each prompt to an end token, `max_tokens` or the deadline, in one padded batch."""
    decoder, device = base.decoder, base.decoder.device
    longest = max(map(len, prompts))
    cache = decoder.new_cache(longest + max_tokens + _SPARE_ROWS, batch=len(prompts))
    known, last_rows = PromptCache(), []  # the start that the prompts share is prefilled once
    for sequence, prompt in enumerate(prompts):
        own = known.rewound(decoder, prompt)
        last_rows.append(decoder.read(prompt[own.length :], own)[-1])
        known.ids = list(prompt)
        cache.place(sequence, longest - len(prompt), own)
        on_step()
    cache.keep(longest)
    hidden = torch.stack(last_rows)

    outputs: list[list[int]] = [[] for _ in prompts]
    live = list(range(len(prompts)))  # the prompt that each of the cache's sequences belongs to
    for step in range(1, max_tokens + 1):
        chosen = choose(decoder.logits(hidden), [outputs[n] for n in live])
        for number, token in zip(live, chosen.tolist(), strict=True):
            outputs[number].append(token)
        on_step()
        for sequence in reversed(range(len(live))):
            if outputs[live[sequence]][-1] in base.tokenizer.end_ids:
                cache.drop(sequence)
                live[sequence] = live[-1]
                live.pop()
        if not live or step == max_tokens or (step >= 8 and time.monotonic() > deadline):
            break
        tokens = torch.tensor([outputs[n][-1:] for n in live], device=device)
        padding = torch.tensor([longest - len(prompts[n]) for n in live], device=device)
        visible = torch.arange(cache.length + 1, device=device) >= padding[:, None, None]
        positions = (cache.length - padding)[:, None]
        hidden = decoder.forward(decoder.embed(tokens), positions, visible, cache)[:, 0]
        cache.keep(1)
    return outputs
