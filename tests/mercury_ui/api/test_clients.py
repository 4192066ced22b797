"""What real clients send at their defaults, and the models besides chat."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import openai
import pytest

import engine
from engine import PlaygroundError, Settings
from engine.models.remote import Endpoint, RemoteModel
from engine.uses.writing import WRITING
from mercury_ui.api.orders import chat_orders
from mercury_ui.api.schema import ChatRequest
from tests.tiny import FIXTURES

TOOL = {"type": "function", "function": {"name": "now", "parameters": {}}}
HELLO = [{"role": "user", "content": "Hi"}]
STREAMS = {
    case["name"]: case["events"]
    for case in json.loads(Path(__file__).with_name("streams.json").read_bytes())
}


@pytest.mark.parametrize(
    "fields",
    [
        {"tools": [TOOL]},
        {"tools": [TOOL], "tool_choice": "auto", "parallel_tool_calls": True},
        {"max_tokens": 4096, "presence_penalty": 1.5, "extra_body": {"nextEdit": {}}},
        {"messages": [{"role": "user", "name": "ada", "content": "Hi"}]},
        {"messages": [*HELLO, {"role": "assistant", "content": None}, *HELLO]},
        {"reasoning_effort": "xhigh", "extra_body": {"reasoning_summary": False}},
    ],
)
def test_a_clients_defaults_get_an_answer(client, dictate, fields):
    dictate("Hey")
    reply = client.chat.completions.create(**{"model": "", "messages": HELLO} | fields)
    assert (reply.choices[0].message.content, reply.usage.unverified_tokens) == ("Hey", 0)


def test_an_editors_ceiling_does_not_become_the_canvas_of_a_model_that_sees_it_all():
    model = engine.load_model(str(FIXTURES / "llada"), device="cpu", precision="float32")
    model.use = model.use.served_by(model.use.model_name, context=8192)
    (order,) = chat_orders(model, ChatRequest(model="", messages=HELLO, max_tokens=4096))
    assert order.run.settings.max_tokens == 1024


def test_a_demanded_call_is_refused_and_max_tokens_is_a_ceiling(client):
    with pytest.raises(openai.BadRequestError, match="tool_choice is not supported"):
        client.chat.completions.create(
            model="", messages=HELLO, tools=[TOOL], tool_choice="required"
        )
    long = [{"role": "user", "content": "a" * 990}]
    options = {"max_tokens": 4096, "extra_body": {"diffusion_steps": 1}}
    usage = client.chat.completions.create(model="", messages=long, **options).usage
    assert usage.total_tokens == 1024
    assert 0 < usage.unverified_tokens < usage.completion_tokens


def test_a_whole_canvas_stream_sends_only_what_is_final(client, host, tiny_masked, monkeypatch):
    monkeypatch.setitem(host.models, WRITING, tiny_masked)
    request = {"model": tiny_masked.identity.name, "messages": HELLO, "max_tokens": 24, "seed": 1}
    ours = {"remask": 1, "end_with": "END"}
    run = engine.generate(tiny_masked, "Hi", tiny_masked.settings(max_tokens=24, seed=1, **ours))
    assert any(frame.taken_back for frame in run.frames)
    chunks = list(client.chat.completions.create(**request, stream=True, extra_body=ours))
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == run.text
    assert chunks[-1].choices[0].finish_reason == "stop"
    ours["diffusing"] = True
    *canvases, _ = client.chat.completions.create(**request, stream=True, extra_body=ours)
    assert (len(canvases), canvases[-1].choices[0].delta.content) == (8, run.text)


def test_sudoku_is_loaded_when_it_is_named(client):
    solution = "123654798749328516865791243574836921916247835382915467297183654438562179651479382"
    messages = [{"role": "user", "content": "0000" + solution[4:]}]
    reply = client.chat.completions.create(model="sudoku", messages=messages, max_tokens=4096)
    assert reply.choices[0].message.content.split("\n") == [
        solution[n : n + 9] for n in range(0, 81, 9)
    ]
    with pytest.raises(openai.BadRequestError, match="row 1, column 1"):
        client.chat.completions.create(model="sudoku", messages=HELLO)


class Replaying(BaseHTTPRequestHandler):
    """Sends the events that the model's name stands for. Like vLLM, it refuses a seed."""

    def do_GET(self):
        self.reply(200, "application/json", '{"data": []}')

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if "seed" in request or "temperature" in request:
            refusal = {"error": {"message": "Diffusion models do not support seed"}}
            return self.reply(400, "application/json", json.dumps(refusal))
        return self.reply(200, "text/event-stream", "\n\n".join([*STREAMS[request["model"]], ""]))

    def reply(self, status, kind, body):
        self.server.headers_seen.append(str(self.headers))
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


@pytest.mark.parametrize(
    ("case", "text", "complaint"),
    [
        ("content as typed parts", "It is 7.", None),
        ("an error event before any text", "", "the prompt is too long"),
        ("an error field", "", "cut short"),
        ("all of the length spent thinking", "", "spent all of the answer length on reasoning"),
        ("aborted", "It is", "cut short"),
    ],
)
def test_a_remote_lane_reads_what_real_servers_send(monkeypatch, caplog, case, text, complaint):
    for name in ("API_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "private")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Authorization: private\nX-Team: private")
    with ThreadingHTTPServer(("127.0.0.1", 0), Replaying) as server:
        server.headers_seen, problem = [], None
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        model = RemoteModel(Endpoint("far", f"http://127.0.0.1:{server.server_port}/v1", case))
        run = engine.new_run(model, "Hi", Settings())
        try:
            list(engine.denoise(model, run))
        except PlaygroundError as error:
            problem = str(error)
        server.shutdown()
    assert (run.text, run.token_count) == (text, 0)
    assert complaint in problem if complaint else problem is None
    assert run.finish_reason == ("cancelled" if complaint else "stop")
    assert "private" not in "".join(server.headers_seen)
    assert "was sent no temperature, no top_p, no seed" in caplog.text
