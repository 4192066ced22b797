"""A lean Llama/Qwen stack with explicit positions and attention mask."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from engine.runtime.cache import Cache
from engine.runtime.device import device_name
from engine.runtime.linear import Linear
from engine.runtime.lora import Lora
from engine.runtime.timings import count_cheap_rows, remembered

_FEWEST_TIMED_WEIGHTS = 10**7  # with fewer, a pass costs only what it takes to start one


@dataclass(frozen=True)
class Window:
    """Positions that the adapter denoises together. They see each other, and the text before."""

    start: int  # the sequence position of its first row
    tokens: Sequence[int | None]  # None is a mask


@dataclass(frozen=True)
class Shape:
    """The sizes that attention needs."""

    heads: int
    kv_heads: int
    head_size: int
    norm_epsilon: float


@dataclass(frozen=True)
class Layer:
    """One layer's weights."""

    attention_norm: Tensor
    mlp_norm: Tensor
    projections: dict[str, Linear]  # qkv, out, gate_up, down
    query_key_norm: Tensor | None  # Qwen3 only: [heads + kv heads, head size]


@dataclass(frozen=True)
class Rows:
    """One text's share of a pass."""

    x: Tensor  # [rows, width]
    positions: Tensor  # [rows]
    visible: Tensor  # [rows, cached + rows], bool
    cache: Cache
    first_window_row: int


@dataclass(frozen=True)
class Decoder:
    """A Llama-style network in plain PyTorch. It is the reference for the faster backends."""

    shape: Shape
    embedding: Tensor  # [vocabulary, width]
    layers: list[Layer]
    final_norm: Tensor
    head: Linear
    rotary_frequencies: Tensor  # [head size / 2], float32
    rotary_scale: float

    @property
    def device(self) -> torch.device:
        """The device that takes the input. Later layers may be on others."""
        return self.embedding.device

    @property
    def dtype(self) -> torch.dtype:
        """The type of the activations."""
        return self.final_norm.dtype

    @property
    def path(self) -> str:
        """The name of what runs its passes, for the benchmark."""
        return "plain PyTorch"

    @cached_property
    def cheap_rows(self) -> int:
        """How many rows a pass can hold before their arithmetic outlasts reading the weights."""
        matrices = [matrix for layer in self.layers for matrix in layer.projections.values()]
        weights = sum(matrix.shape.numel() for matrix in matrices)
        if weights < _FEWEST_TIMED_WEIGHTS:
            return 16

        def run_pass(rows: int) -> None:
            with torch.inference_mode(), self.pass_context():
                cache.length = 0
                self.logits(self.read(range(rows), cache)).max().item()  # it waits for a GPU

        cache, kind = self.new_cache(), f"{type(matrices[0]).__name__}, {self.dtype}"
        place = f"{self.path} on {device_name(self.device)}"
        question = f"How many rows are cheap for {weights} weights ({kind}) in {place}?"
        return remembered(question, lambda: count_cheap_rows(run_pass))

    @property
    def shares_passes(self) -> bool:
        """Whether continuous batching is faster here, and leaves each text's numbers the same."""
        return False

    @property
    def rounds_alike(self) -> bool:
        """Whether a row's numbers are the same, or too near to tell, whatever shares its pass."""
        is_quantised = type(self.layers[0].projections["qkv"]) is not Linear
        return self.shares_passes or (self.dtype == torch.float32 and not is_quantised)

    @property
    def workers(self) -> int:
        """How many independent passes it takes to fill the device."""
        return 1

    def parts(self) -> dict[str, Any]:
        """What a faster kind of decoder is built from."""
        return {part.name: getattr(self, part.name) for part in fields(Decoder)}

    def pass_context(self) -> AbstractContextManager[None]:
        """A context manager to hold while running a pass and sampling from it."""
        return nullcontext()

    def new_cache(self, capacity: int = 0, batch: int = 1) -> Cache:
        """An empty KV cache. It grows as needed."""
        size = (2, batch, self.shape.kv_heads, capacity, self.shape.head_size)
        return Cache([layer.mlp_norm.new_zeros(size) for layer in self.layers])

    def embed(self, ids: Tensor) -> Tensor:
        """The rows that enter the first layer."""
        return F.embedding(ids, self.embedding).to(self.dtype)

    def logits(self, hidden: Tensor) -> Tensor:
        """The output layer, in float32."""
        return self.head(hidden).float()

    def read(self, ids: Sequence[int], cache: Cache) -> Tensor:
        """Prefills: runs `ids` causally, and keeps them in the cache. Returns [rows, width]."""
        end = cache.length + len(ids)
        positions = torch.arange(cache.length, end, device=self.device)
        visible = torch.arange(end, device=self.device) <= positions[:, None]
        rows = self.embed(torch.tensor([ids], device=self.device))
        hidden = self.forward(rows, positions[None], visible[None], cache)
        cache.keep(len(ids))
        return hidden[0]

    def read_blocks(self, ids: Sequence[int], cache: Cache, blocks: Tensor | None) -> Tensor:
        """Runs `ids` under block attention or full attention.

        Each row sees its own block and earlier ones, or everything. Keeps nothing cached.

        `blocks` numbers the block of each cached row and each new one. Returns [rows, width].
        """
        positions = torch.arange(cache.length, cache.length + len(ids), device=self.device)
        visible = None if blocks is None else (blocks <= blocks[cache.length :, None])[None]
        rows = self.embed(torch.tensor([ids], device=self.device))
        return self.forward(rows, positions[None], visible, cache)[0]

    def forward(
        self,
        x: Tensor,  # [batch, rows, width]
        positions: Tensor,  # [batch, rows]
        visible: Tensor | None,  # [batch, rows, cached + rows], bool; None is everything
        cache: Cache,
        lora: Lora | None = None,
        first_window_row: int = 0,
    ) -> Tensor:
        """From embedded rows to hidden states. Rows from `first_window_row` on use `lora`."""

        def project(layer: int, name: str, rows: Tensor) -> Tensor:
            y = self.layers[layer].projections[name](rows)
            if lora is None:
                return y
            return lora.add_update(f"layers.{layer}.{name}", rows, y, first_window_row)

        rotation = self.rotation(positions)
        bias = None if visible is None else self._attention_bias(visible)
        for index, layer in enumerate(self.layers):
            if (device := layer.mlp_norm.device) != x.device:
                x, rotation = x.to(device), (rotation[0].to(device), rotation[1].to(device))
                bias = None if bias is None else bias.to(device)
            qkv = project(index, "qkv", self._norm(x, layer.attention_norm))
            x = x + project(index, "out", self._attend(index, qkv, rotation, bias, cache))
            gate, up = project(index, "gate_up", self._norm(x, layer.mlp_norm)).chunk(2, -1)
            x = x + project(index, "down", F.silu(gate) * up)
        return self._norm(x.to(self.final_norm.device), self.final_norm)

    def recorded_pass(
        self, lora: Lora | None, cache: Cache, text: Sequence[int], windows: Sequence[Window]
    ) -> Tensor | None:
        """What `run_windows` returns, if there is a faster way to it than through `forward`."""
        return None

    def forward_together(self, texts: Sequence[Rows], lora: Lora | None) -> Sequence[Tensor]:
        """Runs several texts in one pass, and returns each one's hidden states [rows, width]."""
        return [
            self.forward(
                t.x[None], t.positions[None], t.visible[None], t.cache, lora, t.first_window_row
            )[0]
            for t in texts
        ]

    def _attend(
        self,
        index: int,
        qkv: Tensor,
        rotation: tuple[Tensor, Tensor],
        bias: Tensor | None,
        cache: Cache,
    ) -> Tensor:
        heads, kv_heads, size = self.shape.heads, self.shape.kv_heads, self.shape.head_size
        batch, rows, _ = qkv.shape
        both, values = qkv.view(batch, rows, -1, size).split([heads + kv_heads, kv_heads], 2)
        if (norm := self.layers[index].query_key_norm) is not None:
            both = self._norm(both, norm)
        cos, signed_sin = rotation
        both = torch.addcmul(both * cos, both.roll(size // 2, -1), signed_sin)
        queries, keys = both.transpose(1, 2).split([heads, kv_heads], 1)
        keys, values = cache.extend(index, keys, values.transpose(1, 2))
        return self._mix(queries, keys, values, bias)

    def _mix(self, queries: Tensor, keys: Tensor, values: Tensor, bias: Any) -> Tensor:
        batch, _, rows, size = queries.shape
        # Query heads that share a key head are folded into rows, so keys are never copied.
        queries = queries.reshape(batch, self.shape.kv_heads, -1, size)
        mixed = self._attention(queries, keys, values, bias)
        return mixed.unflatten(2, (-1, rows)).permute(0, 3, 1, 2, 4).reshape(batch, rows, -1)

    def _attention(self, queries: Tensor, keys: Tensor, values: Tensor, bias: Any) -> Tensor:
        return F.scaled_dot_product_attention(queries, keys, values, attn_mask=bias)

    def _attention_bias(self, visible: Tensor) -> Any:
        bias = torch.zeros_like(visible, dtype=self.dtype)
        bias.masked_fill_(~visible, torch.finfo(self.dtype).min)
        return bias.repeat(1, self.shape.heads // self.shape.kv_heads, 1)[:, None]

    def rotation(self, positions: Tensor) -> tuple[Tensor, Tensor]:
        """The cosines and sines that give these positions to queries and keys (RoPE)."""
        angles = positions[:, :, None, None].float() * self.rotary_frequencies
        cos, sin = angles.cos() * self.rotary_scale, angles.sin() * self.rotary_scale
        return torch.cat([cos, cos], -1).to(self.dtype), torch.cat([-sin, sin], -1).to(self.dtype)

    def _norm(self, x: Tensor, weight: Tensor) -> Tensor:
        normed = F.rms_norm(x.float(), x.shape[-1:], eps=self.shape.norm_epsilon)
        return normed.to(x.dtype) * weight
