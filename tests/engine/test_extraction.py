"""Filling a form: whatever the weights, and then with the real ones."""

import csv
import json
import random
import re
from dataclasses import replace
from itertools import count
from statistics import fmean
from threading import Event
from types import SimpleNamespace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import engine
from engine import PlaygroundError
from engine.actions.revision import continuation
from engine.convert.conversion import convert
from engine.core.prompts import read_tasks
from engine.decoding.scheduler import run_inline
from engine.measure.race.runner import new_race, open_baseline, run_race
from engine.uses.extract import BUSINESS_TEXTS, EXTRACT, values_of
from engine.uses.extract.answers import marks
from engine.uses.extract.fields import FieldState, known_values, parse_form
from engine.uses.extract.layout import FormLayout
from engine.uses.extract.loop import FormLoop
from engine.uses.extract.pointer import ValueScores
from engine.uses.extract.training.examples import ExampleMix, FormExample
from engine.uses.extract.training.templates import Template, filler, templates
from engine.uses.extract.training.trainer import ExtractionRecipe
from mercury_ui.cli import main
from mercury_ui.export.formats import export
from mercury_ui.page.parts.modes import examples_for
from tests.tiny import DEVICES, needs_kernels

FIELDS = "who, total: number, count: integer, late: boolean, mood: good|very bad"


def fill(model, document, fields=FIELDS, baseline=False, **changes):
    settings = model.settings(fields=fields, **changes)
    return engine.generate(model, document, settings, baseline=baseline)


@given(
    st.text('ab 1.5,-é🙂\n"\\e\u0301[]', min_size=1, max_size=30).filter(str.strip),
    st.sampled_from(["threshold", "confidence"]),
    st.integers(1, 6),
    st.sampled_from([0, 2]),
)
def test_any_document_gives_json_of_its_own_words_within_the_steps(
    tiny_extract, document, sampler, steps, creativity
):
    run = fill(tiny_extract, document, sampler=sampler, steps=steps, creativity=creativity)
    values = json.loads(run.text)
    assert list(values) == ["who", "total", "count", "late", "mood"]
    assert (run.finish_reason, replace(run).frames) == ("stop", run.frames)
    assert run.forward_passes <= steps
    who = run.filled()[0]
    assert values["who"] == (who.span and document[slice(*who.span)])
    assert type(values["count"]) in (int, type(None))
    assert values["late"] in (True, False, None)
    assert values["mood"] in ("good", "very bad", None)


def scripted(model, document, fields, values_by_field, **changes):
    """The first frame, if each field's values have these probabilities."""
    run = engine.new_run(model, document, model.settings(fields=fields, **changes))
    layout, scores = FormLayout(model.tokenizer, document, run.form), {}
    for field, values in enumerate(values_by_field):
        spans = [(layout.spans_of(field, words)[n] if words else (0, -1)) for words, n, _ in values]
        firsts, lasts = torch.tensor(spans).T
        logits = torch.tensor([probability for *_, probability in values]).log()
        scores[field] = ValueScores(firsts, lasts - firsts + 1, logits, torch.empty(0))
    run.frames.append(FormLoop(None, None, layout, run).update(run.blank_canvas(), scores))
    return run


def test_one_step_neither_splices_nor_cuts_a_value(tiny_extract):
    long = "Corvex of the Far North Side"
    values = [(long, 0, 0.4), ("Tidewell", 0, 0.35), ("", 0, 0.25)]
    run = scripted(tiny_extract, f"{long} or Tidewell", "firm", [values], steps=1)
    assert [(own.value, own.confidence, own.unsure) for own in run.filled()] == [(long, 0.4, True)]


def test_sure_fields_settle_first_and_repeated_words_count_together(tiny_extract):
    by_field = [
        [("Bo Li", 0, 0.55), ("Bo", 0, 0.45)],
        [("X", 1, 0.6), ("X", 0, 0.35), ("", 0, 0.05)],
        [("", 0, 0.99), ("X", 0, 0.01)],
    ]
    run = scripted(tiny_extract, "X Bo Li X", "name, code, fax", by_field, steps=8)
    assert [(own.name, own.confidence, own.span) for own in run.filled()] == [
        ("code", 0.95, (8, 9)),
        ("fax", 0.99, None),
    ]
    name = run.field_states(run.canvas())[0]
    assert (run.decode([*range(name.first, name.first + name.tokens)]), name.has_ended) == (
        "Bo",
        False,
    )
    assert json.loads(run.preview(run.canvas()))["name"] == "Bo Li"


def test_a_value_is_made_of_whole_words_and_numbers(tiny_extract):
    layout = FormLayout(tiny_extract.tokenizer, "Sam paid 1,240.50", parse_form("x"))
    words = {layout.words(*span) for span in layout.candidates(0).T.tolist()}
    assert words == {"Sam", "paid", "1,240.50", "Sam paid", "paid 1,240.50", "Sam paid 1,240.50"}
    assert [layout.room(0, FieldState(1, n, n == 2)) for n in (0, 2, 9)] == [6, 2, 10]


def test_a_saved_form_opens_exports_and_a_stopped_one_goes_on(tiny_extract, tmp_path):
    settings = tiny_extract.settings(fields=FIELDS, sampler="confidence", steps=5)
    run, cancel = engine.new_run(tiny_extract, "Al owes 12 <b>", settings), Event()
    for _ in engine.denoise(tiny_extract, run, cancel):
        cancel.set()
    assert len(json.loads(run.text)) < 5
    list(engine.denoise(tiny_extract, run := continuation(tiny_extract, run, settings)))
    assert run.text == engine.generate(tiny_extract, "Al owes 12 <b>", settings).text
    engine.save_run(run, tmp_path / "run.json")
    assert engine.load_run(tmp_path / "run.json") == run
    assert export(run, ".gif").startswith(b"GIF")
    assert b"12 <b>" not in export(run, ".html")


def test_the_baseline_same_settles_one_token_a_pass_in_reading_order(tiny_extract):
    rival = open_baseline(tiny_extract, "same", tiny_extract.placement)
    race = new_race(tiny_extract, rival, "Al owes 12", tiny_extract.settings(fields=FIELDS))
    list(run_inline(run_race(tiny_extract, rival, race, Event())))
    fields = [token.position % 5 for frame in race.baseline.frames for (token,) in [frame.settled]]
    assert (fields, {*fields}) == (sorted(fields), {0, 1, 2, 3, 4})
    assert race.speedup == race.baseline.seconds / race.diffusion.seconds
    assert "parallel decoding's alone" in race.explanations()[0]


@pytest.mark.parametrize(
    ("document", "changes", "complaint"),
    [
        ("word " * 10**6, {"fields": "a"}, "The document has more than"),
        ("Hi", {}, "Name the fields"),
        ("Hi", {"fields": "a", "top_p": 0.5}, "has no top-p"),
    ],
    ids=["long", "no fields", "a setting that it lacks"],
)
def test_bad_input_is_refused(tiny_extract, document, changes, complaint):
    with pytest.raises(PlaygroundError, match=complaint):
        engine.new_run(tiny_extract, document, tiny_extract.settings(**changes))


def test_another_model_points_to_this_one(tiny):
    with pytest.raises(PlaygroundError, match="choose builtin-extract"):
        engine.new_run(tiny, "Hi", tiny.settings(fields="a"))


@pytest.mark.parametrize("device", DEVICES)
def test_it_runs_on_each_device_as_on_the_cpu(tiny_extract, tiny_extraction_adapter, device):
    model = engine.load_model(str(tiny_extraction_adapter), device=device, precision="float32")
    assert fill(model, "Al owes 12").text == fill(tiny_extract, "Al owes 12").text


@needs_kernels
def test_the_tuned_reader_keeps_its_prompt_while_the_form_changes_size(tiny_extraction_adapter):
    encoder = engine.load_model(str(tiny_extraction_adapter), precision="int8").weights.encoder
    prompt, read = list(range(40)), encoder.reader(list(range(40)))
    for rows in (12, 5, 18, 90):
        assert torch.equal(read(list(range(rows))), encoder.reader(prompt)(list(range(rows))))


def test_the_command_makes_a_table_whose_text_stays_text(tiny_extraction_adapter, tmp_path, capsys):
    rows = [{"document": "=SUM(1)"}, {"document": "b", "answer": {"own: x|y": "x"}}]
    (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, rows)))
    flags = f"--prompts {tmp_path}/in.jsonl --csv {tmp_path}/out.csv --fields who --json"
    for _ in range(2):  # it may replace its own file
        assert main(["generate", "--model", str(tiny_extraction_adapter), *flags.split()]) == 0
    printed = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert [[own["name"] for own in line["fields"]] for line in printed[:2]] == [["who"], ["own"]]
    header, first, _ = csv.reader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines())
    assert (header, first[0]) == (["document", "who", "own", "unsure", "problem"], "'=SUM(1)")


def test_a_template_by_hand():
    text = "{#1.first}: {person#1 | who} has {=a ~ a | what}[[, {=b | more}]]."
    template = Template("note", text, "absent: fax\nmood: *ok|bad\nlate: yes|*no")
    for seed in range(8):
        document, facts = template.fill(random.Random(seed))
        values = {fact.field.name: fact.value for fact in facts}
        who, more = values.pop("who"), values.pop("more")
        assert document == f"{who.split()[0]}: {who} has a{', b' * bool(more)}."
        assert values == {"what": "a", "fax": None, "mood": "ok", "late": False}


def test_every_template_fills_and_none_has_a_field_name_that_is_measured_on():
    measured = {f.name for task in read_tasks(BUSINESS_TEXTS) for f in known_values(task.answer)}
    generator = random.Random(0)
    for template in templates():
        document, facts = template.fill(generator)
        assert all(f.field.labels or (f.value or "") in document for f in facts), document
        assert not {"{", "}"} & {*document}
        written = re.split(r"\s*[|;:}\n]\s*", f"{template.text}\n{template.other_fields}")
        assert not measured & {*written}


def test_a_field_that_like_rows_have_is_taught_as_absent():
    examples = [
        FormExample("from A", "from", ["A"], True),
        FormExample("from A to B", "from, to", ["A", "B"], True),
        FormExample("song C", "song", ["C"], True),
    ]
    mix, generator = ExampleMix(examples, 1.0), random.Random(0)
    drawn = [mix.draw(generator) for _ in range(80)]
    absent = {
        (f.field.name, "from A" in e.document) for e in drawn for f in e.facts if f.value is None
    }
    assert absent == {("to", True)}


def test_training_further_learns_a_users_file_and_keeps_it_private(
    tiny_extraction_adapter, tmp_path, monkeypatch
):
    monkeypatch.setattr(ExampleMix, "draw", lambda mix, generator: generator.choice(mix._own))
    recipe = ExtractionRecipe(
        writing_share=0, warmup_steps=1, learning_rate=0.02, examples_per_step=2
    )
    monkeypatch.setattr(ExtractionRecipe, "for_further_training", lambda _: recipe)
    monkeypatch.setattr(
        "engine.convert.training.job.time", SimpleNamespace(monotonic=count().__next__)
    )
    (tmp_path / "own.csv").write_text("document,code\n" + "secret Q is here,Q\n" * 3)
    source, output = str(tiny_extraction_adapter), tmp_path / "out"
    training = convert(
        source, output, minutes=1, prompts=tmp_path / "own.csv", fields="code", precision="float32"
    )
    assert training.held_out_accuracy == [1.0]
    assert (
        fill(engine.load_model(str(output), precision="float32"), "secret Q is here", "code").text
        == '{"code": "Q"}'
    )
    assert not any(b"secret" in path.read_bytes() for path in output.iterdir())

    (tmp_path / "own.csv").write_text("document,code\nit is Q,R\n")
    with pytest.raises(PlaygroundError, match="Document 1 gives 'code' as 'R'"):
        convert(source, tmp_path / "other", prompts=tmp_path / "own.csv", fields="code")


def test_real_business_texts_are_mostly_right(builtin_extract):
    found = []
    for task in read_tasks(BUSINESS_TEXTS)[::8]:
        settings = EXTRACT.settings_for_task(task, builtin_extract.settings())
        run, known = (
            engine.generate(builtin_extract, task.prompt, settings),
            known_values(task.answer),
        )
        found += marks(values_of(run, list(known)), known).values()
    assert fmean(found) > 0.8


def test_real_values_are_found_far_into_a_long_document_and_get_room(builtin_extract):
    link = "https://portal.example.com/accounts/2291/renewal?plan=gold&seats=40"
    email = examples_for("extract")["Email"].prompt
    document = "\n\n".join([*filler()[:9], f"{email}\nRenew at {link} today.", *filler()[9:16]])
    values = json.loads(fill(builtin_extract, document, "order number, renewal link, fax").text)
    assert values == {"order number": "58213", "renewal link": link, "fax": None}
