"""Real downloads, from a mock hub on loopback."""

import contextlib
import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants

from engine import PlaygroundError
from engine.models.catalogue import PINNED_REVISIONS
from engine.models.download import download
from engine.uses.chat import BUILTIN_BASE
from tests.serving import wait_until

pytestmark = pytest.mark.slow
COMMIT, WEIGHTS = "c" * 40, b"w" * 30_000_000


class MockHub(BaseHTTPRequestHandler):
    """A mirror that serves one file, on the main branch only, and refuses every token."""

    def do_GET(self):
        self.server.paths.append(self.path)
        if self.headers["Authorization"]:
            return self.reply(401, b"{}")
        if "nobody" in self.path or PINNED_REVISIONS[BUILTIN_BASE] in self.path:
            kind = "RepoNotFound" if "nobody" in self.path else "RevisionNotFound"
            return self.reply(404, b"{}", {"X-Error-Code": kind})
        file = {"type": "file", "oid": "0" * 40, "size": len(WEIGHTS), "path": "model.safetensors"}
        if "/tree/" in self.path:
            return self.reply(200, json.dumps([file]).encode())
        if self.path.startswith("/api/"):
            about = {"id": "a/b", "sha": COMMIT, "siblings": [{"rfilename": file["path"]}]}
            return self.reply(200, json.dumps(about).encode())
        tag = hashlib.sha256(WEIGHTS).hexdigest()
        return self.reply(200, WEIGHTS, {"X-Repo-Commit": COMMIT, "ETag": f'"{tag}"'})

    do_HEAD = do_GET

    def reply(self, status, body, headers=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "HEAD":
            return
        if body is WEIGHTS and self.server.stalls:
            with contextlib.suppress(ConnectionError):
                self.wfile.write(body[:-1])
                self.connection.recv(1)  # returns once the client has gone
            self.server.stalls = False
        else:
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def mock_hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), MockHub) as server:
        server.paths, server.stalls = [], False
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setenv("HF_TOKEN", "hf_stale")
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        yield server
        server.shutdown()


def test_stop_ends_the_transfer_leaves_nothing_and_the_next_download_works(mock_hub, tmp_path):
    def stop_halfway(text, share):
        if 0.2 < share < 1:
            assert list(tmp_path.rglob("*.incomplete"))
            assert "of 0.03 GB" in text
            raise InterruptedError

    mock_hub.stalls = True
    with pytest.raises(InterruptedError):
        download(BUILTIN_BASE, ["*"], stop_halfway)
    wait_until(lambda: not mock_hub.stalls)  # the connection has closed
    assert not list(tmp_path.rglob("*.incomplete"))

    folder = download(BUILTIN_BASE, ["*"], lambda *_: None)
    assert (folder / "model.safetensors").read_bytes() == WEIGHTS
    first = next(path for path in mock_hub.paths if BUILTIN_BASE in path)
    assert PINNED_REVISIONS[BUILTIN_BASE] in first


def test_small_files_alone_give_no_size(mock_hub, tmp_path, monkeypatch):
    monkeypatch.setattr(f"{__name__}.WEIGHTS", b"w" * 2_000_000)
    reports = []

    def watch(text, share):
        if list(tmp_path.rglob("*.incomplete")):
            reports.append((text, share))
        if len(reports) == 3:
            raise InterruptedError

    mock_hub.stalls = True
    with pytest.raises(InterruptedError):
        download(BUILTIN_BASE, ["*"], watch)
    assert set(reports) == {(f"Downloading {BUILTIN_BASE}", 0.0)}


def test_the_hubs_refusal_comes_back_from_the_child(mock_hub):
    with pytest.raises(PlaygroundError, match="no folder or public model named nobody/nothing"):
        download("nobody/nothing", ["*"], lambda *_: None)
