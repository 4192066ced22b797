"""The Saved tab: recent runs, races and sweeps, and files from elsewhere."""

from dataclasses import asdict
from functools import partial
from pathlib import Path

import gradio as gr
from anyio import to_thread

from engine import Model, PlaygroundError, Run
from engine.actions.generation import decode
from engine.actions.loading import is_downloaded
from engine.actions.revision import rerun, settings_on
from engine.measure.race.result import Race
from engine.measure.race.runner import Rival, new_race
from engine.measure.saved import Saved, open_saved_or_tour
from engine.measure.sweep.plan import Sweep
from engine.measure.tour import Tour
from engine.uses import use_of
from engine.uses.use import LOOKUP, SAME
from mercury_ui.page.parts.race_stage import RaceStage
from mercury_ui.page.parts.side_by_side_stage import SideBySideStage
from mercury_ui.page.parts.stage import Stage
from mercury_ui.page.plumbing.jobs import Jobs, Outcome
from mercury_ui.page.plumbing.kept import PerTab
from mercury_ui.page.plumbing.progress import wait_for_model
from mercury_ui.page.plumbing.uploads import read_upload
from mercury_ui.page.plumbing.widgets import Updates, listen, widget
from mercury_ui.page.tabs.explore import Explore
from mercury_ui.server import library
from mercury_ui.server.host import Host
from mercury_ui.server.tours import keep_tour
from mercury_ui.views.messages import Update, message


class SavedRuns:
    """The list, beside a viewer."""

    def __init__(self, host: Host, tab: gr.Tab, tabs: gr.Tabs, explore: Explore) -> None:
        self._host, self._tabs, self._explore = host, tabs, explore
        self.jobs = Jobs(host.worker)
        self._pages = gr.State([1])  # how many pages of the list are shown
        self._on_screen = PerTab(list[str])  # the id of what the viewer shows
        with gr.Row(elem_classes=["studio", "library-saved"]):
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
                self._search = gr.Textbox(
                    label="Search",
                    placeholder="Search titles, prompts and answers",
                    show_label=False,
                    max_lines=1,
                    elem_id="saved-search",
                )
                events = ("choose", "again", "discard", "older", "rename", "refresh")
                self._list = widget("page/saved", "saved-list", events)
            with gr.Column(min_width=0, elem_classes=["stage", "viewer"]):
                self._stage = Stage(self.jobs, "saved-", "viewer")
                self._race = RaceStage(self.jobs, "saved-race-", viewer=True)
                self._side_by_side = SideBySideStage(self.jobs, "saved-")

        state = {self._pages, self._search}
        outputs = [
            self._list,
            tabs,
            *self._stage.outputs,
            *self._race.outputs,
            *self._side_by_side.outputs,
            *explore.shown,
        ]
        listen([tab.select], self._refresh, state, outputs, self._notice)
        listen([self._list.choose], self._choose, state, outputs, self._notice)
        listen([self._list.again], self._again, state, outputs, self._notice)
        listen([self._list.discard], self._discard, state, outputs, self._notice)
        listen([self._list.older], self._show_older, state, outputs, self._notice)
        listen([self._list.rename], self._rename, state, outputs, self._notice)
        searched = [self._search.change, self._list.refresh]
        listen(searched, self._refresh, state, [self._list], self._notice, only_latest=True)
        uploaded = {*state, self._upload}
        listen(
            [self._upload.upload], self._open_file, uploaded, outputs, self._notice, preprocess=True
        )
        stop.click(self.jobs.stop, queue=False)

    def leave(self, request: gr.Request) -> None:
        """Ends a closed browser tab's work."""
        self.jobs.stop(request)
        self._on_screen.forget(request)

    def _emptied(self) -> Update:
        return self._stage.blank() | self._race.hidden() | self._side_by_side.hidden()

    def _listing(self, values: Update) -> Update:
        search = values[self._search] or ""
        entries, older = library.recent(values[self._pages][0] * library.LISTED, search)
        shown = [asdict(entry) | {"searched": None} for entry in entries]
        return {self._list: message(entries=shown, older=older, search=search)}

    async def _rename(self, values: Update, event: gr.EventData) -> Updates:
        library.rename(event.id, str(event.title))
        yield self._refresh(values)

    async def _refresh(self, values: Update) -> Updates:
        yield await to_thread.run_sync(self._listing, values)

    async def _show_older(self, values: Update) -> Updates:
        values[self._pages][0] += 1
        yield self._refresh(values)

    async def _discard(self, values: Update, request: gr.Request, event: gr.EventData) -> Updates:
        library.delete(event.id)
        if event.id in self._on_screen[request] and not self.jobs.is_busy(request):
            yield self._emptied()
        view = self._explore.view
        if event.id in str(view.explorations[request].links) and not self._explore.jobs.is_busy(
            request
        ):
            yield view.close(request)
        yield self._refresh(values)

    async def _choose(self, values: Update, request: gr.Request, event: gr.EventData) -> Updates:
        saved = await to_thread.run_sync(library.fetch, event.id)
        yield await to_thread.run_sync(self._show, saved, values, request)
        self._on_screen[request].append(event.id)  # a file of an earlier version has another id

    async def _open_file(self, values: Update, request: gr.Request) -> Updates:
        saved = await to_thread.run_sync(
            read_upload, open_saved_or_tour, Path(values[self._upload])
        )
        if isinstance(saved, Tour):
            await to_thread.run_sync(keep_tour, saved)
            yield {self._notice: message(info="It is a tour, and is now under My tours.")}
            return
        yield await to_thread.run_sync(self._show, saved, values, request)

    def _show(self, saved: Saved, values: Update, request: gr.Request) -> Update:
        if isinstance(saved, Sweep):
            shown = self._explore.show_saved(saved, request)
            shown[self._tabs] = gr.update(selected="explore")
        elif self.jobs.is_busy(request):
            raise PlaygroundError("A run is playing here. Wait for it, or press Stop.")
        elif isinstance(saved, Run):
            shown = self._emptied() | self._stage.replay(saved) | self._stage.result(saved)
        elif isinstance(saved, Race):
            shown = self._emptied() | self._race.show(saved)
        else:
            shown = self._emptied() | self._side_by_side.show(saved)
        if not isinstance(saved, Sweep):
            self._on_screen[request][:] = [library.id_of(saved)]
        return shown | self._listing(values) | {self._notice: message()}

    async def _again(self, values: Update, request: gr.Request, event: gr.EventData) -> Updates:
        saved = await to_thread.run_sync(library.fetch, event.id)
        if not isinstance(saved, Run | Race):
            raise PlaygroundError("Only a run or a race can be run again from here.")
        maker = (saved if isinstance(saved, Run) else saved.diffusion).model
        yield wait_for_model(
            self._host, use_of(maker), self.jobs.new_stop_signal(request), self._notice
        )
        model = self._host.models[use_of(maker)]
        note = f"It was made with {maker.name}, and runs now on {model.identity.name}."
        yield {self._notice: message(info=note if maker.name != model.identity.name else None)}
        if isinstance(saved, Race):
            rival = await to_thread.run_sync(self._same_opponent, model, saved)
            settings = settings_on(model, saved.diffusion)
            race = new_race(model, rival, saved.diffusion.messages, settings)
            yield self._emptied()
            yield self._race.race(request, model, rival, race, self._notice)
            again: Saved = race
        else:
            yield self._emptied()
            again = run = await to_thread.run_sync(rerun, model, saved)
            yield self._play(model, run, request)
        self._on_screen[request][:] = [await to_thread.run_sync(library.id_of, again)]
        yield self._refresh(values)

    def _same_opponent(self, model: Model, race: Race) -> Rival:
        """It is never swapped for another, and never downloaded unasked."""
        theirs, name = race.baseline.model, race.baseline.model.base_model
        if race.baseline.with_lookups or race.same_weights:
            name = LOOKUP if race.baseline.with_lookups else SAME
        elif not race.baseline.has_passes and theirs.name in self._host.endpoints:
            name = theirs.name
        elif not race.baseline.has_passes or not is_downloaded(name):
            raise PlaygroundError(
                f"Its opponent, {theirs.name}, is not on this server. Choose one under Compare."
            )
        return self._host.rival(model, name, lambda *_: None)

    async def _play(self, model: Model, run: Run, request: gr.Request) -> Updates:
        outcome = Outcome()
        yield self._stage.play(request, partial(decode, model, run, from_start=True), outcome)
        if outcome.problem:
            yield {self._notice: message(error=outcome.problem)}
        if run.has_output and not outcome.replaced:
            yield await to_thread.run_sync(self._stage.result, run)
