"""Lanes on other servers: our own, a scripted one, and llama.cpp's."""

import json
import os
import shutil
import socket
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

import engine
from engine import PlaygroundError, Settings
from engine.decoding.scheduler import run_inline
from engine.measure.bench.gguf_file import write_gguf
from engine.measure.race.runner import Rival, new_race, run_race
from engine.measure.saved import open_saved
from engine.models.remote import Endpoint, RemoteModel, parse_endpoint
from mercury_ui.cli import main
from mercury_ui.export.formats import export
from mercury_ui.views.race import race_explanations, race_headline, race_table
from tests.serving import wait_until

KEY = "sk-very-secret-1234"


def raced(model, rival, prompt="Hi", **settings):
    rival = Rival(rival)
    race = new_race(model, rival, prompt, Settings(**{"max_tokens": 24} | settings))
    list(run_inline(run_race(model, rival, race, threading.Event())))
    return race


def test_our_own_server_can_be_either_lane(url, tiny):
    remote = RemoteModel(Endpoint("copy", f"{url}/v1"))
    race = raced(tiny, remote)
    assert (race.identical, race.baseline.token_count) == (True, 24)
    assert any("includes the network" in line for line in race_explanations(race))
    assert {name: theirs for name, _, theirs in race_table(race)}["Passes"] == "–"
    assert export(race, ".gif").startswith(b"GIF")
    rough = raced(remote, tiny, steps=2)
    assert rough.diffusion.text == engine.generate(tiny, "Hi", rough.diffusion.settings).text
    assert not rough.identical


def test_a_sweeps_baseline_can_be_remote(url, tiny_adapter, capsys):
    flags = ["--model", str(tiny_adapter), "--precision", "float32", "--steps", "2,32", "--json"]
    assert (
        main(["sweep", "Hi", "--endpoint", f"copy={url}/v1", "--baseline-model", "copy", *flags])
        == 0
    )
    rough, best = map(json.loads, capsys.readouterr().out.splitlines())
    assert rough["agreement"] < best["agreement"] == 1
    assert best["baseline"]["tokens_per_pass"] is None
    assert best["baseline"]["perplexity"] > 1


class Scripted(BaseHTTPRequestHandler):
    """The model's name says what goes wrong."""

    def do_GET(self):
        self.reply(200, json.dumps({"data": self.server.models}).encode(), "application/json")

    def do_POST(self):
        self.server.bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        fault = self.server.bodies[-1]["model"]
        self.server.keys.append(key := self.headers["Authorization"])
        if fault.isdigit():
            return self.reply(
                int(fault), json.dumps({"error": f"bad {key}"}).encode(), "application/json"
            )
        chunks = [{"delta": {"content": text}} for text in ("So ", "far")]
        if fault == "uncounted":
            chunks.append({"delta": {}, "finish_reason": "stop"})
        events = "".join(f"data: {json.dumps({'choices': [chunk]})}\n\n" for chunk in chunks)
        self.reply(200, events.encode(), "text/event-stream")
        return self.server.released.wait(120) if fault == "silent" else None

    def reply(self, status, body, kind):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def scripted(monkeypatch):
    monkeypatch.setenv("MERCURY_KEY_FAR_AWAY", KEY)
    with ThreadingHTTPServer(("127.0.0.1", 0), Scripted) as server:
        server.keys, server.released = [], threading.Event()
        server.models, server.bodies = [], []
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.released.set()
        server.shutdown()


@pytest.mark.parametrize(
    ("fault", "complaint", "kept"),
    [
        ("401", "refused the key (401). Set MERCURY_KEY_FAR_AWAY", ""),
        ("429", "rate limit (429)", ""),
        ("500", "answered 500", ""),
        ("cut", "was cut short", "So far"),
        ("silent", "timed out", "So far"),
    ],
)
def test_a_failing_server_is_explained_the_run_kept_and_the_key_hidden(
    scripted, tiny_adapter, tmp_path, capsys, fault, complaint, kept
):
    flags = ["--endpoint", f"far-away={scripted.url},{fault}", "--baseline-model", "far-away"]
    flags += ["--endpoint-timeout", "2" if fault == "silent" else "60", "--max-tokens", "8"]
    assert (
        main(
            [
                "compare",
                "Hi",
                "--model",
                str(tiny_adapter),
                "--save",
                str(tmp_path / "r.json"),
                *flags,
            ]
        )
        == 2
    )
    printed, race = capsys.readouterr(), open_saved(tmp_path / "r.json")
    assert complaint in printed.err
    assert (race.diffusion.finish_reason, race.baseline.text) == ("length", kept)
    assert scripted.keys == [f"Bearer {KEY}"]
    assert KEY not in printed.out + printed.err + (tmp_path / "r.json").read_text("utf-8")


def test_without_a_token_count_no_speed_is_made_up(scripted, tiny, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    race = raced(tiny, RemoteModel(Endpoint("other", scripted.url, "uncounted")))
    assert (race.finished, race.speedup, race.baseline.text) == (True, None, "So far")
    assert "no token count" in race_headline(race)
    assert scripted.keys == ["Bearer none"]


@pytest.mark.parametrize(("owner", "asked"), [("library", [1, 24]), ("openai", [24])])
def test_only_ollama_is_woken_before_its_clock_starts(scripted, tiny, owner, asked):
    scripted.models.append({"id": "uncounted", "owned_by": owner})
    raced(tiny, RemoteModel(Endpoint("far-away", scripted.url)), "Why?")
    assert [body["max_tokens"] for body in scripted.bodies] == asked
    assert sum("Why?" in str(body) for body in scripted.bodies) == 1


def test_stop_does_not_wait_for_a_silent_server(scripted):
    remote, cancel = RemoteModel(Endpoint("slow", scripted.url, "silent", 600)), threading.Event()
    run = engine.new_run(remote, "Hi")
    for _ in engine.denoise(remote, run, cancel):
        if run.text == "So far":
            threading.Timer(0.2, cancel.set).start()
    assert (run.finish_reason, scripted.released.is_set()) == ("cancelled", False)


@pytest.mark.parametrize(
    "text",
    ["http://a/v1", "a=ftp://a", f"a=http://u:{KEY}@a/v1", f"a=http://a?key={KEY}", "a=http://a:x"],
)
def test_a_bad_endpoint_is_refused_without_being_quoted(text):
    with pytest.raises(PlaygroundError) as refusal:
        parse_endpoint(text)
    assert KEY not in str(refusal.value)


def test_real_llama_server_is_a_baseline(builtin, tmp_path, monkeypatch):
    program = os.environ.get("MERCURY_LLAMA_SERVER") or shutil.which("llama-server")
    if not (program or os.environ.get("CI")):
        pytest.skip("no llama-server: install llama.cpp, or set MERCURY_LLAMA_SERVER")
    write_gguf(builtin.identity.base_model, tmp_path / "model.gguf")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [
        program,
        "-m",
        tmp_path / "model.gguf",
        "--port",
        str(port),
        "--api-key",
        KEY,
        "-c",
        "512",
    ]
    server = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def is_ready():
        assert server.poll() is None
        try:
            return httpx.get(f"http://127.0.0.1:{port}/health").is_success
        except httpx.TransportError:
            return False

    try:
        wait_until(is_ready)
        endpoint, question = (
            Endpoint("llama", f"http://127.0.0.1:{port}/v1"),
            "What is the capital of France?",
        )
        with pytest.raises(PlaygroundError, match="refused the key"):
            engine.generate(RemoteModel(endpoint), question)
        monkeypatch.setenv("MERCURY_KEY_LLAMA", KEY)
        race = raced(builtin, RemoteModel(endpoint), question)
    finally:
        server.kill()
        server.wait()
    assert "Paris" in race.baseline.text
    assert race.baseline.token_count >= len(race.baseline.frames) > 3
    assert race.speedup
