"""How the verified sampler spends a block's steps."""

import math
from dataclasses import dataclass

# Paces, in tokens a pass: what strict checking keeps up with ease, and lenient checking at best.
_STRICT_PACE = 1.5
_LENIENT_PACE = 3
_NATS_PER_PACE = 3.0
_MOST_NATS = 7.0
_NATS_THAT_SAVE_HALF = 5.0  # of the drafts that strict checking would take back, roughly


@dataclass(frozen=True)
class Budget:
    positions: int  # still open in the block
    passes: int  # left for it, this one included

    @property
    def share(self) -> int:
        return math.ceil(self.positions / self.passes)

    @property
    def tolerance(self) -> float:
        """How many nats below the base's own choice a draft may be, and still be kept."""
        behind = self.positions / self.passes - _STRICT_PACE
        return min(max(behind * _NATS_PER_PACE, 0.0), _MOST_NATS)

    def needs(self, index: int) -> bool:
        """Whether keeping pace needs the draft that stands `index` places after the front."""
        return index + 1 < self.share

    def chance_to_stand(self, index: int, strictly: float) -> float:
        lenience = self.tolerance * self.needs(index)
        return 1 - (1 - strictly) * 0.5 ** (lenience / _NATS_THAT_SAVE_HALF)

    def due(self, checked: int) -> int:
        """How many tokens the pass must settle, given that checking settled `checked`."""
        out_of_reach = self.positions - checked > (self.passes - 1) * _LENIENT_PACE
        return max(checked, self.share) if out_of_reach else checked
