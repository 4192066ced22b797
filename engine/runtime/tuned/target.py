"""The sizes that follow from this processor's vector instructions.

AVX-512 VNNI multiplies bytes, four to a lane. AVX2's byte product saturates, so there both sides
are widened to 16 bits, two to a lane. Either way the sums are exact.
"""

from engine.runtime.device import cpu_has_vnni

VNNI = cpu_has_vnni()
LANES = 16 if VNNI else 8  # 32-bit numbers in a register
PANEL = 2 * LANES  # a matrix's outputs are computed this many at a time
GROUP = 4 if VNNI else 2  # inputs that one instruction multiplies and adds in each lane
LEVEL_BYTES = 4 // GROUP  # of a quantised activation
TILE_ROWS = 8 if VNNI else 6  # rows whose sums fit in the registers
FLOAT_TILE = 8
CHEAP_ROWS = 14 if VNNI else 5  # that hide behind the wait for memory, on 2 cores
