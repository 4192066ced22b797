"""Servers that stream their canvases: mocks in the formats of Inception and Unsloth Studio."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import engine
from engine import PlaygroundError, Settings
from engine.models.remote import Endpoint, RemoteModel
from mercury_ui.views.run import view_of


def chunk(content=None, finish=None, **more):
    delta = {} if content is None else {"content": content}
    return {"choices": [{"delta": delta, "finish_reason": finish}], **more}


def replacing(text, progress):
    return chunk(text, diffusion_meta={"diffusion_content": True, "diffusion_progress": progress})


def block(text, number=0):
    return {"type": "diffusion_frame", "block": number, "step": 1, "total": 4, "text": text}


END = chunk(finish="stop")
THOUGHT = {"choices": [{"delta": {"reasoning_content": "Hmm"}}]}
STREAMS = {
    "inception": [replacing("zq cat", 0.3), replacing("The big cat", 1.0), END],
    "unsloth": [block("zq cat"), chunk("The cat"), chunk(**block(" xx")), chunk(" sat"), END],
    "plain": [chunk("The "), chunk("cat"), END],
    "thinks in text": [*map(chunk, ["<th", "ink>Hmm</th", "ink>\n", "\nThe", " cat"]), END],
    "starts like a thought": [*map(chunk, ["<thin", "> is a tag, as is ", "<think>"]), END],
    "never stops thinking": [chunk("<think>"), chunk("Hmm"), END],
    "thinks until its blocks end": [block("<|channel>thought\nHmm"), THOUGHT, END],
    "thinks over two blocks": [
        *(block("<|channel>thought\nHmm"), THOUGHT, block("Hmm zq", 1)),
        *(block("Hmm<channel|>The cat", 1), chunk("The cat"), END),
    ],
    "runs out of blocks": [block("zq"), chunk("The cat", usage={"completion_tokens": 256}), END],
}


class Mock(BaseHTTPRequestHandler):
    def do_GET(self):
        self.reply(200, '{"data": []}', "application/json")

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.bodies.append(body)
        if complaint := self.server.objection(body):
            return self.reply(
                400, json.dumps({"error": {"message": complaint}}), "application/json"
            )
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
        server.objection = lambda body: None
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


def refusing(*names, say="Bad {}."):
    return lambda body: next((say.format(name) for name in names if name in body), None)


def ollama(body):
    effort = body.get("reasoning_effort", "none")
    if effort == "none":
        return None
    return "invalid value" if effort == "instant" else "it does not support thinking"


EVERYTHING = {
    **{"max_tokens": 9, "temperature": 0, "top_p": 1, "seed": 0, "diffusing": True},
    **{"reasoning_effort": "instant", "stream_options": {"include_usage": True}},
}


@pytest.mark.parametrize(
    ("objection", "effort", "changes"),
    [
        (ollama, "instant", {"reasoning_effort": "none"}),
        (ollama, "high", {"reasoning_effort": None}),
        (refusing("seed", say="No."), "instant", {"seed": None}),
        (refusing("temperature"), "instant", {"temperature": None, "top_p": None, "seed": None}),
        (lambda body: body["temperature"] < 0.5 and "Too cold.", "instant", {"temperature": 0.5}),
        (
            refusing("max_tokens", "reasoning_effort", "diffusing"),
            "instant",
            dict.fromkeys(["max_tokens", "reasoning_effort", "diffusing"])
            | {"max_completion_tokens": 9},
        ),
        (
            refusing("diffusing", "seed", say="No."),  # one complaint for two causes
            "instant",
            dict.fromkeys(EVERYTHING.keys() - {"max_tokens"}),
        ),
    ],
)
def test_a_server_is_sent_all_that_it_takes_and_not_asked_twice(server, objection, effort, changes):
    server.objection = objection
    remote = RemoteModel(Endpoint("big", server.url, "plain"))
    settings = Settings(max_tokens=9, reasoning_effort=effort)
    run, asked = engine.generate(remote, "Hi", settings), len(server.bodies)
    assert run.text == engine.generate(remote, "Hi", settings).text == "The cat"
    assert "sent no canvases" in view_of(run).caveat()
    assert len(server.bodies) == asked + 1
    wanted = EVERYTHING | changes
    assert {name: server.bodies[-1].get(name) for name in wanted} == wanted


def test_a_refusal_with_another_cause_is_shown_and_changes_no_later_request(server):
    remote = RemoteModel(Endpoint("big", server.url, "plain"))
    server.objection = lambda body: "The prompt is too long."
    with pytest.raises(PlaygroundError, match="The prompt is too long"):
        engine.generate(remote, "Hi")
    server.objection = lambda body: None
    engine.generate(remote, "Hi")
    assert server.bodies[-1] == server.bodies[0]


@pytest.mark.parametrize(
    ("model", "text", "ending"),
    [
        ("thinks in text", "The cat", "stop"),
        ("thinks over two blocks", "The cat", "stop"),
        ("runs out of blocks", "The cat", "length"),
        ("starts like a thought", "<thin> is a tag, as is <think>", "stop"),
    ],
)
def test_thoughts_are_in_no_frame(server, model, text, ending):
    run = engine.generate(RemoteModel(Endpoint("big", server.url, model)), "Hi")
    assert (run.text, run.finish_reason) == (text, ending)
    assert b"Hmm" not in b"".join(run.pieces.values())


@pytest.mark.parametrize("model", ["never stops thinking", "thinks until its blocks end"])
def test_thoughts_alone_are_no_answer(server, model):
    with pytest.raises(PlaygroundError, match="on reasoning"):
        engine.generate(RemoteModel(Endpoint("big", server.url, model)), "Hi")


def test_a_servers_time_holds_none_of_our_work(server, monkeypatch):
    """The clock jumps by an hour whenever the reader works, but only once all has arrived."""
    remote = RemoteModel(Endpoint("big", server.url, "inception"))
    run, jump, clock = engine.new_run(remote, "Hi"), [0], time.perf_counter
    monkeypatch.setattr(time, "perf_counter", lambda: clock() + jump[0])
    monkeypatch.setattr("engine.models.remote.relay", relay_all_at_once)
    for _ in engine.denoise(remote, run):
        jump[0] += 3600
    assert len(run.frames) == 2
    assert 0 < run.seconds < 3600


def relay_all_at_once(produce, cancel, wait_for_exit):
    produce((events := []).append)
    yield from events


def test_a_key_for_this_machine_never_goes_to_a_proxy(server, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Mock) as proxy:  # it listens, and never answers
        for name in ("http_proxy", "HTTP_PROXY"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{proxy.server_port}")
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        remote = RemoteModel(Endpoint("big", server.url, "inception", timeout=5))
        assert engine.generate(remote, "Hi").text == "The big cat"
