"""What is said of an answer from another server."""

from typing_extensions import override

from engine.uses.chat import RemoteRun
from mercury_ui.views.run import RunView


class RemoteView(RunView[RemoteRun]):
    """It says how little a server tells."""

    @property
    @override
    def method(self) -> str:
        return f"{'Baseline' if self.run.baseline else 'Diffusion'} on {self.run.model.name}"

    @override
    def caveat(self) -> str | None:
        name = self.run.model.name
        if self.run.has_canvases:
            return (
                f"These are the canvases that {name} sent, with each one's new words lit. A server "
                "tells no confidences, nor which words have settled."
            )
        if not self.run.baseline:
            return f"{name} sent no canvases, so this shows its text as it arrived."
        return None

    @override
    def about_ending(self) -> str | None:
        if self.run.has_canvases and self.run.finish_reason == "cancelled":
            return "Stopped. This is the last canvas that arrived, with any noise in it."
        return super().about_ending() if self.run.finish_reason != "stop" else None


VIEWS = {RemoteRun: RemoteView}
