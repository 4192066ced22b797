"""What is said of a Sudoku."""

from typing_extensions import override

from engine import Run
from engine.core.words import counted
from engine.uses.sudoku import GridRun
from engine.uses.sudoku.solver import solutions
from mercury_ui.views.run import Judgement, RunView


class GridView(RunView[GridRun]):
    """It says whether the puzzle was solved."""

    layout = "grid"
    has_one_letter_tokens = True

    @property
    @override
    def title(self) -> str:
        return "A Sudoku"

    @property
    @override
    def method(self) -> str:
        return "Reading order" if self.run.baseline else super().method

    @override
    def judgement(self) -> Judgement | None:
        if self.run.finish_reason != "stop":
            return None
        if self.run.solved:
            return Judgement("ok", "✓ Solved")
        wrong = len(self.run.conflicts(self.run.canvas()))
        return Judgement("error", f"✗ Not solved: {wrong} cells break a rule")

    @override
    def about_ending(self) -> str | None:
        if self.run.finish_reason == "stop" and len(solutions(self.run.prompt_ids)) > 1:
            return "This puzzle has several solutions, and any of them counts."
        return super().about_ending()

    @override
    def outcome(self) -> str:
        return "solved" if self.run.solved else "not solved"

    @override
    def race_judgement(self, baseline: Run) -> Judgement:
        run = self.run
        won = run.solved and (run.seconds < baseline.seconds or not baseline.solved)
        text = f"Diffusion {_how_it_went(run)}. Reading order {_how_it_went(baseline)}."
        return Judgement("ok" if won else "unchecked", text)

    @override
    def race_explanations(self, baseline: Run) -> list[str]:
        return [
            "The baseline is the same weights, made to fill the first blank cell in each pass. "
            "That isolates the effect of order: it is not a model that was trained left to "
            "right. No solver, search or rule helps either lane."
        ]


def _how_it_went(run: Run) -> str:
    passes = counted(run.forward_passes, "pass")
    return f"solved it in {passes}" if run.solved else f"failed, after {passes}"


VIEWS = {GridRun: GridView}
