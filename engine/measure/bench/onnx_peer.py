"""ModernBERT in ONNX Runtime: with its fused operators and its graph optimiser, in int8."""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from transformers import AutoModel

from engine.core.files import cache_folder
from engine.models.hub import model_folder
from engine.models.model import Model

_OPSET = 23  # the first in which attention and rotary positions are one operator each


def onnx_runtime(model: Model[Any]) -> Callable[[list[int]], object]:
    """A function from ids to hidden states, on as many threads as ours."""
    path = cache_folder() / "onnx" / f"{model.identity.base_fingerprint[:16]}-int8.onnx"
    if not path.exists():
        _export(model_folder(model.identity.base_model), path)
    runtime = import_module("onnxruntime")
    options = runtime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.add_session_config_entry("session.force_spinning_stop", "1")  # once its pass has ended
    session = runtime.InferenceSession(path, options)
    return lambda ids: session.run(None, {"input_ids": np.array([ids])})


def _export(folder: Path, path: Path) -> None:
    network = AutoModel.from_pretrained(folder, dtype=torch.float32, trust_remote_code=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent) as scratch:
        floats, int8s = f"{scratch}/float32.onnx", f"{scratch}/int8.onnx"
        example, rows = torch.arange(200)[None], {1: torch.export.Dim.DYNAMIC}
        torch.onnx.export(
            network, (example,), floats, dynamic_shapes=[rows], opset_version=_OPSET, verbose=False
        )
        import_module("onnxruntime.quantization").quantize_dynamic(floats, int8s, ["MatMul"])
        Path(int8s).replace(path)
