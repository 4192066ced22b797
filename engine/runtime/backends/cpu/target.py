"""The sizes that follow from this processor's vector instructions.

x86 multiplies unsigned bytes (weights) by signed ones (activations), and Arm's NEON signed by
signed. NEON and VNNI add the products in 32 bits. AVX2 and plain AVX-512 add them in 16, and widen
once a block, so there a row's scale leaves room for a block's sums. Either way the sums are exact.
"""

from engine.runtime.device import int8_instructions

_KIND = int8_instructions()
NEON, VNNI, AVX512 = _KIND == "NEON", _KIND == "AVX-512 VNNI", _KIND.startswith("AVX-512")
WIDE_SUMS = NEON or VNNI
LANES = 16 if AVX512 else 8  # 32-bit numbers in a vector, which for NEON is two registers
PANEL = 2 * LANES  # a matrix's outputs are computed this many at a time
# In the names of files that suit this kind alone.
VARIANT = "-neon" if NEON else "-vnni" if VNNI else f"-{PANEL}"
WEIGHT_EXCESS = 0 if NEON else 128  # added to each weight, to make it unsigned
GROUP = 4  # inputs that one instruction multiplies in each lane
BLOCK = 16  # inputs
# A block's int8 values, and then where its two 16-bit sums start.
BLOCK_BYTES = BLOCK if WIDE_SUMS else BLOCK + 4
TILE_ROWS = 5 if NEON else 8  # for NEON, their sums and a block of each take 25 of 32 registers
FLOAT_TILE = 8
CACHE_LINE = 64  # bytes
STRETCH = 64  # logits that are searched at a time
