"""The models that one server holds, and what its visitors may do with them."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from threading import Event

from engine import Model, PlaygroundError
from engine.decoding.relay import relay
from engine.generation import Writer
from engine.measure.compare import default_baseline, open_baseline
from engine.measure.pace import measure_pace
from engine.models.hub import Report, is_folder, is_on_disk
from engine.models.loading import hub_name, open_model
from engine.models.remote import Endpoint, RemoteModel
from engine.runtime.device import Placement, choose_placement
from mercury_ui.choice import Choice, remember
from mercury_ui.worker import Worker

Progress = tuple[str, float]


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
        self.pace = measure_pace(model)
        self._rival: tuple[tuple[str, str], Model] | None = None

    def placement(self, precision: str) -> Placement:
        return choose_placement(str(self.model.device), precision)

    def fetch(self, choice: Choice, report: Report) -> Model:
        """Downloads and checks a model, while the present one goes on working."""
        self._permit(choice.model)
        placement = self.placement(choice.precision)
        return open_model(choice.model, placement, choice.family, baseline=False, report=report)

    def switch(self, new: Model, choice: Choice, cancel: Event) -> Iterator[Progress]:
        """Work for the model's thread. If it fails, the old model stays."""

        def adopt(emit: Callable[[Progress], None]) -> None:
            try:
                new.load(lambda text, share: emit((text, share)))
                emit(("Warming up", 1.0))
                pace = measure_pace(new) if new.chats else self.pace
            except BaseException:
                new.retire()
                self.model.load()
                raise
            leaving = [self.editor, self.model] if new.chats else [self.editor]
            self.editor = None if new.chats else new
            if new.chats:
                self.model, self.pace, self._rival = new, pace, None
                with suppress(PlaygroundError):  # an unwritable folder costs only the memory of it
                    remember(choice)
            for old in filter(None, leaving):
                old.retire()

        yield from relay(adopt, cancel, wait_for_exit=True)

    def lane(self, name: str) -> Writer:
        """The model that is loaded, or an endpoint."""
        if name in self.endpoints:
            return RemoteModel(self.endpoints[name], self.worker.lent)
        return self.model

    def rival(self, lane: Writer, name: str, report: Report) -> Writer:
        """The baseline for `lane`: an endpoint, a hub id, a folder, or the default if empty."""
        if name in self.endpoints:
            return self.lane(name)
        if not name and self.model.writes_left_to_right:
            return self.model
        if "://" in name:
            raise PlaygroundError("The page takes no URL. Start the app with --endpoint NAME=URL.")
        key = lane.identity.name, name
        if self._rival and self._rival[0] == key:
            return self._rival[1]
        if name or self.restricted:
            self._permit(name or default_baseline(lane) or "")
        rival = open_baseline(lane, name, self.model.placement, report)
        if rival is not self.model:
            self._rival = key, rival  # the last one's weights go once no race refers to it
        return rival

    def _permit(self, name: str) -> None:
        is_path = is_folder(name) or name.startswith(("/", ".", "~")) or name.count("/") > 1
        if self.restricted and (is_path or not is_on_disk(hub_name(name))):
            raise PlaygroundError(
                "This server is open to anyone, so visitors cannot load folders or start "
                "downloads. Choose a model that is downloaded."
            )
