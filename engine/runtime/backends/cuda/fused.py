"""A pass in eight Triton kernels a layer, where PyTorch starts about forty."""

import torch
from torch import Tensor
from triton import cdiv, next_power_of_2
from typing_extensions import override

from engine.runtime.backends.cuda import kernels
from engine.runtime.backends.cuda.stack import RecordedLayers
from engine.runtime.linear import Linear
from engine.runtime.lora import Lora
from engine.runtime.windows import POSITION, embed_table

_TILE = kernels.TILE.value
_STEP_BYTES, _STAGES, _PARTS = 128, 3, 4  # within the 99 KB of shared memory of smaller GPUs
_MOST_PROGRAMS = 512  # a larger matrix gets broader ones, which read the rows less often
_KEY_BYTES = 16384  # at a time


class FusedLayers(RecordedLayers):
    """The layers as Triton kernels, eight for each."""

    path = "CUDA graphs of fused kernels"
    least_capacity = 2048  # attention reads only what is in use
    most_error = 0.2  # these kernels round otherwise than PyTorch's; a fault is far larger

    @override
    def hidden(self, table: Tensor, stores: list[Tensor], lora: Lora | None) -> Tensor:
        decoder = self.decoder
        x = embed_table(decoder, table, lora).float()  # the layers add to it in place
        rotation = decoder.rotation(table[None, :, POSITION])

        def project(index: int, name: str, rows: Tensor, add_to: Tensor | None = None) -> Tensor:
            matrix, gated = decoder.layers[index].projections[name], name == "gate_up"
            update = lora.factors(f"layers.{index}.{name}") if lora else None
            outputs = matrix.shape[0] // (1 + gated)
            out = rows.new_empty(len(rows), outputs) if add_to is None else add_to
            _product(rows, matrix, out, update, table, gated=gated, add=add_to is not None)
            return out

        with torch.cuda.device_of(x):
            for index, (layer, store) in enumerate(zip(decoder.layers, stores, strict=True)):
                qkv = project(index, "qkv", self._norm(x, layer.attention_norm))
                project(
                    index, "out", self._attend(qkv, layer.query_key_norm, rotation, table, store), x
                )
                project(index, "down", project(index, "gate_up", self._norm(x, layer.mlp_norm)), x)
            return self._norm(x, decoder.final_norm)

    @override
    def logits(self, hidden: Tensor) -> Tensor:
        head, rows = self.decoder.head, hidden.reshape(-1, hidden.shape[-1]).contiguous()
        out = rows.new_empty(len(rows), head.shape[0], dtype=torch.float32)
        with torch.cuda.device_of(rows):
            _product(rows, head, out)
        return out.view(*hidden.shape[:-1], head.shape[0])

    def _norm(self, x: Tensor, weight: Tensor) -> Tensor:
        out, epsilon = weight.new_empty(x.shape), self.decoder.shape.norm_epsilon
        kernels.norm[(len(x),)](
            x, weight, out, epsilon, len(weight), next_power_of_2(len(weight)), **_launch(x.device)
        )
        return out

    def _attend(
        self,
        qkv: Tensor,
        norm_weights: Tensor | None,
        rotation: tuple[Tensor, Tensor],
        table: Tensor,
        store: Tensor,
    ) -> Tensor:
        shape, rows, capacity = self.decoder.shape, len(qkv), store.shape[3]
        padded = max(next_power_of_2(shape.head_size), _TILE)
        sizes = shape.heads, shape.kv_heads, shape.head_size, padded
        kernels.rotate[rows, shape.heads + 2 * shape.kv_heads](
            qkv,
            norm_weights,
            *rotation,
            table,
            store,
            capacity,
            shape.norm_epsilon,
            *sizes,
            num_warps=1,
            **_launch(qkv.device),
        )
        out = qkv.new_empty(rows, shape.heads * shape.head_size)
        step = min(_KEY_BYTES // (padded * qkv.itemsize), 128)
        kernels.attend[cdiv(rows, _TILE), shape.heads](
            qkv,
            store,
            table,
            out,
            rows,
            capacity,
            shape.head_size**-0.5,
            *sizes,
            step,
            **_launch(qkv.device),
        )
        return out


def _launch(device: torch.device) -> dict[str, bool]:
    early = device.type == "cuda" and torch.cuda.get_device_capability(device)[0] >= 9
    return {"early": early, "launch_pdl": early}


def _product(
    x: Tensor,
    matrix: Linear,
    out: Tensor,
    update: tuple[Tensor, Tensor] | None = None,
    table: Tensor | None = None,
    *,
    gated: bool = False,
    add: bool = False,
) -> None:
    (rows, inputs), outputs = x.shape, out.shape[1]
    (a, b), rank = (update, len(update[0])) if update else ((None, None), 0)
    breadth = _TILE if outputs <= _TILE * _MOST_PROGRAMS else 2 * _TILE
    sizes = inputs, outputs, rank, next_power_of_2(max(rank, _TILE))
    kernels.product[cdiv(rows, _TILE), cdiv(outputs, breadth)](
        *(x, matrix.weight, matrix.bias, a, b, table, out, rows, *sizes, gated, add),
        *(breadth, _PARTS, _STEP_BYTES // x.itemsize),
        **_launch(x.device),
        num_warps=_PARTS,
        num_stages=_STAGES,
    )
