"""Servers that stream their canvases: mocks in the formats of Inception and Unsloth Studio."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import engine
from engine import Settings
from engine.models.remote import Endpoint, RemoteModel
from mercury_ui.views.run import view_of


def chunk(content=None, finish=None, **more):
    delta = {} if content is None else {"content": content}
    return {"choices": [{"delta": delta, "finish_reason": finish}], **more}


def replacing(text, progress):
    return chunk(text, diffusion_meta={"diffusion_content": True, "diffusion_progress": progress})


def block(text):
    return {"type": "diffusion_frame", "block": 0, "step": 1, "total": 4, "text": text}


END = chunk(finish="stop")
STREAMS = {
    "inception": [replacing("zq cat", 0.3), replacing("The big cat", 1.0), END],
    "unsloth": [block("zq cat"), chunk("The cat"), chunk(**block(" xx")), chunk(" sat"), END],
    "strict": [chunk("The "), chunk("cat"), END],
}


class Mock(BaseHTTPRequestHandler):
    def do_GET(self):
        self.reply(200, '{"data": []}', "application/json")

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.bodies.append(body)
        refusals = {
            "diffusing": "Unknown parameter: 'diffusing'.",
            "reasoning_effort": "Invalid value for reasoning_effort.",
            "max_tokens": "'max_tokens' is not supported. Use 'max_completion_tokens' instead.",
        }
        for name in [name for name in refusals if name in body and body["model"] == "strict"]:
            error = json.dumps({"error": {"message": refusals[name]}})
            return self.reply(400, error, "application/json")
        events = (f"data: {json.dumps(event)}\n\n" for event in STREAMS[body["model"]])
        return self.reply(200, "".join(events), "text/event-stream")

    def reply(self, status, text, kind):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Mock) as server:
        server.bodies, server.url = [], f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("model", "canvases", "new_words"),
    [
        ("inception", ["zq cat", "The big cat"], ["zq cat", "The big"]),
        (
            "unsloth",
            ["zq cat", "The cat", "The cat xx", "The cat sat"],
            ["zq cat", "The", " xx", " sat"],
        ),
    ],
)
def test_each_canvas_is_a_frame_that_marks_its_new_words(
    server, tmp_path, model, canvases, new_words
):
    run = engine.generate(RemoteModel(Endpoint("big", server.url, model)), "Hi")
    steps = range(1, len(run.frames) + 1)
    assert [run.decode(run.canvas(step).settled_ids()) for step in steps] == canvases
    assert [run.decode([t.id for t in f.settled if t.check]) for f in run.frames] == new_words
    assert (server.bodies[0]["diffusing"], server.bodies[0]["reasoning_effort"]) == (
        True,
        "instant",
    )
    engine.save_run(run, tmp_path / "run.json")
    assert engine.load_run(tmp_path / "run.json") == run


def test_a_server_without_canvases_works_and_is_not_asked_twice_for_what_it_refuses(server):
    remote = RemoteModel(Endpoint("big", server.url, "strict"))
    runs = [engine.generate(remote, "Hi", Settings(max_tokens=9)) for _ in range(2)]
    assert [run.text for run in runs] == ["The cat"] * 2
    assert "sent no canvases" in view_of(runs[0]).caveat()
    assert (len(server.bodies), server.bodies[-1]["max_completion_tokens"]) == (5, 9)


def test_a_key_for_this_machine_never_goes_to_a_proxy(server, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Mock) as proxy:  # it listens, and never answers
        for name in ("http_proxy", "HTTP_PROXY"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{proxy.server_port}")
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        remote = RemoteModel(Endpoint("big", server.url, "inception", timeout=5))
        assert engine.generate(remote, "Hi").text == "The big cat"
