"""How the verified sampler keeps within a block's steps.

With steps to spare, only the base model's own choice is accepted. With fewer, near misses are
accepted too ("lenient"). With too few even for that, drafts settle unverified ("unchecked").
"""

import math
from dataclasses import dataclass

_STRICT_RATE = 1.5  # tokens a pass that strict verifying keeps up with ease
_LENIENT_RATE = 3  # and that lenient verifying reaches at best
_NATS_PER_TOKEN_BEHIND = 3.0
_MOST_NATS = 7.0
_NATS_THAT_SAVE_HALF = 5.0  # of the drafts that strict verifying would reject, roughly


@dataclass(frozen=True)
class Budget:
    """What is left of a block when a pass begins."""

    positions: int  # still open
    passes: int  # this one included

    @property
    def share(self) -> int:
        """The tokens that each remaining pass must settle, on average."""
        return math.ceil(self.positions / self.passes)

    @property
    def tolerance(self) -> float:
        """How many nats below the base's own choice a draft may be, and still be accepted."""
        behind = self.positions / self.passes - _STRICT_RATE
        return min(max(behind * _NATS_PER_TOKEN_BEHIND, 0.0), _MOST_NATS)

    def needs(self, index: int) -> bool:
        """Whether this pass's share includes the draft `index` places after the front."""
        return index + 1 < self.share

    def acceptance(self, index: int, strictly: float) -> float:
        """The probability that a draft is accepted, given that under strict verifying."""
        lenience = self.tolerance if self.needs(index) else 0.0
        return 1 - (1 - strictly) * 0.5 ** (lenience / _NATS_THAT_SAVE_HALF)

    def due(self, verified: int) -> int:
        """How many tokens the pass must settle, given that verifying settled `verified`."""
        out_of_reach = self.positions - verified > (self.passes - 1) * _LENIENT_RATE
        return max(verified, self.share) if out_of_reach else verified
