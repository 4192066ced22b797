"""What a pass of ModernBERT costs, beside ONNX Runtime and beside one large int8 product."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from statistics import median
from typing import Any

import torch

from engine.measure.bench.table import quartiles
from engine.models.model import Model
from engine.runtime.device import cpu_has_vnni
from engine.runtime.encoder import Encoder

_ROWS = (32, 128, 512, 1500)
_ROUNDS = 15
_PRODUCT_SIDE = 2048


def time_encoder(model: Model[Any]) -> Iterator[dict[str, Any]]:
    """A row for each length of text. The entrants take turns, and each ratio is within a turn."""
    encoder: Encoder = model.weights.encoder
    weights = sum(m.shape.numel() for layer in encoder.layers for m in layer.projections.values())

    def ours(ids: list[int]) -> None:
        with torch.inference_mode(), encoder.pass_context():
            encoder.read_batch([ids])[0][-1, -1].item()  # it waits for a GPU

    entrants: dict[str, Callable[[list[int]], object]] = {"ours": ours}
    if model.placement.uses_own_int8 and find_spec("onnxruntime") and find_spec("onnxscript"):
        from engine.measure.bench.onnx_peer import onnx_runtime

        entrants["onnx"] = onnx_runtime(model)
    if model.placement.uses_own_int8 and cpu_has_vnni():  # PyTorch's product is slow without it
        square = torch.randint(-127, 128, (_PRODUCT_SIDE, _PRODUCT_SIDE), dtype=torch.int8)
        # A new result would cost page faults, which are no part of the machine's rate.
        result = torch.empty_like(square, dtype=torch.int32)
        entrants["product"] = lambda ids: torch._int_mm(square, square.t(), out=result)

    for rows in (rows for rows in _ROWS if rows <= model.context):
        ids = torch.randint(len(encoder.embedding), (rows,)).tolist()
        turns = [
            {name: _seconds(partial(entrant, ids)) for name, entrant in entrants.items()}
            for _ in range(_ROUNDS)
        ]
        passes = [turn["ours"] for turn in turns]
        leads = [turn["onnx"] / turn["ours"] for turn in turns if "onnx" in turn]
        work = rows * weights / _PRODUCT_SIDE**3  # the matrices', counted in large products
        shares = [work * turn["product"] / turn["ours"] for turn in turns if "product" in turn]
        yield {
            "rows": rows,
            "pass_seconds": median(passes),
            "pass_seconds_quartiles": quartiles(passes),
            "rows_per_second": rows / median(passes),
            "lead_over_onnx_runtime": median(leads) if leads else None,
            "int8_share": median(shares) if shares else None,
        }


def _seconds(work: Callable[[], object]) -> float:
    """Times the work's second run. The first warms up, while the last entrant's threads go idle."""
    work()
    started = time.perf_counter()
    work()
    return time.perf_counter() - started
