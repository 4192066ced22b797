"""Builds our decoder from a Llama- or Qwen-style checkpoint."""

import hashlib
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor
from transformers import AutoConfig
from transformers.modeling_rope_utils import ROPE_INIT_FUNCTIONS

from engine.errors import PlaygroundError, first_line
from engine.models.hub import weight_files
from engine.runtime.decoder import Decoder, Layer, Shape
from engine.runtime.device import Placement
from engine.runtime.linear import Int8Linear, Linear

MODEL_TYPES = ("llama", "mistral", "qwen2", "qwen3")

_FUSED_PROJECTIONS = {
    "qkv": ("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"),
    "out": ("self_attn.o_proj",),
    "gate_up": ("mlp.gate_proj", "mlp.up_proj"),
    "down": ("mlp.down_proj",),
}


class Checkpoint:
    """A folder's configuration and tensors, read one at a time to keep peak memory low."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.config = _read_config(folder)
        self.files: dict[str, Path] = {}
        for path in weight_files(folder):
            try:
                with safe_open(path, "pt") as file:
                    self.files.update(dict.fromkeys(file.keys(), path))
            except SafetensorError as error:
                raise PlaygroundError(
                    f"{path} is damaged or incomplete. Delete it and download the model again."
                ) from error
        self.unread = {name for name in self.files if "rotary_emb" not in name}

    def tensor(self, name: str) -> Tensor:
        if name not in self.files:
            raise PlaygroundError(f"{self.folder} lacks the tensor {name}. Download it again.")
        self.unread.discard(name)
        with safe_open(self.files[name], "pt") as file:
            return file.get_tensor(name).clone()  # lets the file's mapping go

    def fingerprint(self) -> str:
        """Tells fine-tunes of one architecture apart, however they are sharded or typed."""
        digest = hashlib.sha256()
        for name in sorted(self.files):
            if name.endswith("_proj.weight"):
                with safe_open(self.files[name], "pt") as file:
                    first_row = file.get_slice(name)[:1].to(torch.bfloat16)
                    digest.update(name.encode() + first_row.float().numpy().tobytes())
        return digest.hexdigest()


def is_supported(folder: Path) -> bool:
    try:
        config = _read_config(folder)
        _rotary(config, 2)
    except PlaygroundError:
        return False
    return True


def _read_config(folder: Path) -> Any:
    remedy = f"Choose a model of one of these types: {', '.join(MODEL_TYPES)}."
    try:
        config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise PlaygroundError(
            f"Cannot use the config.json in {folder} ({first_line(error)}). {remedy}"
        ) from error
    if config.model_type not in MODEL_TYPES or config.hidden_act != "silu":
        raise PlaygroundError(f"{folder} holds a {config.model_type} model. {remedy}")
    return config


def build_decoder(checkpoint: Checkpoint, placement: Placement) -> Decoder:
    config = checkpoint.config
    shape = Shape(
        heads=config.num_attention_heads,
        kv_heads=config.num_key_value_heads,
        head_size=getattr(config, "head_dim", None)
        or config.hidden_size // config.num_attention_heads,
        norm_epsilon=config.rms_norm_eps,
        # Within one sliding window, sliding attention is full attention.
        context=getattr(config, "sliding_window", None) or config.max_position_embeddings,
    )
    quantised = placement.precision == "int8"

    def placed(tensor: Tensor) -> Tensor:
        return tensor.to(placement.device, placement.dtype)

    def matrix(*names: str) -> Tensor:
        parts = [checkpoint.tensor(f"{name}.weight") for name in names]
        fused = torch.cat(parts) if len(parts) > 1 else parts[0]
        return fused if quantised else placed(fused)  # int8 starts from the stored type

    def linear(weight: Tensor, bias: Tensor | None = None) -> Linear:
        return Int8Linear(weight, bias) if quantised else Linear(weight, bias)

    def projection(names: list[str]) -> Linear:
        if f"{names[0]}.bias" not in checkpoint.files:
            return linear(matrix(*names))
        bias = torch.cat([checkpoint.tensor(f"{name}.bias") for name in names])
        return linear(matrix(*names), placed(bias))

    def norm(name: str) -> Tensor:
        return placed(checkpoint.tensor(f"{name}.weight"))

    def layer(prefix: str) -> Layer:
        query_key_norm = None
        if config.model_type == "qwen3":
            queries = norm(f"{prefix}.self_attn.q_norm").expand(shape.heads, -1)
            keys = norm(f"{prefix}.self_attn.k_norm").expand(shape.kv_heads, -1)
            query_key_norm = torch.cat([queries, keys])
        projections = {
            fused: projection([f"{prefix}.{part}" for part in parts])
            for fused, parts in _FUSED_PROJECTIONS.items()
        }
        return Layer(
            norm(f"{prefix}.input_layernorm"),
            norm(f"{prefix}.post_attention_layernorm"),
            projections,
            query_key_norm,
        )

    embedding = matrix("model.embed_tokens")
    tied = config.tie_word_embeddings
    frequencies, rotary_scale = _rotary(config, shape.head_size)
    decoder = Decoder(
        shape=shape,
        embedding=embedding,
        layers=[layer(f"model.layers.{index}") for index in range(config.num_hidden_layers)],
        final_norm=norm("model.norm"),
        head=linear(embedding if tied else matrix("lm_head")),
        rotary_frequencies=frequencies.to(placement.device, torch.float32),
        rotary_scale=rotary_scale,
    )
    if unexpected := sorted(checkpoint.unread - {"lm_head.weight"}):
        raise PlaygroundError(
            f"{checkpoint.folder} has a tensor that its config.json does not explain "
            f"({unexpected[0]}). Choose an unquantised checkpoint."
        )
    return decoder


def _rotary(config: Any, head_size: int) -> tuple[Tensor, float]:
    kind = config.rope_parameters.get("rope_type", "default")
    if kind == "default":
        exponents = torch.arange(0, head_size, 2).float() / head_size
        return 1.0 / config.rope_parameters["rope_theta"] ** exponents, 1.0
    if kind not in ("linear", "llama3", "yarn"):
        raise PlaygroundError(f"Rotary scaling {kind!r} is not supported. Choose another model.")
    return ROPE_INIT_FUNCTIONS[kind](config)
