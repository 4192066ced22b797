"""The models that one server holds, one for each use, and what its visitors may do with them."""

import asyncio
import logging
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from threading import Event, Lock, Thread

from engine import Model, PlaygroundError, Settings
from engine.actions.best_of import CHOOSER
from engine.actions.loading import location_of, open_model
from engine.decoding.relay import relay
from engine.decoding.scheduler import Work
from engine.measure.race.runner import Rival, baseline_choice, open_baseline
from engine.measure.sweep.estimate import measure_pass_times
from engine.models.catalogue import find_entry
from engine.models.hub import Report, is_folder, is_on_disk
from engine.models.model import Responder
from engine.models.remote import Endpoint, RemoteModel
from engine.runtime.device import Placement, choose_placement
from engine.uses import USES
from engine.uses.chat import BUILTIN, BUILTIN_BASE, CHAT
from engine.uses.use import SAME, Use
from mercury_ui.server.choice import Choice, remember
from mercury_ui.server.worker import Worker

LoadProgress = tuple[str, float]  # what is going on, and the share of it that is done

_log = logging.getLogger(__name__)


class Host:
    """One model for each use.

    Where no model was chosen for a use, the one that we ship is loaded when first wanted.

    `restricted`: anyone can reach the page, so it loads no folder and downloads no other model.
    """

    def __init__(
        self,
        model: Model | None,
        worker: Worker,
        endpoints: Mapping[str, Endpoint] | None = None,
        restricted: bool = False,
        placement: Placement | None = None,
    ) -> None:
        self.worker, self.endpoints, self.restricted = worker, dict(endpoints or {}), restricted
        self.models: dict[Use, Model] = {model.use: model} if model else {}
        self.pass_times = {use: measure_pass_times(held) for use, held in self.models.items()}
        # What the API answers with unless it is told otherwise.
        self.default_use: Use = model.use if model and model.use.takes_requests else CHAT
        self.progress: dict[Use, LoadProgress] = {}
        self._placement = placement or (model.placement if model else choose_placement())
        self._preparing: dict[Use, Future[Model]] = {}
        self._lock = Lock()
        self.usual_endpoint = ""  # the one that answers on the first tab, if the server names one
        self._remotes: dict[str, RemoteModel] = {}
        self._rival: tuple[tuple[str, str], Rival] | None = None

    def serving(self, use: Use) -> Use:
        """The use with the name and the limits of the model that serves it, or that will."""
        return self.models[use].use if use in self.models else use

    def use_of(self, name: str) -> Use | None:
        """The use that the model of this name serves, or will. It may be named by its hub id."""
        names = (name, entry.name) if (entry := find_entry(name)) else (name,)
        for use in (self.default_use, *USES.values()):
            serving = self.serving(use).model_name
            if serving in names or (entry and entry == find_entry(serving)):
                return use
        return None

    @property
    def _chat_chooses(self) -> bool:
        return self.serving(CHAT).model_name == CHOOSER

    def helpers(self, settings: Settings) -> list[Use]:
        """The other uses whose models must be ready for a run with these settings."""
        return [CHAT] if settings.best_of > 1 and self._chat_chooses else []

    def prepare(self, use: Use) -> "Future[Model]":
        """The model for this use. If it is not ready, its download and loading start now."""
        with self._lock:
            if use in self._preparing:
                return self._preparing[use]
            future: Future[Model] = Future()
            future.set_running_or_notify_cancel()  # others may be waiting for it too
            if use in self.models:
                future.set_result(self.models[use])
            else:
                self._preparing[use] = future
                self.progress[use] = f"Looking for {use.model_name}", 0.0
                Thread(target=self._open_shipped, args=[use, future], daemon=True).start()
            return future

    def _open_shipped(self, use: Use, future: "Future[Model]") -> None:
        name = use.model_name

        def report(text: str, share: float) -> None:
            self.progress[use] = text, share

        async def load(model: Model) -> None:
            report(f"Loading {name}", 0.0)
            job = self.worker.submit(partial(self._take, model, replacing=False), admitted=True)
            async for *_, (text, share) in job.batches():
                report(f"Loading {name}. {text}", share)

        failure = PlaygroundError(f"{name} did not load; the server's log says why.")
        try:
            asyncio.run(load(open_model(name, self._placement, report=report)))
        except PlaygroundError as error:
            failure = error
        except Exception:
            _log.exception("A model did not load")
        with self._lock:
            del self._preparing[use]
        if use in self.models:
            future.set_result(self.models[use])
        else:
            future.set_exception(failure)

    def placement(self, precision: str) -> Placement:
        """This server's device, at another precision."""
        usual = self._placement
        return choose_placement("auto" if usual.is_automatic else str(usual.device), precision)

    def fetch(self, choice: Choice, report: Report) -> Model:
        """Downloads and checks a model, while the present ones go on working."""
        self._permit(choice.model)
        placement = self.placement(choice.precision)
        return open_model(choice.model, placement, choice.family, baseline=False, report=report)

    def switch(self, new: Model, choice: Choice, cancel: Event) -> Work[LoadProgress]:
        """Lets `new` take over its use. If that fails, the old model stays.

        It is work for the model's thread.
        """
        yield from self._take(new, cancel, replacing=True)
        if self.models.get(CHAT) is new:
            with suppress(PlaygroundError):  # an unwritable folder costs only the memory of it
                remember(choice)

    def _take(self, new: Model, cancel: Event, replacing: bool) -> Work[LoadProgress]:
        old = self.models.get(new.use)

        def adopt(emit: Callable[[LoadProgress], None]) -> None:
            try:
                new.load(lambda text, share: emit((text, share)))
                emit(("Warming up", 1.0))
                self.pass_times[new.use] = measure_pass_times(new)
            except BaseException:
                new.residence.retire()
                if old:
                    old.load()
                raise
            self.models[new.use], self._rival = new, None
            for model in self.models.values():  # so that the chooser is in memory once
                model.chooser = self.models.get(CHAT) if self._chat_chooses else None
            if old:
                old.residence.retire()

        if replacing or not old:
            yield from relay(adopt, cancel, wait_for_exit=True)

    def connect(self, endpoint: Endpoint) -> None:
        """Adds another server, if it answers."""
        self._remotes[endpoint.name] = RemoteModel(endpoint)
        self.endpoints[endpoint.name] = endpoint

    def about_server(self, name: str) -> str:
        """What a server is, once it has been asked."""
        return self._remotes[name].about if name in self._remotes else ""

    def remote(self, name: str) -> RemoteModel:
        """One of the endpoints."""
        if name not in self._remotes:  # each remembers what its server refuses
            self._remotes[name] = RemoteModel(self.endpoints[name])
        return self._remotes[name]

    def rival(self, responder: Responder, name: str, report: Report) -> Rival:
        """The baseline of this name: an endpoint, a hub id, a folder, or the default if empty."""
        if name in self.endpoints:
            return Rival(self.remote(name))
        if "://" in name:
            raise PlaygroundError(
                "A baseline is no URL. Connect the server, and then give its name."
            )
        wanted, with_lookups = baseline_choice(responder, name)
        if wanted in (BUILTIN, BUILTIN_BASE) and self.serving(CHAT).model_name == BUILTIN:
            return Rival(self._wait_for(CHAT, report), with_lookups)
        key = responder.identity.name, name
        if self._rival and self._rival[0] == key:
            return self._rival[1]
        if wanted != SAME:
            self._permit(wanted)
        rival = open_baseline(responder, name, self._placement, report)
        if rival.model is not responder:
            self._rival = key, rival  # the last one's weights go once no race refers to it
        return rival

    def _wait_for(self, use: Use, report: Report) -> Model:
        future = self.prepare(use)
        while True:
            with suppress(TimeoutError):
                return future.result(timeout=0.25)
            report(*self.progress[use])

    def _permit(self, name: str) -> None:
        if not self.restricted or any(name == use.model_name for use in USES.values()):
            return
        is_path = is_folder(name) or name.startswith(("/", ".", "~")) or name.count("/") > 1
        if is_path or not is_on_disk(location_of(name)):
            raise PlaygroundError(
                "This server is open to anyone, so visitors cannot load folders or start "
                "downloads. Choose a model that is downloaded."
            )
