"""The shipped adapters on the real SmolLM2 weights."""

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import engine
from engine import Settings
from engine.actions.loading import is_downloaded, location_of
from engine.core.files import ASSETS
from engine.models.catalogue import PINNED_REVISIONS
from engine.models.hub import model_folder
from engine.uses.chat.adapter import read_picker

PROMPTS = [
    "Write a Python function that counts the vowels in a word.",
    "A tray holds 12 eggs. How many eggs are on 7 trays? Explain.",
    "Say hello in Chinese, with an emoji: 你好 🙂",
]


pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def exact():
    return engine.load_model(device="cpu", precision="float32")


def test_verified_gives_exactly_the_text_of_transformers(exact):
    folder = model_folder(exact.base.name)
    tokenizer = AutoTokenizer.from_pretrained(folder)
    reference = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    for prompt, lookahead in zip(PROMPTS, (4, 32, 2), strict=True):
        inputs = tokenizer.apply_chat_template(
            [{"role": "user", "content": prompt}], add_generation_prompt=True, return_tensors="pt"
        )
        ids = reference.generate(**inputs, max_new_tokens=20, do_sample=False)[0]
        answer = ids[inputs["input_ids"].shape[1] :].tolist()
        run = engine.generate(exact, prompt, Settings(max_tokens=20, lookahead=lookahead))
        assert run.output_ids == answer
        # A character that the length limit cuts in two is left out.
        assert run.text == tokenizer.decode(answer, skip_special_tokens=True).rstrip("\ufffd")


def test_verified_gives_the_baselines_text_at_creativity_0_7(exact):
    texts = set()
    for seed in (1, 2):
        settings = Settings(creativity=0.7, seed=seed, max_tokens=14)
        run = engine.generate(exact, "Invent a name for a boat, and explain it.", settings)
        assert run.text == engine.generate(exact, run.messages, settings, baseline=True).text
        texts.add(run.text)
    assert len(texts) == 2


def test_the_adapter_saves_passes(builtin):
    runs = [engine.generate(builtin, prompt, Settings(max_tokens=64)) for prompt in PROMPTS[:2]]
    assert sum(run.tokens_per_pass for run in runs) / len(runs) > 2


@pytest.mark.parametrize(
    ("folder", "most"),
    [
        ("uses/chat/adapter", 11e6),
        ("uses/chat/large-adapter", 16e6),
        ("uses/writing/adapter", 15e6),
        ("uses/extract/adapter", 8e6),
    ],
)
def test_the_adapters_are_small_enough_for_plain_git(folder, most):
    assert sum(path.stat().st_size for path in (ASSETS / folder).iterdir()) < most


def test_the_large_adapter_has_a_pinned_base_and_a_picker():
    assert location_of("builtin-large") in PINNED_REVISIONS
    assert read_picker(ASSETS / "uses/chat/large-adapter", 49152)


def test_the_large_model_writes_its_baselines_text_in_fewer_passes():
    if not is_downloaded("builtin-large"):
        pytest.skip("builtin-large is 3.4 GB, so it is tested only where it is downloaded")
    model, settings = engine.load_model("builtin-large"), Settings(max_tokens=32)
    run = engine.generate(model, PROMPTS[1], settings)
    assert run.output_ids == engine.generate(model, PROMPTS[1], settings, baseline=True).output_ids
    assert run.tokens_per_pass > 1.3
