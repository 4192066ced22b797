"""Builds our encoder from a ModernBERT checkpoint."""

import hashlib
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from engine.core.errors import PlaygroundError
from engine.core.files import ASSETS
from engine.core.identity import ModelSize
from engine.models.configs import config_values
from engine.models.hub import Report, read_object
from engine.models.tokenizer import Tokenizer
from engine.models.weights import Checkpoint
from engine.runtime.backends import backend_of
from engine.runtime.compiled import digest_of
from engine.runtime.device import Placement
from engine.runtime.encoder import Encoder, EncoderLayer
from engine.runtime.linear import Int8Linear, Linear
from engine.runtime.lora import Lora
from engine.runtime.quantised import LibraryLinear

ENCODER_TYPE = "modernbert"
_STORED_NAMES = {"qkv": "attn.Wqkv", "out": "attn.Wo", "gate_up": "mlp.Wi", "down": "mlp.Wo"}
_ATTENTION_KINDS = ("full_attention", "sliding_attention")


def fits_our_encoder(config: Any) -> bool:
    """Whether this is ModernBERT as published. transformers runs other masked LMs."""
    return (
        config.model_type == ENCODER_TYPE
        and not (config.attention_bias or config.mlp_bias or config.norm_bias)
        and not config.classifier_bias
        and config.decoder_bias
        and config.tie_word_embeddings
        and config.hidden_activation == config.classifier_activation == "gelu"
        and all(config.rope_parameters[k]["rope_type"] == "default" for k in _ATTENTION_KINDS)
    )


def projection_shapes(config: Any) -> dict[str, tuple[int, int]]:
    """The (outputs, inputs) of each matrix in a layer."""
    width, inner = config.hidden_size, config.intermediate_size
    return {
        "qkv": (3 * width, width),
        "out": (width, width),
        "gate_up": (2 * inner, width),
        "down": (width, inner),
    }


def encoder_lora_shapes(config: Any, rank: int, first_layer: int = 0) -> dict[str, tuple[int, ...]]:
    """The shapes of the low-rank updates to every matrix, from `first_layer` up."""
    shapes: dict[str, tuple[int, ...]] = {}
    for index in range(first_layer, config.num_hidden_layers):
        for name, (outputs, inputs) in projection_shapes(config).items():
            shapes[f"layers.{index}.{name}.a"] = (rank, inputs)
            shapes[f"layers.{index}.{name}.b"] = (outputs, rank)
    return shapes


def encoder_size(config: Any) -> ModelSize:
    """How many weights the model has."""
    each = sum(outputs * inputs for outputs, inputs in projection_shapes(config).values())
    matrices = config.num_hidden_layers * each
    return ModelSize(matrices + config.vocab_size * config.hidden_size, matrices)


def encoder_checkpoint(folder: Path, name: str) -> Checkpoint:
    """The files of a model that `fits_our_encoder`."""
    config = config_values(ENCODER_TYPE, read_object(folder / "config.json"), name)
    if not fits_our_encoder(config):
        raise PlaygroundError(
            f"{name} differs from ModernBERT as published. Choose answerdotai/ModernBERT-base."
        )
    return Checkpoint(folder, config)


def load_encoder(
    checkpoint: Checkpoint,
    tokenizer: Tokenizer,
    placement: Placement,
    report: Report,
    merged: Lora | None = None,
    calibration: Sequence[int] = (),
) -> Encoder:
    """Reads the weights, with the `merged` adapter added into them so that it costs no time.

    int8 matrices take their scales from the ids of `calibration`, or else from a story.
    """
    encoder = _build_encoder(checkpoint, placement, report, merged, _embedding(checkpoint))
    if placement.uses_own_int8:
        prompt_ids, ids = _calibration_text(tokenizer, calibration)
        encoder.reader(prompt_ids)(ids)
    return encoder


def load_tuned_encoder(
    checkpoint: Checkpoint,
    tokenizer: Tokenizer,
    placement: Placement,
    report: Report,
    merged: Lora | None = None,
    calibration: Sequence[int] = (),
    adapter_folder: Path | None = None,
) -> Encoder:
    """Loads the encoder on the device's backend, and keeps its packed weights for next time."""
    backend, stamp = backend_of(placement.device), checkpoint.stamp()
    if not placement.uses_own_int8:
        encoder = load_encoder(checkpoint, tokenizer, placement, report, merged)
        return backend.encoder(encoder, "answers")

    def file_name(*folders: Path | None) -> str:
        return hashlib.sha256(ascii([f and f.resolve() for f in folders]).encode()).hexdigest()[:16]

    read_embedding = partial(_embedding, checkpoint)
    embedding = backend.cached_embedding(file_name(checkpoint.folder), stamp, read_embedding)
    encoder = _build_encoder(checkpoint, placement, report, merged, embedding)
    prompt_ids, ids = _calibration_text(tokenizer, calibration)
    key = hashlib.sha256(f"{stamp} {digest_of([Path(__file__)])} {prompt_ids} {ids}".encode())
    for name, tensor in sorted(merged.tensors.items()) if merged else ():
        key.update(name.encode() + tensor.flatten().view(torch.uint8).numpy().tobytes())
    return backend.cached_encoder(
        file_name(checkpoint.folder, adapter_folder),
        key.hexdigest(),
        encoder,
        lambda: encoder.reader(prompt_ids)(ids),
    )


def _calibration_text(tokenizer: Tokenizer, given: Sequence[int]) -> tuple[list[int], list[int]]:
    """A prompt and what follows it: the given ids alone, or a request and a masked story."""
    if given:
        return [], list(given)
    sample = (ASSETS / "encoder-calibration.txt").read_text(encoding="utf-8")
    request, text = sample.strip().split("\n", 1)
    ids, mask = tokenizer.encode_plain(text), tokenizer.mask_id or 0
    # None of the first third is masked, then every other token, then all.
    ids = [mask if 3 * n // len(ids) > n % 2 else id_ for n, id_ in enumerate(ids)]
    return encode_request(tokenizer, request), [*ids, tokenizer.closing_id or 0]


def encode_request(tokenizer: Tokenizer, request: str) -> list[int]:
    """A request as a whole-canvas adapter reads it: a document of its own, on one line."""
    return [*tokenizer.encode_document(" ".join(request.split())), tokenizer.closing_id or 0]


def _embedding(checkpoint: Checkpoint) -> Tensor:
    shape = checkpoint.config.vocab_size, checkpoint.config.hidden_size
    return checkpoint.tensor("model.embeddings.tok_embeddings.weight", *shape)


def _build_encoder(
    checkpoint: Checkpoint,
    placement: Placement,
    report: Report,
    merged: Lora | None,
    embedding: Tensor,
) -> Encoder:
    config, device, dtype = checkpoint.config, placement.device, placement.dtype
    width, layers = config.hidden_size, config.num_hidden_layers

    def read(name: str, *shape: int) -> Tensor:
        return checkpoint.tensor(name, *shape).to(device, dtype)

    def projection(index: int, name: str, shape: tuple[int, int]) -> Linear:
        def weight() -> Tensor:
            report(f"Reading layer {index + 1} of {layers}", index / layers)
            stored = f"model.layers.{index}.{_STORED_NAMES[name]}.weight"
            matrix = checkpoint.tensor(stored, *shape).float()
            if merged and merged.updates(f"layers.{index}.{name}"):
                a, b = merged.factors(f"layers.{index}.{name}")
                matrix.addmm_(b.float(), a.float())
            # Every reader of the residual stream subtracts its mean. If no writer adds one,
            # the CPU kernels can use their RMS norm in place of a layer norm.
            return matrix - matrix.mean(0) if name in ("out", "down") else matrix

        if placement.uses_library:
            return LibraryLinear(weight(), None, placement, device)
        if placement.uses_own_int8:
            return Int8Linear(weight, torch.Size(shape), None)
        return Linear(weight().to(device, dtype))

    def layer(index: int) -> EncoderLayer:
        prefix = f"model.layers.{index}"
        return EncoderLayer(
            read(f"{prefix}.attn_norm.weight", width) if index else None,
            read(f"{prefix}.mlp_norm.weight", width),
            {name: projection(index, name, s) for name, s in projection_shapes(config).items()},
            is_local=config.layer_types[index] == "sliding_attention",
        )

    head_size = width // config.num_attention_heads
    exponents = torch.arange(0, head_size, 2) / head_size
    thetas = torch.tensor([[config.rope_parameters[k]["rope_theta"]] for k in _ATTENTION_KINDS])
    return Encoder(
        heads=config.num_attention_heads,
        norm_epsilon=config.norm_eps,
        local_reach=config.local_attention // 2,
        rotary_frequencies=(1 / thetas**exponents).to(device),
        embedding=embedding.to(device, dtype),
        embedding_norm=read("model.embeddings.norm.weight", width),
        layers=[layer(index) for index in range(layers)],
        final_norm=read("model.final_norm.weight", width),
        head_dense=Linear(read("head.dense.weight", width, width)),
        head_norm=read("head.norm.weight", width),
        output_bias=read("decoder.bias", config.vocab_size),
    )
