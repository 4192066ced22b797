"""What holds whatever the model's weights are. The reckless model edits all that it may."""

import io
import json
import sys
from threading import Event

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import engine
from engine.actions.revision import continuation
from engine.convert.conversion import convert
from engine.core.errors import ContextError
from engine.core.figures import summary
from engine.uses.proofread.mending.code_policy import Program, choose_in_code
from engine.uses.proofread.mending.proposals import Option, Proposal
from engine.uses.proofread.text.lexicon import LEXICON_FILE, Lexicon
from mercury_ui.cli import main
from mercury_ui.views.run import view_of

WORDS = [
    "the",
    "cat",
    "sat",
    "on",
    "their",
    "mats",
    ",",
    "and",
    "we",
    "goes",
    "home",
    ".",
    "recieve",
    "it's",
    "a",
    "dog",
]
UNTOUCHABLE = [
    *("j.okoro@example.org", "https://example.org/teh-list?id=4", "`recieve( teh )`", "1,250"),
    *("v2.4.1", "src/teh/main.py", "🙂", "NASA", "iPhone", "café", "\r\n\r\n\t", "--no-colour"),
]
PARAGRAPH = "The cat sat on the mat, and then it went home to have a long sleep by the fire. " * 2


def applied(text, edits):
    for edit in reversed(edits):
        text = text[: edit["start"]] + edit["text"] + text[edit["end"] :]
    return text


@settings(max_examples=25)
@given(
    st.lists(st.sampled_from(WORDS * 2 + UNTOUCHABLE), min_size=3, max_size=30), st.integers(0, 9)
)
def test_nothing_but_its_edits_changes_a_text(reckless, words, seed):
    text = "We said " + " ".join(words)
    run = engine.generate(reckless, text, reckless.settings(seed=seed, creativity=seed % 2 * 1.0))
    assert applied(text, summary(run)["edits"]) == run.text
    assert all(run.text.count(part) == text.count(part) for part in UNTOUCHABLE)
    assert not run.canvas().drafts


def test_the_reckless_model_does_edit_but_spares_a_pin_and_another_language(reckless):
    french = "Nous vous remercions de votre commande, qui partira lundi."
    run = engine.generate(reckless, f"{PARAGRAPH}{french}", reckless.settings(pin="cat, went"))
    assert len(summary(run)["edits"]) > 5
    assert run.text.endswith(french)
    assert run.text.replace(",", " ").split().count("cat") == 2


def test_code_that_parses_and_defines_its_names_is_left_alone(reckless):
    code = (
        "def total(prices, tax):\n    net = sum(prices)  # befor tax\n    return net * (1 + tax)\n"
    )
    run = engine.generate(reckless, code)
    assert (run.text, view_of(run).judgement().text) == (code, "✓ No mistakes found")


def test_the_parser_picks_an_unsure_edit_over_a_surer_one():
    def insertion(at, text, probability):
        return Proposal(at, at, "", (), 1 - probability, (Option(text, text, probability),))

    comma, bracket = insertion(7, ",", 0.3), insertion(7, ")", 0.02)
    broken, sound = Program("print(x", "python"), Program("print(x)", "python")
    assert choose_in_code(broken, [comma, bracket], [], 0.4, False) == [bracket]
    assert choose_in_code(sound, [comma, bracket], [], 0.4, False) == []


def test_a_later_pass_reads_only_what_changed(reckless, monkeypatch):
    encoder, lengths = type(reckless.weights.encoder), []
    read = encoder.read_together
    monkeypatch.setattr(
        encoder,
        "read_together",
        lambda e, r, texts: lengths.append(len(r)) or read(e, r, texts),
    )
    french = "Nous vous remercions de votre commande, qui partira lundi. " * 12
    engine.generate(reckless, f"{PARAGRAPH}\n\n{french}", reckless.settings(steps=2))
    assert lengths[0] > lengths[1] > 0


def test_a_stopped_run_goes_on_and_a_saved_one_opens(reckless, tmp_path):
    run, cancel = engine.new_run(reckless, PARAGRAPH), Event()
    for _ in engine.denoise(reckless, run, cancel):
        cancel.set()
    assert (run.finish_reason, run.forward_passes) == ("cancelled", 1)
    longer = continuation(reckless, run, run.settings)
    list(engine.denoise(reckless, longer))
    assert (longer.finish_reason, longer.frames[0]) == ("stop", run.frames[0])
    engine.save_run(longer, tmp_path / "run.json")
    assert summary(engine.load_run(tmp_path / "run.json")) == summary(longer)


def test_the_same_weights_as_a_baseline_make_one_edit_a_pass(reckless):
    run = engine.generate(reckless, "The cat sat on the mat.", baseline=True)
    assert max(len(f.settled + f.drafted + f.taken_back) for f in run.frames) == 1


def test_what_cannot_be_proofread_is_refused_by_its_cause(reckless):
    with pytest.raises(ContextError, match="20,000 words"):
        engine.new_run(reckless, "word " * 20_001)
    with pytest.raises(engine.PlaygroundError, match="'Dog' is not in the text"):
        engine.new_run(reckless, "A dog.", reckless.settings(pin="Dog"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_command_keeps_a_files_encoding_and_line_ends(
    reckless_adapter, tmp_path, capsysbinary, encoding
):
    data = "12 café\r\n\r\n\t34 🙂".encode(encoding)
    (path := tmp_path / "note.txt").write_bytes(data)
    assert main(["proofread", str(path), "--model", str(reckless_adapter), "--threshold", "1"]) == 0
    assert capsysbinary.readouterr().out == path.read_bytes() == data


def test_the_command_reads_a_pipe_and_prints_a_diff(reckless_adapter, monkeypatch, capsys):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(PARAGRAPH.encode())))
    assert main(["proofread", "-", "--diff", "--model", str(reckless_adapter)]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert lines[2:5] == ["@@ -1 +1 @@", f"-{PARAGRAPH}", "\\ No newline at end of file"]


def test_further_training_learns_the_words_of_a_users_text(reckless_adapter, tmp_path):
    text = "We run Zentrix on every frobnicator, and Zentrix restarts a frobnicator that fails. "
    (tmp_path / "notes.md").write_text(text * 12)
    output = tmp_path / "mine"
    convert(
        str(reckless_adapter), output, minutes=0.01, prompts=tmp_path / "notes.md", device="cpu"
    )
    lexicon = Lexicon.read(output / LEXICON_FILE)
    assert "frobnicator" in lexicon.nearest("frobnicater", 3)
    assert lexicon.capitalised["zentrix"] == "Zentrix"
    assert "restarts a" not in json.dumps(json.loads((output / "adapter.json").read_text()))
    assert (
        engine.generate(engine.load_model(str(output), device="cpu"), text).finish_reason == "stop"
    )
