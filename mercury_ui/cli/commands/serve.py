"""No command: serves the page and the API."""

import errno
import logging
import os
import socket
import sys
import threading
import webbrowser
from argparse import Namespace
from collections.abc import Callable

import uvicorn

import engine
from engine import Model, PlaygroundError
from engine.actions.loading import is_downloaded
from engine.core.errors import notices
from engine.core.files import cache_folder
from engine.runtime.device import choose_placement
from engine.uses import USE_OF_MODE
from engine.uses.chat import BUILTIN, CHAT
from engine.uses.use import Use
from mercury_ui.cli.commands import common
from mercury_ui.server.access import access_for
from mercury_ui.server.choice import recall
from mercury_ui.server.host import Host
from mercury_ui.server.notices import NOTICES
from mercury_ui.server.worker import Worker


def run(arguments: Namespace) -> int:
    """Runs the command, and returns its exit code."""
    address, port = arguments.host, arguments.port
    access = access_for(address, arguments.no_auth, arguments.allow_host)
    endpoints = common.endpoints_from(arguments)
    _listen(address, port).close()  # refuse a busy port before the slow part
    notices.addHandler(NOTICES)
    placement = choose_placement(arguments.device, arguments.precision)
    endpoint = arguments.model if arguments.model in endpoints else ""
    model = None if endpoint else _first_model(arguments)
    if model and not model.use.takes_requests:
        notices.warning(f"{model.identity.name} is no chat model, so it only fills gaps.")

    # Gradio reads these when it is imported.
    os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"
    os.environ.setdefault("GRADIO_TEMP_DIR", str(cache_folder() / "uploads"))
    # At each event Gradio asks matplotlib for its backend, which would load a desktop toolkit.
    os.environ["MPLBACKEND"] = "agg"
    from mercury_ui.page.app import create_app

    host = Host(model, Worker(), endpoints, access.restricted, placement)
    host.usual_endpoint = endpoint
    is_chosen = arguments.model or host.serving(CHAT).model_name != BUILTIN
    mode = arguments.page_mode or (host.default_use.name if is_chosen else None)
    wanted = [host.default_use] if mode else [next(iter(USE_OF_MODE.values())), host.default_use]
    _prepare_in_turn(host, [] if endpoint else wanted)
    app = create_app(host, access, mode)
    with _listen(address, port) as listener:
        url = _page_url(address, listener.getsockname()[1])
        print(f"Mercury Playground is at {url} and its API at /v1 (Ctrl-C stops it)", flush=True)
        if not arguments.no_browser:
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
        config = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=1)
        try:
            _Server(config, host.worker.close).run([listener])
        except KeyboardInterrupt:
            # A pass or a download may take long to notice, and every file is written atomically.
            sys.stdout.flush()
            os._exit(130)
    return 0


def _first_model(arguments: Namespace) -> Model | None:
    """Loaded before the page is served. But the page does not wait for a built-in download."""
    print("Loading the model…", file=sys.stderr)
    if model := _remembered(arguments):
        return model
    is_named = arguments.model or arguments.family
    return common.model_from(arguments) if is_named or is_downloaded(BUILTIN) else None


def _prepare_in_turn(host: Host, uses: list[Use]) -> None:
    """In the background, and one at a time, so that the first download is not slowed."""

    def prepare() -> None:
        for use in uses:
            if error := host.prepare(use).exception():
                notices.info(f"error: {error}")  # the page says so too, when the model is wanted

    threading.Thread(target=prepare, daemon=True).start()


class _Server(uvicorn.Server):
    """Ends the model's work first, so that open requests close by themselves."""

    def __init__(self, config: uvicorn.Config, end_work: Callable[[], None]) -> None:
        super().__init__(config)
        self._end_work = end_work

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._end_work()
        logging.getLogger("uvicorn.error").disabled = True  # an open page never hangs up
        await super().shutdown(sockets)


def _remembered(arguments: Namespace) -> Model | None:
    """The model last chosen on the page, unless the command line names one."""
    try:
        choice = None if arguments.model or arguments.family else recall()
        if choice is None:
            return None
        if choice.model != BUILTIN and not is_downloaded(choice.model):
            raise PlaygroundError(f"{choice.model} is no longer on this machine.")
        precision = choice.precision if arguments.precision == "auto" else arguments.precision
        return engine.load_model(
            choice.model, family=choice.family, device=arguments.device, precision=precision
        )
    except PlaygroundError as error:
        notices.warning(f"The model last chosen did not load, so the built-in one runs. {error}")
        return None


def _listen(host: str, port: int) -> socket.socket:
    if not 0 <= port <= 65535:
        raise PlaygroundError(f"Port {port} is out of range. Choose a --port from 0 to 65535.")
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise PlaygroundError(
                f"Port {port} is in use. Stop the program that holds it, or choose another --port."
            ) from error
        raise PlaygroundError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Check --host and --port."
        ) from error


def _page_url(host: str, port: int) -> str:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
