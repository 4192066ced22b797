import json
import os
from pathlib import Path

import pytest

import engine
from engine import PlaygroundError, Settings

SAMPLE = Path(__file__).parents[1] / "samples" / "run-v1.json"


def test_a_saved_run_opens_whole(tiny, tmp_path):
    run = engine.generate(tiny, "你好 🙂", Settings(lookahead=8, steps=5, max_tokens=20))
    engine.save_run(run, tmp_path / "new folder" / "run.json")
    assert engine.load_run(tmp_path / "new folder" / "run.json") == run


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_version_1_sample_opens_without_a_model(tmp_path, encoding):
    text = SAMPLE.read_text(encoding="utf-8")
    (tmp_path / "run.json").write_text(text, encoding=encoding)
    run = engine.load_run(tmp_path / "run.json")
    assert run.text == json.loads(text)["text"] == "The capital of France is Paris."
    assert (run.finish_reason, run.settings.lookahead) == ("stop", 6)


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        (lambda text: text[:200], "cut short"),
        (lambda text: "[1]", "not a mercury-playground-run file"),
        (lambda text: text.replace('"version":1', '"version":99'), "version 99.*Upgrade"),
        (lambda text: text.replace('"position":0', '"position":"a"'), r"damaged at frames\.0"),
        (lambda text: text.replace('"pieces"', '"other"'), "a token has no text"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, damage, complaint):
    (tmp_path / "run.json").write_text(damage(SAMPLE.read_text(encoding="utf-8")), "utf-8")
    with pytest.raises(PlaygroundError, match=complaint):
        engine.load_run(tmp_path / "run.json")


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    def disk_full(_):
        raise OSError(28, "No space left on device")

    (tmp_path / "run.json").write_text("old")
    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(PlaygroundError, match="No space left"):
        engine.save_run(engine.load_run(SAMPLE), tmp_path / "run.json")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("run.json", "old")]
