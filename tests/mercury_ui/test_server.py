"""`python app.py` as a user starts it, with the built-in model."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import urllib.request
from pathlib import Path

import psutil
import pytest

from mercury_ui.page.layout import build_page
from mercury_ui.server.host import Host
from mercury_ui.server.worker import Worker


def test_an_idle_page_holds_no_connection_and_has_no_api_docs():
    with Worker() as worker:
        page = build_page(Host(None, worker), None)
    assert not page.config["connect_heartbeat"]  # which would hold one of six connections
    assert page.get_api_info()["named_endpoints"] == {}


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_it_starts_from_the_cache_on_loopback_and_stops_on_ctrl_c(builtin, tmp_path):
    app = Path(__file__).parents[2] / "app.py"
    with socket.create_server(("127.0.0.1", 0)) as hub:  # never answers, and counts who calls
        server = subprocess.Popen(
            [sys.executable, app, "--port", "0", "--no-browser"],
            cwd=tmp_path,
            env=os.environ | {"HF_ENDPOINT": f"http://127.0.0.1:{hub.getsockname()[1]}"},
            stdout=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        try:
            url = re.search(r"http://\S+", server.stdout.readline())[0]
            with urllib.request.urlopen(f"{url}/health", timeout=60) as reply:
                assert json.load(reply)["model"] == "builtin"
                assert "default-src 'self'" in reply.headers["Content-Security-Policy"]
            process = psutil.Process(server.pid)
            assert {link.laddr.ip for link in process.net_connections()} == {"127.0.0.1"}
            assert process.memory_info().rss < 3e9
            server.send_signal(signal.SIGINT)
            assert server.wait(60) == 130
        finally:
            server.kill()
        hub.setblocking(False)
        with pytest.raises(BlockingIOError):
            hub.accept()
