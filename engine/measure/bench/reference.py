"""transformers' own `generate`, in a process of its own so that its memory and threads are too.

It reads a JSON request a line, and answers each with a line.
"""

import json
import sys
import time
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM

from engine.models.configs import stock_config
from engine.models.hub import read_object
from engine.runtime.device import memory_in_use


class _Clock:
    """A streamer. Its first call brings the prompt."""

    def __init__(self) -> None:
        self.times: list[float] = []

    def put(self, ids: Any) -> None:
        self.times.append(time.perf_counter())

    def end(self) -> None:
        """The last token has been timed already."""


def main(folder: str, device: str, precision: str) -> None:
    """Answers each request on stdin with transformers' `generate`, and prints its timing."""
    loader: Any = AutoModelForCausalLM
    fields, dtype = read_object(Path(folder) / "config.json"), getattr(torch, precision)
    config = stock_config(fields["model_type"], fields, folder)
    network = loader.from_pretrained(folder, config=config, dtype=dtype, use_kernels=False)
    network.to(device)
    for line in sys.stdin:
        request, clock, started = json.loads(line), _Clock(), time.perf_counter()
        ids = torch.tensor([request["prompt_ids"]], device=device)
        network.generate(
            ids,
            attention_mask=torch.ones_like(ids),
            max_new_tokens=request["max_tokens"],
            do_sample=False,
            streamer=clock,
        )
        times = [moment - started for moment in clock.times[1:]]
        memory = memory_in_use(torch.device(device))
        print(json.dumps([len(times), len(times), times[-1], times[0], memory]), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
