"""What is said of one run. A use whose runs read differently subclasses `RunView`."""

from typing import Any, Generic, Literal, NamedTuple, TypeVar

from engine import Run
from engine.core.figures import count_checks, is_verifiable, restored_share, unverified_tokens
from engine.core.frames import Canvas
from engine.measure.race.result import word_diff
from mercury_ui.uses import front_end_plug_ins

RunT = TypeVar("RunT", bound=Run)


class Judgement(NamedTuple):
    """Whether something is right, in a few words."""

    level: Literal["ok", "error", "unchecked"]
    text: str


class RunView(Generic[RunT]):
    """The words for a run of growing text, and how the front ends lay it out."""

    layout = "masks"  # how the player draws it; a use's `view.js` may add to the layouts
    file_ending = "txt"  # of the answer, when it is exported alone
    has_one_letter_tokens = False

    def __init__(self, run: RunT) -> None:
        self.run = run

    @property
    def title(self) -> str:
        """What was asked."""
        return self.run.messages[-1].content

    @property
    def method(self) -> str:
        """How it was decoded, by its name in the field."""
        if self.run.baseline:
            return "Left to right, with lookups" if self.run.with_lookups else "Left to right"
        return "Diffusion drafts, verified" if self.run.settings.verifies else "Masked diffusion"

    @property
    def text(self) -> str:
        """The answer as its card shows it."""
        return self.run.text

    def drawing(self) -> dict[str, Any]:
        """What its layout in the player needs, beyond the frames."""
        return {}

    def frame_drawing(self, canvas: Canvas) -> dict[str, Any]:
        """The same, for the canvas after one frame."""
        return {}

    def parse_state(self, canvas: Canvas) -> str | None:
        """Whether this canvas parses, as "ok" or "error", where its code is not the usual text."""
        return None

    def answer_body(self, answer: Run) -> dict[str, Any] | None:
        """Data for the use's `view.js` to draw in place of an answer's text.

        `answer` is this run, or a baseline that raced it.
        """
        return None

    def judgement(self) -> Judgement | None:
        """What the use's rules say of the finished answer. With none, the checks speak."""
        return None

    def caveat(self) -> str | None:
        """What a reader must know, to take the answer and its figures rightly."""
        if (share := restored_share(self.run)) is None:
            return None
        masks = len(self.run.edits.noised)
        return (
            f"{round(share * masks)} of {masks} masks ({share:.0%}) came back as they were. The "
            "others are the model's guesses, and may say what the text never did."
        )

    def about_ending(self) -> str | None:
        """Whatever is unusual about how it ended."""
        run = self.run
        if run.finish_reason == "cancelled":
            return "Stopped. This is the text that had settled."
        if run.finish_reason == "length" and not run.pinned:
            return f"Cut off at the answer length, {run.settings.max_tokens} tokens."
        if not run.text.strip():
            advice = "more steps" if run.settings.verifies else "ranking end tokens last"
            return f"The model ended its answer without a word. Try {advice}, or another prompt."
        is_verified = run.settings.verifies and not run.baseline
        if is_verified and count_checks(run)["unchecked"] > run.token_count / 3:
            return "With so few steps, many tokens settled unchecked, and the text falls apart."
        return None

    def outcome(self) -> str:
        """How far the answer can be trusted, in a word or two for the terminal."""
        run, checks = self.run, count_checks(self.run)
        if run.baseline:
            return "left to right"
        if not is_verifiable(run):
            return "masked diffusion"
        if unverified_tokens(run):
            return f"{checks['lenient']} lenient, {checks['unchecked']} unchecked"
        return "same text as left to right" if run.model.rounds_alike else "every token verified"

    def terminal_lines(self) -> list[str]:
        """Details for the terminal to print under the answer."""
        parts = word_diff(self.run.original, self.run.text) if self.run.edits.noised else []
        return [f"{mark}: {words.strip()}" for mark, words in parts if mark != "same"]

    def race_judgement(self, baseline: Run) -> Judgement | None:
        """The headline of a finished race, where speed and text do not say enough."""
        return None

    def race_explanations(self, baseline: Run) -> list[str]:
        """What a reader of its race must know, if the usual explanations do not apply."""
        return []


def view_class(kind: type[Run]) -> type[RunView[Any]]:
    """The view that a use's `view.py` lists for this kind of run under `VIEWS`, or the usual."""
    listed = (module.VIEWS.get(kind) for module in front_end_plug_ins("view").values())
    return next(filter(None, listed), RunView)


def view_of(run: Run) -> RunView[Any]:
    """What is said of this run."""
    return view_class(type(run))(run)
