"""Batched left-to-right decoding, with which a chat model writes training examples."""

import time
from collections.abc import Callable, Sequence
from itertools import takewhile

import torch
from torch import Tensor

from engine.models.causal_lm import CausalLm
from engine.runtime.cache import Cache
from engine.runtime.decoder import Decoder

# From logits [sequences, vocabulary], and what each sequence has written, to its next token.
Choose = Callable[[Tensor, Sequence[list[int]]], Tensor]

_SPARE_ROWS = 16  # so that a batch's cache never has to grow
_PREFILL_ROWS = 256  # in a pass, from as many prompts as that takes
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
    hidden = _prefill(decoder, prompts, cache, on_step)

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


def _prefill(
    decoder: Decoder, prompts: Sequence[list[int]], batch: Cache, on_step: Callable[[], None]
) -> Tensor:
    """Fills a batch's cache, so that the prompts end together. Returns each one's last row.

    The start that they share is read once. Their own parts are read side by side in one sequence,
    where each row sees that start and the earlier rows of its own part.
    """
    longest, single = max(map(len, prompts)), decoder.new_cache()
    columns = zip(*(prompt[:-1] for prompt in prompts), strict=False)
    shared = len(list(takewhile(lambda ids: len(set(ids)) == 1, columns)))
    if shared:
        decoder.read(prompts[0][:shared], single)
    waiting, last_rows = list(enumerate(prompts)), []
    while waiting:
        parts: dict[int, slice] = {}  # each sequence's rows in `single`
        ids: list[int] = []
        positions: list[int] = []
        while waiting and len(ids) < _PREFILL_ROWS:
            sequence, prompt = waiting.pop(0)
            parts[sequence] = slice(shared + len(ids), len(ids) + len(prompt))
            ids += prompt[shared:]
            positions += range(shared, len(prompt))
        causal = [torch.ones(2 * [rows.stop - rows.start]).tril() for rows in parts.values()]
        visible = torch.cat([torch.ones(len(ids), shared), torch.block_diag(*causal)], 1) > 0
        tokens, places = torch.tensor([ids, positions], device=decoder.device)[:, None]
        hidden = decoder.forward(
            decoder.embed(tokens), places, visible[None].to(decoder.device), single
        )[0]
        for sequence, rows in parts.items():
            start = longest - len(prompts[sequence])
            batch.place(sequence, start, single, slice(0, shared))
            batch.place(sequence, start + shared, single, rows)
            last_rows.append(hidden[rows.stop - shared - 1])
        on_step()
    batch.keep(longest)
    return torch.stack(last_rows)
