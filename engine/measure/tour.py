"""A tour: scenes to present, each with its own copy of what it plays."""

from dataclasses import dataclass, field

from pydantic import with_config

from engine.actions.run_files import AnyRun
from engine.core.documents import JSON_RULES
from engine.core.runs import Run
from engine.measure.race.result import Race
from engine.measure.side_by_side import SideBySide
from engine.measure.sweep.plan import Sweep

FORMAT = "mercury-playground-tour"
VERSION = 2

Recording = Run | Race | SideBySide | Sweep


@with_config(JSON_RULES)
@dataclass(kw_only=True)
class Scene:
    """One scene of a tour. It plays a recording, or else shows `points`: headings with text."""

    id: str = ""  # by which edits name it, wherever it has moved
    title: str
    caption: str = ""
    hardware: str = ""  # that it was recorded on, where more is known than its model says
    run: AnyRun | None = None
    race: Race | None = None
    side_by_side: SideBySide | None = None
    sweep: Sweep | None = None
    measure: str | None = None  # that the sweep is charted by
    by_steps: bool | None = None  # and whether against steps or speed
    points: list[tuple[str, str]] = field(default_factory=list)

    @classmethod
    def of(cls, recording: Recording, title: str, caption: str = "", hardware: str = "") -> "Scene":
        """The scene that plays this."""
        scene = cls(title=title, caption=caption, hardware=hardware)
        kinds = {"run": Run, "race": Race, "side_by_side": SideBySide, "sweep": Sweep}
        setattr(
            scene, next(n for n, kind in kinds.items() if isinstance(recording, kind)), recording
        )
        return scene

    @property
    def recording(self) -> Recording | None:
        """What it plays."""
        return self.run or self.race or self.side_by_side or self.sweep

    @property
    def lead(self) -> Run | None:
        """The run whose request the scene is about."""
        if self.side_by_side:
            return self.side_by_side.careful
        return self.race.diffusion if self.race else self.run


@with_config(JSON_RULES)
@dataclass
class Tour:
    """A conclusion, if it has one, is shown after the last scene."""

    title: str
    scenes: list[Scene] = field(default_factory=list)
    conclusion: str = ""

    def __post_init__(self) -> None:
        """Gives each scene an id, since those of version 1 had none."""
        for place, scene in enumerate(self.scenes):
            scene.id = scene.id or str(place)
