"""ModernBERT (arXiv 2412.13663) in plain PyTorch: every token attends in both directions."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, fields
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from engine.runtime.linear import Linear
from engine.runtime.lora import Lora


@dataclass(frozen=True)
class EncoderLayer:
    """One layer's weights."""

    attention_norm: Tensor | None  # the first layer has none
    mlp_norm: Tensor
    projections: dict[str, Linear]  # qkv, out, gate_up, down
    is_local: bool  # whether a token sees its neighbours only


@dataclass(frozen=True)
class Encoder:
    """The network, from token ids to logits. It is the reference for the CPU kernels."""

    heads: int
    norm_epsilon: float
    local_reach: int  # how many tokens to each side a local layer sees
    rotary_frequencies: Tensor  # [2, head size / 2]: of global layers, then of local ones
    embedding: Tensor  # [vocabulary, width]; the output layer shares it
    embedding_norm: Tensor
    layers: list[EncoderLayer]
    final_norm: Tensor
    head_dense: Linear
    head_norm: Tensor
    output_bias: Tensor  # [vocabulary]

    @property
    def device(self) -> torch.device:
        """Where the weights are."""
        return self.embedding.device

    @property
    def dtype(self) -> torch.dtype:
        """The type of the activations."""
        return self.final_norm.dtype

    @property
    def workers(self) -> int:
        """How many independent passes it takes to fill the device."""
        return 1

    def parts(self) -> dict[str, Any]:
        """The fields from which a faster kind of encoder is built."""
        return {part.name: getattr(self, part.name) for part in fields(Encoder)}

    def pass_context(self) -> AbstractContextManager[None]:
        """A context manager to hold while running a pass and sampling from it."""
        return nullcontext()

    def embed(self, ids: Tensor) -> Tensor:
        """The rows that enter the first layer."""
        return self.norm(F.embedding(ids, self.embedding).to(self.dtype), self.embedding_norm)

    def forward(
        self,
        ids: Tensor,
        prompt_rows: Tensor,
        lengths: Tensor,
        lora: Lora | None = None,
        positions: Tensor | None = None,
    ) -> Tensor:
        """From ids [batch, rows] to hidden states [batch, rows, width].

        Each text ends at its `lengths`, and is padded from there. Its first `prompt_rows` see only
        each other, so that they need not be computed again when the rest changes.
        """
        numbers = torch.arange(ids.shape[1], device=self.device)
        positions = numbers if positions is None else positions
        reach = torch.where(numbers < prompt_rows[:, None], prompt_rows[:, None], lengths[:, None])
        in_reach = (numbers < reach[:, :, None]) | (numbers == numbers[:, None])
        return self.run_layers(ids, positions, in_reach, lora)

    def run_layers(
        self, ids: Tensor, positions: Tensor, in_reach: Tensor, lora: Lora | None = None
    ) -> Tensor:
        """Hidden states. `in_reach` [batch, rows, rows] is what a row sees in a global layer."""
        batch, rows = ids.shape
        visible = self.visibility(positions)[:, None, None] & in_reach[:, None]  # by kind of layer
        angles = self.rotary_angles(positions)[:, :, None]
        cos = torch.cat([angles.cos(), angles.cos()], -1).to(self.dtype)
        signed_sin = torch.cat([-angles.sin(), angles.sin()], -1).to(self.dtype)

        def project(index: int, name: str, x: Tensor) -> Tensor:
            y = self.layers[index].projections[name](x)
            matrix = f"layers.{index}.{name}"
            return lora.add_update(matrix, x, y, 0) if lora and lora.updates(matrix) else y

        x = self.embed(ids)
        for index, layer in enumerate(self.layers):
            kind = int(layer.is_local)
            normed = x if layer.attention_norm is None else self.norm(x, layer.attention_norm)
            qkv = project(index, "qkv", normed).view(batch, rows, 3 * self.heads, -1)
            both, values = qkv.split([2 * self.heads, self.heads], 2)
            turned = both.roll(both.shape[-1] // 2, -1)
            both = torch.addcmul(both * cos[kind], turned, signed_sin[kind])
            queries, keys = both.transpose(1, 2).chunk(2, 1)
            mixed = self.attend(queries, keys, values.transpose(1, 2), visible[kind])
            x = x + project(index, "out", mixed.transpose(1, 2).flatten(2))
            gate, up = project(index, "gate_up", self.norm(x, layer.mlp_norm)).chunk(2, -1)
            x = x + project(index, "down", F.gelu(gate) * up)
        return self.norm(x, self.final_norm)

    def attend(self, queries: Tensor, keys: Tensor, values: Tensor, visible: Tensor) -> Tensor:
        """Attention over [batch, heads, rows, head size]."""
        return F.scaled_dot_product_attention(queries, keys, values, attn_mask=visible)

    def reader(self, prompt_ids: Sequence[int]) -> "PromptReader":
        """A function from the ids that follow this prompt to the hidden states of both."""
        return PromptReader(self, prompt_ids)

    def read_together(
        self, readers: Sequence["PromptReader"], texts: Sequence[Sequence[int]]
    ) -> list[Tensor]:
        """What each reader gives for its text. A faster backend runs them in one pass."""
        states = []
        for reader, ids in zip(readers, texts, strict=True):
            text = torch.tensor([[*reader.prompt_ids, *ids]], device=self.device)
            prompt_rows, length = text.new_tensor([[len(reader.prompt_ids)], [text.shape[1]]])
            states.append(self.forward(text, prompt_rows, length)[0])
        return states

    def read_batch(self, texts: Sequence[Sequence[int]]) -> list[Tensor]:
        """The hidden states [rows, width] of each text. No text sees another."""
        return self.read_together([self.reader([])] * len(texts), texts)

    def head_features(self, hidden: Tensor) -> Tensor:
        """What the output layer reads: a token's logit is this times its embedding, plus a bias."""
        return self.norm(F.gelu(self.head_dense(hidden)), self.head_norm)

    def output_layer(self, token_ids: Tensor) -> Linear:
        """From `head_features` to the logits of these tokens."""
        return Linear(self.embedding[token_ids].to(self.dtype), self.output_bias[token_ids])

    def visibility(self, positions: Tensor) -> Tensor:
        """Which keys each row sees [2, rows, rows]: in a global layer, then in a local one."""
        near = (positions[:, None] - positions).abs() <= self.local_reach
        return torch.stack([torch.ones_like(near), near])

    def rotary_angles(self, positions: Tensor) -> Tensor:
        """[2, rows, head size / 2]: for global layers, then for local ones."""
        return positions[:, None] * self.rotary_frequencies[:, None]

    def norm(self, x: Tensor, weight: Tensor) -> Tensor:
        """Layer normalisation, without a bias."""
        return F.layer_norm(x, x.shape[-1:], weight, eps=self.norm_epsilon)


@dataclass(eq=False)
class PromptReader:
    """Reads texts that follow one prompt. The prompt does not see them, so it can be cached."""

    encoder: Encoder
    prompt_ids: Sequence[int]
    cached: Any = None  # what a backend keeps of the prompt

    def __call__(self, ids: Sequence[int]) -> Tensor:
        """The hidden states [rows, width] of the prompt and then of these ids."""
        return self.encoder.read_together([self], [ids])[0]


def fill_passes(texts: Sequence[Sequence[int]], most_rows: int) -> Iterator[list[Sequence[int]]]:
    """Groups texts, in order, into passes of `most_rows`. A longer text gets a pass to itself."""
    group: list[Sequence[int]] = []
    for ids in texts:
        if group and sum(map(len, group)) + len(ids) > most_rows:
            yield group
            group = []
        group.append(ids)
    if group:
        yield group
