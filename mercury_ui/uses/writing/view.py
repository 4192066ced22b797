"""What is said of a short piece that was written on a whole canvas."""

from itertools import groupby

from typing_extensions import override

from engine.uses.writing import WholeCanvasRun
from mercury_ui.views.run import RunView


class WholeCanvasView(RunView[WholeCanvasRun]):
    """Its lines keep their words from the first step to the last."""

    layout = "whole"

    @property
    @override
    def text(self) -> str:
        """An ellipsis stands for each stretch that has not settled."""
        run = self.run
        settled, parts = run.canvas().settled, [run.decode(run.prefix_ids)]
        for is_settled, span in groupby(range(run.settings.max_tokens), settled.__contains__):
            parts.append(run.decode([settled[at].id for at in span]) if is_settled else " …")
        return "".join(parts)

    @override
    def caveat(self) -> str | None:
        run = self.run
        if run.edits.noised or len(run.scores) < 2:
            return super().caveat()
        return (
            f"SmolLM2-360M chose number {run.chosen + 1} of {run.candidates} canvases. "
            "The time and the passes count them all, and the choosing."
        )


VIEWS = {WholeCanvasRun: WholeCanvasView}
