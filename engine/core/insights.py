"""What the model was asked about a run afterwards: which tokens clash, and what one depended on."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Clash:
    """A token that no longer fits once the others of its pass are visible."""

    step: int  # at which it settled, from 1
    position: int
    before: float  # its probability in that pass
    after: float  # and with its pass-mates in place


@dataclass(frozen=True)
class Influence:
    """What masking some positions does to a token."""

    positions: tuple[int, ...]  # one, or all those of a group that is guessed as one value
    without: float  # the token's probability then


@dataclass(frozen=True)
class Dependence:
    """What a token depended on, of all that was visible when it settled."""

    step: int
    position: int
    probability: float  # with all of that in place
    influences: tuple[Influence, ...]  # the strongest first
    tried: int  # the nearest are tried first, for as long as there is time
    visible: int


@dataclass
class Insights:
    """The findings about a run. Each takes extra passes, so it is measured only on request."""

    clashes: list[Clash] | None = None  # None until they are measured
    dependences: list[Dependence] = field(default_factory=list)
