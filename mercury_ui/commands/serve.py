"""No command: serves the page."""

import errno
import os
import socket
import sys
import threading
import webbrowser
from argparse import Namespace

import uvicorn

import engine
from engine import PlaygroundError


def run(arguments: Namespace) -> int:
    host, port = arguments.host, arguments.port
    _listen(host, port).close()  # refuse a busy port before the slow part
    print("Loading the model…", file=sys.stderr)
    model = engine.load_model(
        arguments.model, device=arguments.device, precision=arguments.precision
    )
    model.require_diffusion()

    os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"
    from mercury_ui.server import create_app  # gradio reads the variable when it is imported
    from mercury_ui.worker import Worker

    with Worker(model) as worker:
        app = create_app(worker, arguments.mode)
        with _listen(host, port) as listener:
            url = _page_url(host, listener.getsockname()[1])
            print(f"Mercury Playground is at {url} (Ctrl-C stops it)", flush=True)
            if not arguments.no_browser:
                threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
            config = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=1)
            uvicorn.Server(config).run([listener])
    return 0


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
