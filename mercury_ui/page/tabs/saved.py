"""The Saved tab: recent runs, races and sweeps, and files from elsewhere."""

from dataclasses import asdict
from pathlib import Path

import gradio as gr
from anyio import to_thread

from engine import Model, PlaygroundError, Run
from engine.actions.revision import rerun, settings_on
from engine.measure.race.result import Race
from engine.measure.race.runner import new_race
from engine.measure.saved import Saved, open_saved
from engine.measure.sweep.plan import Sweep
from mercury_ui.page.parts.race_stage import RaceStage
from mercury_ui.page.parts.stage import Stage, single_run
from mercury_ui.page.plumbing.jobs import Jobs, Outcome
from mercury_ui.page.plumbing.uploads import read_upload
from mercury_ui.page.plumbing.widgets import Updates, listen, widget
from mercury_ui.page.tabs.explore import Explore
from mercury_ui.server import library
from mercury_ui.server.host import Host
from mercury_ui.views.messages import Update, message


class SavedRuns:
    def __init__(self, host: Host, tab: gr.Tab, tabs: gr.Tabs, explore: Explore) -> None:
        self._host, self._tabs, self._explore = host, tabs, explore
        self.jobs = Jobs(host.worker)
        with gr.Row(elem_classes="studio"):
            with gr.Column(scale=0, min_width=0, elem_classes="side"):
                with gr.Row(elem_classes="actions"):
                    self._upload = gr.UploadButton(
                        "Open a file",
                        variant="primary",
                        scale=2,
                        min_width=0,
                        elem_id="saved-upload",
                    )
                    stop = gr.Button("Stop", min_width=0, elem_id="saved-stop")
                self._notice = widget("page/notice", "saved-notice")
                self._list = widget("page/saved", "saved-list", ("choose", "again", "discard"))
            with gr.Column(min_width=0, elem_classes=["stage", "viewer"]):
                self._stage = Stage(self.jobs, "saved-", "viewer")
                self._race = RaceStage(self.jobs, "saved-race-", viewer=True)

        state = explore.view.state
        outputs = [
            self._list,
            tabs,
            *self._stage.outputs,
            *self._race.outputs,
            *explore.view.outputs,
        ]
        listen([tab.select], self._refresh, {state}, outputs, self._notice)
        listen([self._list.choose], self._choose, {state}, outputs, self._notice)
        listen([self._list.again], self._again, {state}, outputs, self._notice)
        listen([self._list.discard], self._discard, {state}, outputs, self._notice)
        uploaded = {state, self._upload}
        listen(
            [self._upload.upload], self._open_file, uploaded, outputs, self._notice, preprocess=True
        )
        stop.click(self.jobs.stop, queue=False, show_progress="hidden")

    def _listing(self) -> Update:
        return {self._list: message(entries=[asdict(entry) for entry in library.recent()])}

    async def _refresh(self, values: Update) -> Updates:
        yield await to_thread.run_sync(self._listing)

    async def _discard(self, values: Update, event: gr.EventData) -> Updates:
        library.delete(event.id)
        yield await to_thread.run_sync(self._listing)

    async def _choose(self, values: Update, request: gr.Request, event: gr.EventData) -> Updates:
        saved = await to_thread.run_sync(library.fetch, event.id)
        yield await to_thread.run_sync(self._show, saved, values, request)

    async def _open_file(self, values: Update, request: gr.Request) -> Updates:
        saved = await to_thread.run_sync(read_upload, open_saved, Path(values[self._upload]))
        yield await to_thread.run_sync(self._show, saved, values, request)

    def _show(self, saved: Saved, values: Update, request: gr.Request) -> Update:
        self.jobs.abandon(request)
        if isinstance(saved, Run):
            shown = self._race.hidden() | self._stage.replay(saved) | self._stage.result(saved)
        elif isinstance(saved, Race):
            shown = self._stage.blank() | self._race.show(saved)
        else:
            shown = self._show_sweep(saved, values, request)
        return shown | self._listing() | {self._notice: message()}

    def _show_sweep(self, sweep: Sweep, values: Update, request: gr.Request) -> Update:
        view = self._explore.view
        self._explore.jobs.abandon(request)
        exploration = values[view.state]
        exploration.status = f"Saved, from {sweep.model.device}, {sweep.model.precision}"
        exploration.links = library.downloads(sweep)
        return view.open(exploration, sweep) | {self._tabs: gr.update(selected="explore")}

    async def _again(self, values: Update, request: gr.Request, event: gr.EventData) -> Updates:
        model, saved = self._host.model, await to_thread.run_sync(library.fetch, event.id)
        if isinstance(saved, Sweep):
            raise PlaygroundError("A sweep is run from the Explore tab.")
        maker = (saved if isinstance(saved, Run) else saved.diffusion).model.name
        editor = self._host.editor
        if editor and editor.identity.name == maker:
            model = editor
        note = f"It was made with {maker}, and runs now on {model.identity.name}."
        yield {self._notice: message(info=note if maker != model.identity.name else None)}
        if isinstance(saved, Race):
            rival = await to_thread.run_sync(self._host.rival, model, "", lambda *_: None)
            settings = settings_on(model, saved.diffusion)
            race = new_race(model, rival, saved.diffusion.messages, settings)
            yield self._stage.blank()
            playing = self._race.race(request, model, rival, race, self._notice)
        else:
            yield self._race.hidden()
            playing = self._play(model, rerun(model, saved), request)
        yield playing
        yield await to_thread.run_sync(self._listing)

    async def _play(self, model: Model, run: Run, request: gr.Request) -> Updates:
        outcome = Outcome()
        yield self._stage.play(request, single_run(model, run), outcome)
        if outcome.problem:
            yield {self._notice: message(error=outcome.problem)}
        if run.answer_ids and not outcome.replaced:
            yield await to_thread.run_sync(self._stage.result, run)
