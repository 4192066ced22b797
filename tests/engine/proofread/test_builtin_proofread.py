"""The shipped proofreader, on texts where it is sure."""

import json
from pathlib import Path
from threading import Event

import openai
import pytest

import engine
from engine.core.figures import summary
from engine.core.files import ASSETS
from engine.measure.insights import measure_clashes
from engine.uses.proofread.text.lexicon import SHIPPED_ADAPTER
from mercury_ui.page.app import create_app
from mercury_ui.server.host import Host
from mercury_ui.server.worker import Worker
from tests.serving import serve

CASES = (Path(__file__).parents[2] / "cases" / "proofreading.jsonl").read_text("utf-8").splitlines()


def test_the_adapter_is_small():
    assert sum(path.stat().st_size for path in (ASSETS / SHIPPED_ADAPTER).iterdir()) < 6 * 10**6


@pytest.mark.parametrize("case", map(json.loads, CASES), ids=lambda case: case["prompt"][:24])
def test_real_slips_are_mended_and_sound_text_is_kept(builtin_proofread, case):
    settings = builtin_proofread.settings(pin=case.get("pin"))
    answers = case["answer"] if isinstance(case["answer"], list) else [case["answer"]]
    assert engine.generate(builtin_proofread, case["prompt"], settings).text in answers


def test_real_edits_name_their_characters(builtin_proofread):
    run = engine.generate(builtin_proofread, "We did not recieve the the letter.")
    edits = summary(run)["edits"]
    assert [(e["start"], e["end"], e["text"]) for e in edits] == [(11, 18, "receive"), (22, 26, "")]
    assert all(0.9 < edit["confidence"] <= 1 for edit in edits)
    list(measure_clashes(builtin_proofread, run, Event()))
    assert run.insights.clashes == []


def test_real_a_rename_stays_inside_its_function(builtin_proofread):
    other = "\n\n\ndef twice(n):\n    return n * 2"
    code = "def describe(count):\n    if n < 0:\n        raise ValueError(n)\n    return str(n)"
    run = engine.generate(builtin_proofread, code + other, builtin_proofread.settings(pin="count"))
    assert run.text == code.replace("(n)", "(count)").replace(" n ", " count ") + other


def test_real_a_verb_follows_a_pinned_noun_or_tense(builtin_proofread):
    def mended(text, pin):
        return engine.generate(builtin_proofread, text, builtin_proofread.settings(pin=pin)).text

    assert mended("The box are heavy.", "box") == "The box is heavy."
    assert mended("We arrived late and miss the train.", "arrived").endswith("missed the train.")


def test_real_the_api_mends_a_message_whole_or_streamed(builtin_proofread):
    asked = {
        "model": "builtin-proofread",
        "messages": [{"role": "user", "content": "I recieve it."}],
    }
    with Worker() as worker, serve(create_app(Host(builtin_proofread, worker))) as url:
        client = openai.OpenAI(base_url=f"{url}/v1", api_key="any", max_retries=0)
        reply = client.chat.completions.create(**asked, temperature=0)
        chunks = list(client.chat.completions.create(**asked, temperature=0, stream=True))
    assert reply.choices[0].message.content == "I receive it."
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == "I receive it."
