"""The sizes that follow from this processor's vector instructions.

All kinds multiply unsigned bytes (weights) by signed ones (activations). VNNI adds the products in
32 bits. AVX2 and plain AVX-512 add them in 16, and widen once a block, so there a row's scale
leaves room for a block's sums. Either way the sums are exact.
"""

import torch

from engine.runtime.device import cpu_has_vnni

VNNI = cpu_has_vnni()
AVX512 = VNNI or torch.backends.cpu.get_cpu_capability() == "AVX512"
LANES = 16 if AVX512 else 8  # 32-bit numbers in a register
PANEL = 2 * LANES  # a matrix's outputs are computed this many at a time
VARIANT = "-vnni" if VNNI else f"-{PANEL}"  # in the names of files that suit this kind alone
GROUP = 4  # inputs that one instruction multiplies in each lane
BLOCK = 16  # inputs
BLOCK_BYTES = BLOCK if VNNI else BLOCK + 4  # its int8 values, then where its two 16-bit sums start
TILE_ROWS = 8
FLOAT_TILE = 8
STRETCH = 64  # logits that are searched at a time
CHEAP_ROWS = 10 if VNNI else 4  # that hide behind the wait for memory, on 2 cores
