"""Filling a form: whatever the weights, and then with the real ones."""

import json
from dataclasses import replace
from itertools import product
from statistics import fmean
from threading import Event

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import engine
from engine import PlaygroundError
from engine.actions.revision import continuation
from engine.core.prompts import read_tasks
from engine.decoding.scheduler import run_inline
from engine.measure.race.runner import new_race, open_baseline, run_race
from engine.uses.extract import BUSINESS_TEXTS
from engine.uses.extract.fields import FieldState, parse_form
from engine.uses.extract.layout import FormLayout
from engine.uses.extract.loop import FormLoop
from engine.uses.extract.marking import SCORES, settings_for_task
from engine.uses.extract.pointer import NEVER, ItemScores, ValueScores
from engine.uses.extract.training.templates import filler
from mercury_ui.export.formats import export
from mercury_ui.views.race import race_explanations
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
    layout, scores = FormLayout(model.tokenizer, document, run.blanks, 2), {}
    for field, values in enumerate(values_by_field):
        spans = [(layout.spans_of(field, words)[n] if words else (0, -1)) for words, n, _ in values]
        firsts, lasts = torch.tensor(spans).T
        logits = torch.tensor([probability for *_, probability in values]).log()
        scores[field] = ValueScores(firsts, lasts - firsts + 1, logits, torch.empty(0))
    run.frames.append(FormLoop(None, layout, run).update(run.blank_canvas(), scores))
    return run


def test_one_step_neither_splices_nor_cuts_a_value(tiny_extract):
    long = "Corvex of the Far North Side"
    values = [(long, 0, 0.4), ("Tidewell", 0, 0.35), ("", 0, 0.25)]
    run = scripted(tiny_extract, f"{long} or Tidewell", "firm", [values], steps=1)
    assert [(f.value, f.confidence, f.unsure) for f in run.filled()] == [(long, 0.4, True)]


def test_sure_fields_settle_first_and_repeated_words_count_together(tiny_extract):
    by_field = [
        [("Bo Li", 0, 0.55), ("Bo", 0, 0.45)],
        [("X", 1, 0.6), ("X", 0, 0.35), ("", 0, 0.05)],
        [("", 0, 0.99), ("X", 0, 0.01)],
    ]
    run = scripted(tiny_extract, "X Bo Li X", "name, code, fax", by_field, steps=8)
    assert [(f.name, f.confidence, f.span) for f in run.filled()] == [
        ("code", 0.95, (8, 9)),
        ("fax", 0.99, None),
    ]
    name = run.states(run.canvas())[0]
    assert (run.decode([*range(name.first, name.first + name.tokens)]), name.has_ended) == (
        "Bo",
        False,
    )
    assert json.loads(run.preview(run.canvas()))["name"] == "Bo Li"


@given(
    st.text('ab 1.5,é\n"', min_size=1, max_size=30).filter(str.strip),
    st.integers(1, 5),
    st.sampled_from([0, 2]),
    st.booleans(),
)
def test_any_document_gives_lists_and_rows_of_its_own_words_in_its_order(
    tiny_extract, document, steps, creativity, baseline
):
    fields = "all: list, rows: [a, n: number]"
    run = fill(tiny_extract, document, fields, baseline, steps=steps, creativity=creativity)
    assert (run.finish_reason, replace(run).frames) == ("stop", run.frames)
    assert baseline or run.forward_passes <= steps
    listed, rows = run.filled()
    spans = [cell.span for cell in listed.cells]
    assert (listed.value, spans) == ([document[slice(*span)] for span in spans], sorted(spans))
    assert all(list(row) == ["a", "n"] and row != {"a": None, "n": None} for row in rows.value)


def test_an_items_probability_is_its_share_of_all_lists_that_hold_it():
    scores = ItemScores(torch.randn(3, 5, generator=torch.Generator().manual_seed(0)))

    def lists(first):
        yield []
        for start, last in product(range(first, 5), repeat=2):
            if start <= last:
                yield from ([(start, last), *rest] for rest in lists(last + 1))

    odds = [
        (items, float(sum((scores.score(*i) for i in items), torch.tensor(0.0)).exp()))
        for items in lists(0)
    ]
    total = sum(weight for _, weight in odds)
    assert float(scores.log_totals()[-1].exp()) == pytest.approx(total)
    held = sum(weight for items, weight in odds if (1, 3) in items)
    assert float(scores.probabilities(4)[1, 2]) == pytest.approx(held / total)


def marked(model, text, fields, doubted=None):
    """The run in which the model marks `<0 words>` as an item of the first blank, and so on.

    `doubted` gives the probability of some words. The rest are all but certain.
    """
    parts = [part.partition(">") for part in f">{text}".split("<")]
    document, items = "", []
    for inside, _, after in parts:
        if inside:
            items.append((int(inside[0]), len(document), len(document) + len(inside) - 2))
        document += inside[2:] + after
    run = engine.new_run(model, document, model.settings(fields=fields, steps=1))
    layout = FormLayout(model.tokenizer, document, run.blanks, 2)
    logits = torch.full((len(run.blanks), 3, layout.document_tokens), NEVER)
    for blank, start, stop in items:
        first, last = layout.span_at(blank, start, stop)
        share = (doubted or {}).get(document[start:stop], 1.0)
        logits[blank, 0, first] = logits[blank, 2, last] = torch.tensor(share).logit(1e-7) / 2
        logits[blank, 1, first : last + 1] = 0
    scores = dict(enumerate(map(ItemScores, logits)))
    run.frames.append(FormLoop(None, layout, run).update(run.blank_canvas(), scores))
    return run


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("<1 2> x <0 desk>\n<1 4> x <0 arm>", [("desk", 2), ("arm", 4)]),
        ("<0 desk>\n<1 4> x <0 arm>", [("desk", None), ("arm", 4)]),
        (
            "<0 desk>\n  <1 2>\n<0 arm>\n<0 lamp>\n  <1 3>",
            [("desk", 2), ("arm", None), ("lamp", 3)],
        ),
        (
            "A <0 desk>, <1 two> <0 arms> and <1 3> <0 lamps>",
            [("desk", None), ("arms", 2), ("lamps", 3)],
        ),
        ("<0 pen> <1 1>\n<0 pen> <1 1>", [("pen", 1), ("pen", 1)]),
        ("Nothing", []),
    ],
)
def test_cells_find_their_rows_by_where_they_stand(tiny_extract, text, rows):
    run = marked(tiny_extract, text, "items: [name, count: integer]")
    assert json.loads(run.text) == {"items": [{"name": a, "count": b} for a, b in rows]}


@pytest.mark.parametrize(
    ("doubted", "last_rows"),
    [
        ({"4": 0.3, "99": 0.03}, [("arm", 4, 7)]),  # the gap is filled
        ({"99": 0.7}, [("arm", 4, 7)]),  # the stray sum makes no row
        ({"99": 0.99}, [("arm", 4, 7), (None, None, 99)]),
        ({"4": 0.03, "99": 0.03}, [("arm", None, 7)]),
    ],
)
def test_a_doubted_cell_leans_toward_a_full_table(tiny_extract, doubted, last_rows):
    text = "<0 desk> <1 2> <2 5>\n<0 arm> <1 4> <2 7>\nSum <2 99>"
    (rows,) = marked(tiny_extract, text, "rows: [name, n: number, cost: number]", doubted).filled()
    assert [(*row.values(),) for row in rows.value] == [("desk", 2, 5), *last_rows]
    assert rows.unsure == (doubted["99"] == 0.7 or doubted.get("4") == 0.3)


@pytest.mark.parametrize(("share", "items"), [(0.4, ["Al", "Bo"]), (0.3, ["Al"])])
def test_a_list_takes_an_item_that_is_a_third_likely_and_marks_it(tiny_extract, share, items):
    (listed,) = marked(tiny_extract, "<0 Al> or <0 Bo>", "who: list", {"Bo": share}).filled()
    assert (listed.value, listed.unsure) == (items, True)


def test_a_list_names_each_text_once_and_a_number_takes_its_meaning_from_around_it(tiny_extract):
    text = "<0 Al>, <0 Bo>, <0 Al>. Total: (<1 $2.50>), <1 4111111111111111111>"
    names, sums = marked(tiny_extract, text, "who: list, sums: list of numbers").filled()
    assert (names.value, sums.value) == (["Al", "Bo"], [-2.5, 4111111111111111111])
    (sums,) = marked(tiny_extract, "Total <0 €12.500>", "sums: list of numbers").filled()
    assert (sums.value, sums.confidence, sums.unsure) == ([12500], 1, True)


def test_a_long_document_is_read_in_windows_of_a_fixed_size(tiny_extract, monkeypatch):
    encoder, sizes = tiny_extract.weights.encoder, []
    reader = type(encoder).reader
    monkeypatch.setattr(
        type(encoder), "reader", lambda e, ids: sizes.append(len(ids)) or reader(e, ids)
    )
    document = "no figures. " * 100 + "Just 77."
    values = json.loads(fill(tiny_extract, document, "n*: number", steps=1).text)
    assert (values, len(sizes), max(sizes) < 210) == ({"n": 77}, 8, True)


def test_a_form_that_the_last_release_saved_keeps_its_names(tiny_extract, tmp_path):
    run = fill(tiny_extract, "Al owes 12", r"a\; b, size: \[s\]|very \"big\"")
    engine.save_run(run, path := tmp_path / "run.json")
    saved = json.loads(path.read_bytes()) | {"version": 3}
    saved["settings"]["fields"] = 'a; b, size: [s]|very "big"'
    del saved["pieces"]["-2"]
    path.write_text(json.dumps(saved))
    assert engine.load_run(path) == run


def test_a_value_is_made_of_whole_words_and_numbers(tiny_extract):
    layout = FormLayout(tiny_extract.tokenizer, "Sam paid 1,240.50", parse_form("x"), 2)
    words = {layout.words(*span) for span in layout.candidates(0, layout.whole).T.tolist()}
    assert words == {"Sam", "paid", "1,240.50", "Sam paid", "paid 1,240.50", "Sam paid 1,240.50"}
    assert [layout.room(0, FieldState(1, n, n == 2)) for n in (0, 2, 9)] == [3, 2, 10]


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
    assert "parallel decoding's alone" in race_explanations(race)[0]


@pytest.mark.parametrize(
    ("document", "changes", "complaint"),
    [
        ("word " * 10**6, {"fields": "a"}, "The document has more than"),
        ("Hi", {}, "Name the fields"),
        ("Hi", {"fields": "a", "top_p": 0.5}, "has no setting 'Top-p'"),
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


def test_real_business_texts_are_mostly_right(builtin_extract):
    found = []
    for task in read_tasks(BUSINESS_TEXTS)[::12]:
        settings = settings_for_task(task, builtin_extract.settings())
        run = engine.generate(builtin_extract, task.prompt, settings)
        found.append(SCORES["fields_right"].of(run, task, settings))
    assert fmean(found) > 0.8


@pytest.mark.parametrize(
    ("document", "right"),
    [
        (
            "Hi, this is Tomasz Wren from Halden Bikes. Call me on +48 601 220 118.",
            {"name": "Tomasz Wren", "email": None},
        ),
        (
            "Call Maria Lopez on 020 7946 0958 about the lease.",
            {"name": "Maria Lopez", "fax": None},
        ),
        ("Write to dan@example.org, he handles returns.", {"phone": None}),
    ],
)
def test_real_a_field_does_not_take_its_relatives_value(builtin_extract, document, right):
    assert json.loads(fill(builtin_extract, document, ", ".join(right)).text) == right


def test_real_lists_are_filled_though_the_text_lacks_their_names(builtin_extract):
    document = "The soup has leeks, potatoes and cream. Contains milk and celery."
    run = fill(builtin_extract, document, "ingredients: list, allergens: list")
    assert json.loads(run.text) == {
        "ingredients": ["leeks", "potatoes", "cream"],
        "allergens": ["milk", "celery"],
    }


def test_real_rows_are_read_from_an_invoice_that_has_no_headings(builtin_extract):
    document = (
        "INVOICE 8841 Acme Supplies\n2 x Standing desk $450.00\n4 x Monitor arm $89.00\n"
        "1 x Delivery $35.00\nTotal $1,291.00"
    )
    fields = "total: number, items: [description, quantity: integer, unit price: number]"
    assert json.loads(fill(builtin_extract, document, fields).text) == {
        "total": 1291,
        "items": [
            {"description": "Standing desk", "quantity": 2, "unit price": 450},
            {"description": "Monitor arm", "quantity": 4, "unit price": 89},
            {"description": "Delivery", "quantity": 1, "unit price": 35},
        ],
    }


def test_real_a_cv_gives_its_present_job_and_its_skills(builtin_extract):
    document = (
        "MEI-LING OSEI\nBerlin | meiling.osei@example.net | +49 171 555 0192\nEXPERIENCE\n"
        "2022-now  Staff ML Engineer, Zalando - ranking, led team of 6\n"
        "2018-2022 Data Scientist, N26 - fraud models\nSKILLS Python, PyTorch, Spark, SQL"
    )
    fields = "name, current employer, current title, skills: list, allergies: list"
    assert json.loads(fill(builtin_extract, document, fields).text) == {
        "name": "MEI-LING OSEI",
        "current employer": "Zalando",
        "current title": "Staff ML Engineer",
        "skills": ["Python", "PyTorch", "Spark", "SQL"],
        "allergies": [],
    }


def test_real_values_are_found_far_into_a_long_document_and_get_room(builtin_extract):
    link = "https://portal.example.com/accounts/2291/renewal?plan=gold&seats=40"
    note = f"Our order 58213 has still not arrived.\nRenew at {link} today."
    document = "\n\n".join([*filler()[:22], note, *filler()[22:26]])
    run = fill(builtin_extract, document, "order number, renewal link, fax")
    assert len(run.prompt_ids) > 900  # so it takes two windows
    assert json.loads(run.text) == {"order number": "58213", "renewal link": link, "fax": None}
