"""The models that one server holds, and what its visitors may do with them."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from threading import Event

from engine import Model, PlaygroundError
from engine.actions.loading import location_of, open_model
from engine.decoding.relay import relay
from engine.measure.race.runner import open_baseline
from engine.measure.sweep.estimate import measure_pass_times
from engine.models.hub import Report, is_folder, is_on_disk
from engine.models.model import Writer
from engine.models.remote import Endpoint, RemoteModel
from engine.runtime.device import Placement, choose_placement
from mercury_ui.server.choice import Choice, remember
from mercury_ui.server.worker import Worker

LoadProgress = tuple[str, float]


class Host:
    """`restricted`: anyone can reach the page, so it loads no folder and starts no download."""

    def __init__(
        self,
        model: Model,
        worker: Worker,
        endpoints: Mapping[str, Endpoint] | None = None,
        restricted: bool = False,
    ) -> None:
        self.model = model
        self.editor: Model | None = None  # a masked LM, for the Edit tab only
        self.worker = worker
        self.endpoints = dict(endpoints or {})
        self.restricted = restricted
        self.pass_times = measure_pass_times(model)
        self._rival: tuple[tuple[str, str], Writer] | None = None

    def placement(self, precision: str) -> Placement:
        return choose_placement(str(self.model.device), precision)

    def fetch(self, choice: Choice, report: Report) -> Model:
        """Downloads and checks a model, while the present one goes on working."""
        self._permit(choice.model)
        placement = self.placement(choice.precision)
        return open_model(choice.model, placement, choice.family, baseline=False, report=report)

    def switch(self, new: Model, choice: Choice, cancel: Event) -> Iterator[LoadProgress]:
        """Work for the model's thread. If it fails, the old model stays."""

        def adopt(emit: Callable[[LoadProgress], None]) -> None:
            try:
                new.load(lambda text, share: emit((text, share)))
                emit(("Warming up", 1.0))
                pass_times = measure_pass_times(new) if new.chats else self.pass_times
            except BaseException:
                new.retire()
                self.model.load()
                raise
            leaving = [self.editor, self.model] if new.chats else [self.editor]
            self.editor = None if new.chats else new
            if new.chats:
                self.model, self.pass_times, self._rival = new, pass_times, None
                with suppress(PlaygroundError):  # an unwritable folder costs only the memory of it
                    remember(choice)
            for old in filter(None, leaving):
                old.retire()

        yield from relay(adopt, cancel, wait_for_exit=True)

    def writer(self, name: str) -> Writer:
        """The model that is loaded, or an endpoint."""
        if name in self.endpoints:
            return RemoteModel(self.endpoints[name], self.worker.lent)
        return self.model

    def rival(self, writer: Writer, name: str, report: Report) -> Writer:
        """The baseline for `writer`: an endpoint, a hub id, a folder, or the default if empty."""
        if name in self.endpoints:
            return self.writer(name)
        if not name and self.model.writes_left_to_right:
            return self.model
        if "://" in name:
            raise PlaygroundError("The page takes no URL. Start the app with --endpoint NAME=URL.")
        key = writer.identity.name, name
        if self._rival and self._rival[0] == key:
            return self._rival[1]
        if name or self.restricted:
            self._permit(name or writer.default_baseline or "")
        rival = open_baseline(writer, name, self.model.placement, report)
        if rival is not self.model:
            self._rival = key, rival  # the last one's weights go once no race refers to it
        return rival

    def _permit(self, name: str) -> None:
        is_path = is_folder(name) or name.startswith(("/", ".", "~")) or name.count("/") > 1
        if self.restricted and (is_path or not is_on_disk(location_of(name))):
            raise PlaygroundError(
                "This server is open to anyone, so visitors cannot load folders or start "
                "downloads. Choose a model that is downloaded."
            )
