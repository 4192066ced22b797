"""Programs that were written against release e86b542, and must keep working unchanged."""

import json
import threading
from pathlib import Path

import openai
import pytest

import engine
from mercury_ui.cli import main
from mercury_ui.page.app import create_app
from mercury_ui.server.host import Host
from mercury_ui.server.worker import Worker
from tests.released.answers import answers
from tests.serving import serve
from tests.tiny import FIXTURES

ANSWERS = json.loads(Path(__file__).with_name("answers.json").read_bytes())
RUN_KEYS = {"text", "tokens", "output_ids", "finish_reason", "forward_passes", "seconds"}


@pytest.mark.parametrize("family", ANSWERS)
def test_fixed_seeds_give_the_same_ids_and_passes(family):
    model = engine.load_model(str(FIXTURES / family), device="cpu", precision="float32")
    assert answers(model) == ANSWERS[family]


def test_the_python_program_of_its_manual(tiny_adapter, tmp_path):
    model = engine.load_model(str(tiny_adapter), family="adapter", device="cpu", precision="auto")
    assert isinstance(model, engine.Model)
    assert (model.identity.family, model.context, model.samplers[0]) == (
        "adapter",
        1024,
        "verified",
    )
    settings = model.settings(steps=16, creativity=0.7, seed=1, max_tokens=12)
    assert settings == engine.Settings(steps=16, creativity=0.7, seed=1, max_tokens=12)
    assert engine.generate(model, "A comet?", settings, baseline=True).forward_passes == 12

    messages = [engine.Message("user", "And a meteor?")]
    run = engine.new_run(model, messages, settings, baseline=False, prefix_ids=[40], raw=False)
    tokens = [t for frame in engine.denoise(model, run, threading.Event()) for t in frame.settled]
    assert isinstance(run.frames[0], engine.Frame)
    assert all(isinstance(token, engine.Token) and token.check for token in tokens)
    assert [token.id for token in tokens] == run.output_ids
    assert run.tokens_per_pass == 12 / run.forward_passes
    assert run.tokens_per_second == 12 / run.seconds
    engine.save_run(run, tmp_path / "run.json")
    assert engine.load_run(str(tmp_path / "run.json")) == run
    with pytest.raises(engine.PlaygroundError):
        next(engine.denoise(model, run))


@pytest.mark.parametrize(
    ("command", "keys"),
    [
        (
            "generate Hi --steps 4 --creativity 0.5 --sampler margin --schedule cosine --top-p 0.9 "
            "--threshold 0.5 --cooling 1 --refine 1 --end-last --block-length 8 --lookahead 2 "
            "--chunk-size 9 --seed 3 --system Terse --mode code",
            RUN_KEYS | {"first_frame_seconds", "findings"},
        ),
        ("edit a[mask]b --instruction Spell", RUN_KEYS),
        ("compare Hi", {"diffusion", "baseline", "identical", "speedup"}),
        (
            "sweep --set quick --limit 1 --steps 4 --seeds 1 --end-last off --creativity 0",
            {"steps", "options", "tokens_per_second", "tokens_per_pass", "perplexity", "knee"}
            | {"repetition", "agreement", "parses", "accuracy", "tests_pass", "baseline"},
        ),
    ],
)
def test_its_commands_and_their_keys(tiny_adapter, tmp_path, capsys, command, keys):
    saved, model = str(tmp_path / "saved.json"), ["--model", str(tiny_adapter), "--device", "cpu"]
    assert main([*command.split(), *model, "--max-tokens", "8", "--json", "--save", saved]) == 0
    assert keys <= json.loads(capsys.readouterr().out).keys()
    ending = "csv" if command.startswith("sweep") else "gif"
    assert main(["export", saved, "--output", str(tmp_path / f"out.{ending}")]) == 0


def test_its_api_calls(tiny):
    ours = {"diffusion_steps": "auto", "sampler": "entropy", "format": "latex", "refine": 1}
    with Worker() as worker, serve(create_app(Host(tiny, worker))) as url:
        client = openai.OpenAI(base_url=f"{url}/v1", api_key="none")
        (listed,) = client.models.list().data
        reply = client.chat.completions.create(
            model="any name",
            messages=[{"role": "user", "content": "Hi"}],
            max_tokens=6,
            extra_body=ours,
        )
        assert (reply.model, reply.usage.completion_tokens) == (listed.id, 6)
        assert reply.usage.forward_passes > 0
        text = client.completions.create(model=listed.id, prompt="Hi", max_tokens=2, echo=True)
        assert text.choices[0].text.startswith("Hi")
