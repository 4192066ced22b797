"""Builds our decoder from a Llama- or Qwen-style checkpoint."""

import hashlib
import math
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from engine.core.errors import PlaygroundError
from engine.core.identity import ModelSize
from engine.models.configs import causal_config
from engine.models.hub import Report, read_object, weight_files
from engine.runtime.decoder import Decoder, Layer, Shape
from engine.runtime.device import Placement
from engine.runtime.linear import Int8Head, Int8Linear, Linear
from engine.runtime.memory import free_bytes, spread, weight_bytes
from engine.runtime.quantised import LibraryLinear

_FINGERPRINTED = ("_proj.weight", ".Wo.weight")  # Llama's and Qwen's matrices; ModernBERT's


class Checkpoint:
    """A folder's configuration and tensors, read one at a time to keep peak memory low."""

    def __init__(
        self, folder: Path, config: Any = None, rename: Callable[[str], str] = str
    ) -> None:
        """`rename` gives a stored tensor's name in Llama's terms."""
        self.folder = folder
        self.config = config or causal_config(read_object(folder / "config.json"), str(folder))
        self.files: dict[str, tuple[Path, str]] = {}
        for path in weight_files(folder):
            try:
                with safe_open(path, "pt") as file:
                    self.files.update({rename(key): (path, key) for key in list(file.keys())})
            except SafetensorError as error:
                raise PlaygroundError(
                    f"{path} is damaged or incomplete. Delete it and download the model again."
                ) from error

    def tensor(self, name: str, *shape: int) -> Tensor:
        """Reads one, and checks its shape."""
        if name not in self.files:
            raise PlaygroundError(f"{self.folder} lacks the tensor {name}. Download it again.")
        path, key = self.files[name]
        with safe_open(path, "pt") as file:
            tensor = file.get_tensor(key).clone()  # lets the file's mapping go
        if tensor.shape != shape or not tensor.is_floating_point():
            raise PlaygroundError(
                f"In {self.folder}, {key} is {tensor.dtype} of shape {list(tensor.shape)}, but "
                f"config.json needs floats of shape {list(shape)}. Choose an unquantised, intact "
                "checkpoint."
            )
        return tensor

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the weights.

        Tells fine-tunes of one architecture apart, however they are sharded or typed.
        """
        digest = hashlib.sha256()
        with ExitStack() as stack:
            opened = cache(lambda path: stack.enter_context(safe_open(path, "pt")))
            for name, (path, key) in sorted(self.files.items()):
                if name.endswith(_FINGERPRINTED):
                    first_row = opened(path).get_slice(key)[:1].to(torch.bfloat16)
                    digest.update(name.encode() + first_row.float().numpy().tobytes())
        return digest.hexdigest()

    def stamp(self) -> str:
        """Changes whenever a file does, even where the fingerprint does not look."""
        stats = [path.stat() for path in [self.folder / "config.json", *weight_files(self.folder)]]
        return f"{self.fingerprint} {[(stat.st_size, stat.st_mtime_ns) for stat in stats]}"


def is_supported(fields: dict[str, Any]) -> bool:
    """Whether our decoder can run the model that this config.json describes."""
    try:
        _rotary(causal_config(fields, ""), 2)
    except PlaygroundError:
        return False
    return True


def context_of(config: Any) -> int:
    """The most tokens that the model can read.

    Within one sliding window, sliding attention is full attention.
    """
    return getattr(config, "sliding_window", None) or config.max_position_embeddings


def _head_size(config: Any) -> int:
    return getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads


def _matrix_shapes(config: Any) -> dict[str, dict[str, tuple[int, int]]]:
    """For each fused projection, the (outputs, inputs) of its stored parts."""
    width, inner, head = config.hidden_size, config.intermediate_size, _head_size(config)
    queries, keys = config.num_attention_heads * head, config.num_key_value_heads * head
    return {
        "qkv": {
            "self_attn.q_proj": (queries, width),
            "self_attn.k_proj": (keys, width),
            "self_attn.v_proj": (keys, width),
        },
        "out": {"self_attn.o_proj": (width, queries)},
        "gate_up": {"mlp.gate_proj": (inner, width), "mlp.up_proj": (inner, width)},
        "down": {"mlp.down_proj": (width, inner)},
    }


def stack_size(config: Any) -> ModelSize:
    """How many weights the model has."""
    shapes = [shape for parts in _matrix_shapes(config).values() for shape in parts.values()]
    matrices = config.num_hidden_layers * sum(map(math.prod, shapes))
    tables = config.vocab_size * config.hidden_size * (1 if config.tie_word_embeddings else 2)
    return ModelSize(matrices + tables, matrices)


def _devices(config: Any, placement: Placement) -> list[torch.device]:
    """Chooses a device for the embedding, for each layer and for the head."""
    layers = config.num_hidden_layers
    each = stack_size(config).matrices / layers
    table = weight_bytes(ModelSize(config.vocab_size * config.hidden_size, 0), placement)
    parts = [table, *[weight_bytes(ModelSize(each, each), placement)] * layers, table]
    return spread(parts, free_bytes(placement.device))


def build_decoder(checkpoint: Checkpoint, placement: Placement, report: Report) -> Decoder:
    """Reads the weights onto the device, or onto several GPUs if one is too small."""
    config, dtype = checkpoint.config, placement.dtype
    width, layers = config.hidden_size, config.num_hidden_layers
    shape = Shape(
        heads=config.num_attention_heads,
        kv_heads=config.num_key_value_heads,
        head_size=_head_size(config),
        norm_epsilon=config.rms_norm_eps,
    )
    first, *layer_devices, last = _devices(config, placement)
    unread = {name for name in checkpoint.files if "rotary_emb" not in name}

    def read(name: str, *size: int) -> Tensor:
        unread.discard(name)
        return checkpoint.tensor(name, *size)

    def projection(index: int, parts: dict[str, tuple[int, int]], device: torch.device) -> Linear:
        sizes = {f"model.layers.{index}.{part}": size for part, size in parts.items()}
        unread.difference_update(f"{name}.weight" for name in sizes)

        def weight() -> Tensor:
            report(f"Reading layer {index + 1} of {layers}", index / layers)
            return torch.cat([read(f"{name}.weight", *size) for name, size in sizes.items()])

        bias = None
        if any(_has_bias(config, part) for part in parts):
            biases = [read(f"{name}.bias", size[0]) for name, size in sizes.items()]
            bias = torch.cat(biases).to(device, dtype)
        if placement.uses_library:
            return LibraryLinear(weight(), bias, placement, device)
        if placement.uses_own_int8:
            outputs, inputs = zip(*sizes.values(), strict=True)
            return Int8Linear(weight, torch.Size([sum(outputs), inputs[0]]), bias)
        return Linear(weight().to(device, dtype), bias)

    def layer(index: int, device: torch.device) -> Layer:
        prefix, query_key_norm = f"model.layers.{index}", None
        if config.model_type == "qwen3":
            queries = read(f"{prefix}.self_attn.q_norm.weight", shape.head_size)
            keys = read(f"{prefix}.self_attn.k_norm.weight", shape.head_size)
            both = [queries.expand(shape.heads, -1), keys.expand(shape.kv_heads, -1)]
            query_key_norm = torch.cat(both).to(device, dtype)
        fused = _matrix_shapes(config)
        return Layer(
            read(f"{prefix}.input_layernorm.weight", width).to(device, dtype),
            read(f"{prefix}.post_attention_layernorm.weight", width).to(device, dtype),
            {name: projection(index, parts, device) for name, parts in fused.items()},
            query_key_norm,
        )

    embedding = read("model.embed_tokens.weight", config.vocab_size, width)
    if not placement.uses_own_int8:  # there the stored type is the smaller
        embedding = embedding.to(first, dtype)
    tied = config.tie_word_embeddings
    head = embedding if tied else read("lm_head.weight", config.vocab_size, width)
    frequencies, rotary_scale = _rotary(config, shape.head_size)
    decoder = Decoder(
        shape=shape,
        embedding=embedding,
        layers=[layer(index, device) for index, device in enumerate(layer_devices)],
        final_norm=read("model.norm.weight", width).to(last, dtype),
        head=Int8Head(lambda: head, head.shape, None)
        if placement.uses_own_int8
        else Linear(head.to(last, dtype)),
        rotary_frequencies=frequencies.to(first, torch.float32),
        rotary_scale=rotary_scale,
    )
    if unexpected := sorted(unread - {"lm_head.weight"}):
        raise PlaygroundError(
            f"{checkpoint.folder} has a tensor that its config.json does not explain "
            f"({checkpoint.files[unexpected[0]][1]}). Choose an unquantised checkpoint."
        )
    return decoder


def _has_bias(config: Any, part: str) -> bool:
    if config.model_type == "qwen2":
        return part.endswith(("q_proj", "k_proj", "v_proj"))
    return getattr(config, "mlp_bias" if part.startswith("mlp") else "attention_bias", False)


def _rotary(config: Any, head_size: int) -> tuple[Tensor, float]:
    rope = config.rope_parameters
    kind = rope.get("rope_type", "default")
    if kind == "default":
        exponents = torch.arange(0, head_size, 2).float() / head_size
        return 1.0 / rope["rope_theta"] ** exponents, 1.0
    if kind not in ("linear", "llama3", "yarn"):
        raise PlaygroundError(f"Rotary scaling {kind!r} is not supported. Choose another model.")
    from transformers.modeling_rope_utils import ROPE_INIT_FUNCTIONS

    return ROPE_INIT_FUNCTIONS[kind](config)
