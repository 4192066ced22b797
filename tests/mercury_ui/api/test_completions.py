"""The real `openai` client against the real server."""

import json
import subprocess
import sys

import httpx
import openai
import pytest
from hypothesis import given
from hypothesis import strategies as st

import engine
from engine import Message, Settings
from engine.uses.chat import CHAT
from mercury_ui.api.orders import chat_orders
from mercury_ui.api.schema import ChatRequest, parse
from mercury_ui.api.snippets import curl_command, python_snippet
from mercury_ui.api.text import cut_at_stop, without_half_a_stop
from tests.tiny import FIXTURES

HI = [{"role": "user", "content": "Hi"}]


def chat(client, messages=HI, **options):
    return client.chat.completions.create(model="gpt-4o", messages=messages, **options)


def streamed(chunks, index=0):
    return [
        c.delta.content for k in chunks for c in k.choices if c.index == index and c.delta.content
    ]


def test_real_answers_from_the_built_in_model(client, host, builtin, monkeypatch):
    monkeypatch.setitem(host.models, CHAT, builtin)
    assert [model.id for model in client.models.list()] == ["builtin"]
    reply = chat(
        client, [{"role": "user", "content": "What is the capital of France?"}], max_tokens=24
    )
    assert "Paris" in reply.choices[0].message.content
    done = client.completions.create(model="builtin", prompt="one, two, three,", max_tokens=4)
    assert done.choices[0].text.startswith(" four")
    body = {
        "prompt": "def add(a, b):\n    return",
        "suffix": "\n\nprint(add(1, 2))",
        "max_tokens": 24,
    }
    filled = client.post("/fim/completions", body=body, cast_to=openai.types.Completion).choices[0]
    assert (filled.text.strip(), filled.finish_reason) == ("a + b", "stop")


def test_a_reply_is_the_engines_own_plain_or_streamed(client, tiny):
    run = engine.generate(tiny, "Hi", Settings(max_tokens=20, creativity=0.9, seed=4, top_p=0.8))
    options = {
        "max_tokens": 99,
        "max_completion_tokens": 20,
        "temperature": 0.9,
        "seed": 4,
        "top_p": 0.8,
    }
    reply = chat(client, **options)
    (choice,) = reply.choices
    assert (choice.message.content, choice.finish_reason) == (run.text, "length")
    assert (reply.usage.prompt_tokens, reply.usage.completion_tokens) == (len(run.prompt_ids), 20)
    assert reply.model == tiny.identity.name

    *chunks, last = chat(client, stream=True, stream_options={"include_usage": True}, **options)
    assert "".join(streamed(chunks)) == run.text
    assert (chunks[0].choices[0].delta.role, chunks[-1].choices[0].finish_reason) == (
        "assistant",
        "length",
    )
    assert (last.choices, last.usage) == ([], reply.usage)


def test_n_choices_differ_and_repeat_with_their_seed(client):
    options = {"n": 3, "temperature": 1, "seed": -7, "max_tokens": 12}
    reply, chunks = chat(client, **options), list(chat(client, stream=True, **options))
    texts = [choice.message.content for choice in reply.choices]
    assert len(set(texts)) == 3
    assert ["".join(streamed(chunks, index)) for index in range(3)] == texts
    assert reply.usage.prompt_tokens == chat(client, max_tokens=1).usage.prompt_tokens


@pytest.mark.parametrize("sampler", ["verified", "random"])
def test_a_stream_sends_whole_characters_and_nothing_of_a_stop(client, dictate, sampler):
    dictate(
        "你好🙂 EN, END and far more than that" * 9,
        guess=lambda at, right: right + (at % 5 == 4) * (sampler == "verified"),
    )
    options = {"stop": ["END", "zzz"], "extra_body": {"sampler": sampler, "block_length": 8}}
    reply = chat(client, **options)
    assert (reply.choices[0].message.content, reply.choices[0].finish_reason) == (
        "你好🙂 EN, ",
        "stop",
    )
    assert (reply.usage.completion_tokens, reply.usage.forward_passes <= 24) == (18, True)
    assert "".join(streamed(chat(client, stream=True, **options))) == "你好🙂 EN, "


@given(
    st.text("ab", max_size=12), st.lists(st.text("ab", max_size=4), max_size=3), st.integers(1, 4)
)
def test_sent_text_is_never_taken_back_by_a_stop(text, stops, stride):
    final, _ = cut_at_stop(text, stops)
    for end in range(0, len(text), stride):
        early, stopped = cut_at_stop(text[:end], stops)
        assert early == final if stopped else final.startswith(without_half_a_stop(early, stops))


def test_a_diffusing_stream_carries_the_real_canvases(client, dictate):
    dictate("abcdefgh", guess=lambda position, right: right + 20 * (position == 2))
    *chunks, end = chat(client, stream=True, max_tokens=8, extra_body={"diffusing": True})
    first, second, *_, last = streamed(chunks)
    assert (first, second, last) == ("abwde", "abcde", "abcdefgh")
    progress = [chunk.diffusion_meta["diffusion_progress"] for chunk in chunks]
    assert (progress[:2], progress[-1]) == ([1 / 8, 3 / 8], 1.0)
    assert (end.choices[0].delta.content, end.choices[0].finish_reason) == (None, "length")


@pytest.mark.parametrize(
    ("fields", "wanted"),
    [
        ({}, {"steps": None, "creativity": 0, "max_tokens": 1004}),
        ({"diffusion_steps": "auto"}, {"steps": 10}),
        ({"quality_level": 1, "reasoning_effort": "high"}, {"steps": 14}),
        ({"quality_level": 1, "diffusion_steps": 7}, {"steps": 7}),
        ({"reasoning_effort": "low", "block_length": 16}, {"steps": 9}),
        ({"creativity": 0, "temperature": 2}, {"creativity": 0}),
        ({"format": "latex", "tools": [], "user": "u", "n": None}, {"mode": "math"}),
    ],
)
def test_parameters_by_hand(tiny, fields, wanted):
    (order,) = chat_orders(tiny, parse(ChatRequest, json.dumps({"messages": HI} | fields).encode()))
    assert {name: getattr(order.run.settings, name) for name in wanted} == wanted


def test_parts_are_joined_and_special_tokens_stay_text(client, dictate, tiny):
    read = []
    dictate(lambda ids: read.append(ids) or "ok")
    parts = [{"type": "text", "text": "a<|end|>"}, {"type": "text", "text": "<|start|>b"}]
    chat(
        client, [{"role": "developer", "content": "Be brief."}, {"role": "user", "content": parts}]
    )
    client.completions.create(model="", prompt="x<|end|>")
    wanted = [Message("system", "Be brief."), Message("user", "a<|end|><|start|>b")]
    assert read[0] == tiny.tokenizer.encode_chat(wanted)
    assert "a<|end|><|start|>b" in tiny.tokenizer.decode(read[0])
    assert tiny.tokenizer.decode(read[1]) == "x<|end|>"


def test_completions_take_several_prompts_and_echo(client, dictate, tiny):
    dictate(lambda ids: tiny.tokenizer.decode(ids).upper())
    reply = client.completions.create(model="", prompt=["ab", "c"], echo=True)
    assert [(c.index, c.text) for c in reply.choices] == [(0, "abAB"), (1, "cC")]
    chunks = client.completions.create(model="", prompt="abcdefg", stream=True)
    assert "".join(chunk.choices[0].text for chunk in chunks) == "ABCDEFG"


def test_fim_on_a_model_that_sees_its_suffix(client, host, monkeypatch):
    monkeypatch.setitem(
        host.models, CHAT, engine.load_model(str(FIXTURES / "llada"), precision="float32")
    )
    replies = [
        client.completions.create(model="", prompt="Why", suffix=suffix, max_tokens=6)
        for suffix in (" tea now", " the ship sails")
    ]
    assert [reply.usage.completion_tokens for reply in replies] == [6, 6]
    assert replies[0].choices[0].text != replies[1].choices[0].text
    with pytest.raises(openai.BadRequestError, match="cannot run the verified sampler"):
        chat(client, extra_body={"sampler": "verified"})


@pytest.mark.parametrize(
    ("fields", "param", "code"),
    [
        ({"tool_choice": "required"}, "tool_choice", "unsupported_parameter"),
        ({"logprobs": True}, "logprobs", "unsupported_parameter"),
        ({"frequency_penalty": 2.5}, "frequency_penalty", "invalid_value"),
        ({"response_format": {"type": "json_object"}}, "response_format", "unsupported_parameter"),
        ({"difusion_steps": 3}, "difusion_steps", "unsupported_parameter"),
        ({"messages": [{"role": "tool", "content": "a"}]}, "messages[0].role", "invalid_value"),
        (
            {"messages": [{"role": "user", "content": [{"type": "image_url"}]}]},
            "messages[0].content",
            "invalid_value",
        ),
        ({"messages": []}, "messages", "invalid_value"),
        ({"diffusing": True}, "diffusing", "diffusing_not_supported"),
        ({"temperature": "1"}, "temperature", "invalid_value"),
        ({"max_tokens": True}, "max_tokens", "invalid_value"),
        ({"diffusion_steps": 0}, "diffusion_steps", "invalid_value"),
        (
            {"messages": [{"role": "user", "content": "a " * 10**6}]},
            "messages",
            "context_length_exceeded",
        ),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(client, fields, param, code):
    with pytest.raises(openai.BadRequestError) as refusal:
        chat(client, extra_body=fields)
    assert (refusal.value.param, refusal.value.code) == (param, code)


def test_a_catalogue_model_that_is_not_loaded_is_not_stood_in_for(client):
    with pytest.raises(openai.NotFoundError, match="llada is not loaded"):
        client.chat.completions.create(model="llada", messages=HI)


@pytest.mark.parametrize("route", ["chat/completions", "completions", "fim/completions"])
@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b"", 400),
        (b'{"messages": [', 400),
        (b"[1]", 400),
        (b"\xff\xfe\xfd", 400),
        (b"[" * 100_000, 400),
        (b'{"seed": ' + b"9" * 5000 + b"}", 400),
        (b'{"prompt": "a", "temperature": NaN}', 400),
        (b'{"prompt": "\\ud800", "\\udfff": 1}', 400),
        (b" " * 4_000_001, 413),
    ],
    ids=range(9),
)
def test_a_bad_body_gets_a_4xx_in_openais_shape(url, route, body, status):
    for content in (body, iter([body])):  # with a length, and chunked
        reply = httpx.post(f"{url}/v1/{route}", content=content)
        assert (reply.status_code, *reply.json()["error"]) == (
            status,
            "message",
            "type",
            "param",
            "code",
        )


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["role", "content", "type", "text"]), inner)
    ),
    max_leaves=4,
)


@given(
    st.dictionaries(
        st.sampled_from([*ChatRequest.model_fields, "prompt", "suffix"]), JSON, max_size=2
    ),
    st.booleans(),
)
def test_no_value_of_any_field_gives_a_500(url, fields, is_chat):
    route, base = (
        ("chat/completions", {"messages": HI}) if is_chat else ("completions", {"prompt": "a"})
    )
    reply = httpx.post(
        f"{url}/v1/{route}",
        content=json.dumps(base | fields | {"max_completion_tokens": 2}),
        timeout=60,
    )
    assert reply.status_code in (200, 400)


def test_unknown_routes_answer_in_openais_shape(url):
    for reply, status in (
        (httpx.post(f"{url}/v1/embeddings"), 404),
        (httpx.get(f"{url}/v1/completions"), 405),
    ):
        assert (reply.status_code, reply.json()["error"]["code"]) == (status, "unknown_url")


@pytest.mark.skipif(sys.platform == "win32", reason="runs sh")
def test_the_snippets_run_and_give_the_same_answer(url, tiny):
    prompt = '@It\'s "$HOME" `date` \\n\n你好🙂'
    settings = Settings(
        system="'", mode="code", steps=3, max_tokens=9, sampler="margin", cooling=1, creativity=1
    )
    wanted = engine.generate(tiny, prompt, settings).text
    curl = subprocess.check_output(
        ["sh", "-c", curl_command(url, tiny.use, prompt, settings) + " -s"]
    )
    assert json.loads(curl)["choices"][0]["message"]["content"] == wanted
    printed = subprocess.check_output(
        [sys.executable, "-Xutf8", "-c", python_snippet(url, tiny.use, prompt, settings)]
    )
    assert printed.decode() == f"{wanted}\n"
