"""What a pass costs, on random weights of the built-in model's shape. It needs no download."""

import time
from collections.abc import Sequence
from statistics import median
from typing import Any

import torch
from torch import Tensor
from typing_extensions import override

from engine.measure.bench.table import bytes_a_pass, quartiles
from engine.models.configs import causal_config
from engine.models.trained.adapter_files import read_description
from engine.models.weights import Checkpoint, build_decoder, stack_size
from engine.runtime.backends import backend_of
from engine.runtime.decoder import Decoder, Window
from engine.runtime.device import Placement
from engine.runtime.lora import Lora
from engine.runtime.windows import run_windows
from engine.uses.chat import BUILTIN_BASE
from engine.uses.chat.adapter import BUILTIN_ADAPTER, lora_shapes

BUILTIN_SHAPE = {
    "model_type": "llama",
    "vocab_size": 49152,
    "hidden_size": 960,
    "intermediate_size": 2560,
    "num_hidden_layers": 32,
    "num_attention_heads": 15,
    "num_key_value_heads": 5,
    "tie_word_embeddings": True,
}
CACHED_TOKENS = 256
_ROWS = (1, 4, 8, 16, 32, 64)
_REPEATS = 15


class _RandomCheckpoint(Checkpoint):
    def __init__(self, config: Any) -> None:
        self.config, self.files = config, {}
        self._generator = torch.Generator().manual_seed(0)

    @override
    def tensor(self, name: str, *shape: int) -> Tensor:
        if name.endswith("norm.weight"):
            return torch.ones(shape)
        return torch.randn(shape, generator=self._generator) * 0.02


@torch.no_grad()
def time_passes(placement: Placement, bandwidth: float) -> list[dict[str, Any]]:
    """A row for each width of pass. The widths take turns."""
    checkpoint = _RandomCheckpoint(causal_config(BUILTIN_SHAPE, BUILTIN_BASE))
    decoder = build_decoder(checkpoint, placement, lambda *_: None)
    text = [n % checkpoint.config.vocab_size for n in range(CACHED_TOKENS)]
    cache = decoder.new_cache()
    decoder.logits(decoder.read(text, cache))  # also calibrates int8
    lora = _random_lora(checkpoint, decoder)
    decoder = backend_of(decoder.device).decoder(decoder, "answers", lora)

    def seconds(rows: int) -> float:
        """Half the rows are text, and the rest a window. It ends when the host has the tokens."""
        windows = [Window(CACHED_TOKENS, [None] * (rows // 2))] if rows > 1 else []
        started = time.perf_counter()
        hidden = run_windows(decoder, lora, cache, text[: rows - rows // 2], windows)
        decoder.logits(hidden).argmax(-1).tolist()
        return time.perf_counter() - started

    with decoder.pass_context():
        _warm_up, *rounds = ([seconds(rows) for rows in _ROWS] for _ in range(1 + _REPEATS))
    fastest_pass = bytes_a_pass(stack_size(checkpoint.config), placement) / bandwidth
    return [
        _summary(rows, times, fastest_pass) | {"path": decoder.path}
        for rows, times in zip(_ROWS, zip(*rounds, strict=True), strict=True)
    ]


def _random_lora(checkpoint: Checkpoint, decoder: Decoder) -> Lora:
    shapes = lora_shapes(decoder, read_description(BUILTIN_ADAPTER).rank)
    lora = Lora({name: checkpoint.tensor(name, *shape) for name, shape in shapes.items()})
    return lora.to(decoder.device, decoder.dtype)


def _summary(rows: int, times: Sequence[float], fastest_pass: float) -> dict[str, Any]:
    return {
        "rows": rows,
        "pass_seconds": median(times),
        "pass_seconds_quartiles": quartiles(list(times)),
        "bandwidth_share": fastest_pass / median(times),
    }
