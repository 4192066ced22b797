"""The tuned path: a whole int8 pass in compiled code, for CPUs with AVX2 or AVX-512."""

import sys
from functools import cache
from pathlib import Path

from engine.compiled import import_kernels
from engine.errors import first_line
from engine.runtime.decoder import Decoder
from engine.runtime.linear import Int8Linear
from engine.runtime.tuned.target import PANEL, VNNI


def tune(decoder: Decoder) -> Decoder:
    """A faster decoder that takes over a calibrated one's matrices, or else that one."""
    if not (_suits(decoder) and _compiles()):
        return decoder
    from engine.runtime.tuned.decoder import TunedDecoder

    return TunedDecoder.take_over(decoder)


def tune_for_training(decoder: Decoder) -> Decoder:
    if not (_suits(decoder) and _compiles()):
        return decoder
    from engine.runtime.tuned.training import TrainingDecoder

    return TrainingDecoder.beside(decoder)


def _compiles() -> bool:
    try:
        _compile()
    except Exception as error:  # numba is missing, or cannot compile here
        print(f"Using plain PyTorch, which is slower ({first_line(error)}).", file=sys.stderr)
        return False
    return True


@cache
def _compile() -> None:
    variant = "-vnni" if VNNI else f"-{PANEL}"
    import_kernels("engine.runtime.tuned.kernels", Path(__file__).parent.glob("*.py"), variant)


def _suits(decoder: Decoder) -> bool:
    named = [pair for layer in decoder.layers for pair in layer.projections.items()]
    return decoder.shape.head_size % PANEL == 0 and all(
        isinstance(matrix, Int8Linear)
        and (matrix.bias is None or name == "qkv")
        and not any(size % PANEL for size in matrix.shape)
        for name, matrix in [*named, ("head", decoder.head)]
    )
