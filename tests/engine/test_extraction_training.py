"""What the extraction adapter learns from, and how."""

import json
import random
import re
from itertools import count
from types import SimpleNamespace

import pytest

import engine
from engine import PlaygroundError
from engine.convert.conversion import convert
from engine.core.prompts import Task, read_tasks
from engine.uses.extract import BUSINESS_TEXTS
from engine.uses.extract.fields import FormField, known_values
from engine.uses.extract.training.conversion import _example_of
from engine.uses.extract.training.examples import (
    ExampleMix,
    FormExample,
    made_up,
    without_determiner,
)
from engine.uses.extract.training.layouts import from_layout
from engine.uses.extract.training.templates import (
    FOLDER,
    Fact,
    Template,
    plural,
    templates,
    with_values,
)
from engine.uses.extract.training.trainer import ExtractionRecipe


def test_a_template_by_hand():
    text = "{#1.first}: {person#1 | who} has {=a ~ a | what}[[, {=b | more}]]."
    template = Template("note", text, "absent: fax\nmood: *ok|bad\nlate: yes|*no")
    for seed in range(8):
        document, facts = template.fill(random.Random(seed))
        values = {fact.field.name: fact.value for fact in facts}
        who, more = values.pop("who"), values.pop("more")
        assert document == f"{who.split()[0]}: {who} has a{', b' * bool(more)}."
        assert values == {"what": "a", "fax": None, "mood": "ok", "late": False}


def test_a_slot_may_hold_a_list_whose_name_the_text_does_not_give():
    template = Template("note", "Comes in {=red ~ teal | colour}, says {first#1 | cook}.", "")
    for seed in range(8):
        document, (colours, cook) = template.fill(random.Random(seed), list_share=1)
        assert (colours.field, cook.field) == (
            FormField("colours", is_list=True),
            FormField("cook"),  # a value that may be repeated stays single
        )
        assert re.findall(r"\b(?:red|teal)\b", document) == colours.value
        assert sorted(colours.value) in (["red"], ["teal"], ["red", "teal"])


def test_two_lists_share_no_item_and_one_that_is_left_out_is_empty():
    numbers = " ~ ".join("12345678")
    template = Template("vote", f"For: {{+={numbers} | ayes}}.[[ Not {{+={numbers} | noes}}.]]", "")
    lengths = set()
    for seed in range(30):
        document, facts = template.fill(random.Random(seed))
        lists = {fact.field.name: fact.value for fact in facts if fact.field.is_list}
        ayes, noes = (re.findall(r"\d", part) for part in document.partition("Not")[::2])
        assert lists == {"ayes": ayes, "noes": noes}
        assert not {*ayes} & {*noes}
        lengths.add(len(noes))
    assert lengths >= {0, 1, 2, 3}


def test_items_that_stand_apart_make_one_list():
    text = "Pay {=Ann | payee} by {=cheque | +ways}, never {=cash}, or else by {=card | +ways}."
    document, facts = Template("bill", text, "").fill(random.Random(0))
    assert document == "Pay Ann by cheque, never cash, or else by card."
    assert {str(fact.field): fact.value for fact in facts} == {
        "payee": "Ann",
        "ways: list": ["cheque", "card"],
    }


def test_marked_lines_come_in_any_order_and_the_others_stay():
    template = Template("stock", "Top\n~ a\n~ [[{=b | sold out}]]\nEnd", "")
    filled = [template.fill(random.Random(seed)) for seed in range(20)]
    assert {(document, fact.value) for document, (fact,) in filled} == {
        ("Top\na\nb\nEnd", "b"),
        ("Top\nb\na\nEnd", "b"),
        ("Top\na\nEnd", None),
    }


def test_a_short_name_loses_its_determiner_and_a_title_or_a_clause_does_not():
    bare = {"a heron": "heron", "My old boat": "old boat", "the M62": "M62", "an A4 pad": "A4 pad"}
    kept = ["The Tempest", "a week", "the lid is bent", "theatre", "a gift for my new neighbour"]
    assert [without_determiner(words) for words in [*bare, *kept]] == [*bare.values(), *kept]


def test_a_template_of_rows_marks_each_cell_without_its_determiner(monkeypatch):
    wordings = [
        ">> {first} saw {=a heron | bird} at {=9 | at}.",
        ">> At {=9 | at}, {=a heron | bird}.",
    ]
    template = Template("sightings", "\n".join(["Log {=7}", *wordings, "End"]), "")
    monkeypatch.setattr("engine.uses.extract.training.layouts.templates", lambda _: [template])
    monkeypatch.setattr("engine.uses.extract.training.layouts._SLIPS", {})
    examples = [made_up(random.Random(seed), "records") for seed in range(20)]
    columns = [
        (example.document, fact)
        for example in examples
        for fact in example.facts
        if (fact.field.table, fact.field.name) == ("sightings", "bird")
        and not example.document.isupper()
    ]
    assert len({len(fact.spans) for _, fact in columns}) > 2
    for document, fact in columns:
        assert re.fullmatch(r"Log 7\n[^>\n]+\nEnd", document)
        assert fact.spans == tuple(found.span() for found in re.finditer("heron", document))


def test_plurals_of_field_names():
    changed = {"city": "cities", "day": "days", "branch": "branches", "job title": "job titles"}
    kept = ["notes", "signed by", "approved", "who came", "date of birth"]
    assert [plural(name) for name in [*changed, *kept]] == [*changed.values(), *kept]


def test_a_sentence_can_be_a_row_if_it_has_two_values_and_all_are_named():
    text = "Hi {first | to}. It is {int | size} m[[ at {money | cost}]]! {first} met {city | town}."
    (sentence,) = Template("note", text, "").sentences
    assert [names for _, _, names in sentence.slots] == [["size"], ["cost"]]
    assert with_values(sentence.text, lambda slot: slot[0].upper()) == "It is INT m at MONEY!"


def test_every_template_fills_and_none_has_a_field_name_that_is_measured_on():
    measured = {f.name for task in read_tasks(BUSINESS_TEXTS) for f in known_values(task.answer)}
    generator = random.Random(0)
    for template in templates("**/*"):
        document, facts = template.fill(generator, list_share=0.2)
        for fact in (fact for fact in facts if not fact.field.labels):
            items = fact.value if fact.field.is_list else [fact.value or ""]
            assert all(item in document for item in items), document
        assert not {"{", "}"} & {*document}
        written = re.split(r"\s*[|;:}\n]\s*", f"{template.text}\n{template.other_fields}")
        assert not measured & {*written}
    for path in (FOLDER / "layouts").iterdir():
        assert not measured & {*re.split(r"\s*[|;\n]\s*", path.read_text("utf-8"))}, path


@pytest.mark.parametrize(
    "kind", sorted({p.stem for p in (FOLDER / "layouts").iterdir()} - {"common"})
)
def test_a_layout_varies_in_structure_and_its_marks_are_its_own_words(kind):
    shapes = set()
    for seed in range(20):
        document, facts, tables = from_layout(kind, random.Random(seed))
        shapes.add(re.sub(r"[\w ]+", "w", document))
        assert not re.search("[{}¶⇒~\x01\x02]", document), document
        for fact in [*facts, *(column for table in tables for column in table)]:
            items = fact.value if fact.field.is_list else [fact.value or ""]
            assert fact.field.labels or all(item in document for item in items)
    assert len(shapes) >= 18


def test_the_cells_of_a_users_rows_are_found_on_their_own_lines(tiny_extract):
    rows = [{"name": "desk", "count": 2}, {"name": "arm", "count": 2}]
    task = Task("Order 2\n2 x desk\n2 x arm", json.dumps({"items": rows}))
    names, counts = _example_of(task, None, tiny_extract.tokenizer).facts
    assert (names.spans, counts.spans) == (((12, 16), (21, 24)), ((8, 9), (17, 18)))


def test_a_field_that_like_rows_have_is_taught_as_absent():
    rows = {
        "from A": {"from": "A"},
        "from A to B": {"from": "A", "to": "B"},
        "song C": {"song": "C"},
    }
    examples = [
        FormExample(document, [Fact(FormField(name), value) for name, value in values.items()])
        for document, values in rows.items()
    ]
    mix, generator = ExampleMix(examples, 1.0), random.Random(0)
    drawn = [mix.draw(generator, generator.randrange) for _ in range(80)]
    absent = {
        (f.field.name, "from A" in e.document)
        for e in drawn
        for f in e.facts
        if f.value is None and not (f.field.description or f.field.labels)
    }
    assert absent == {("to", True)}


def test_training_further_learns_a_users_file_and_keeps_it_private(
    tiny_extraction_adapter, tmp_path, monkeypatch
):
    monkeypatch.setattr(
        ExampleMix, "draw", lambda mix, generator, _: generator.choice(mix._labelled)
    )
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
    model = engine.load_model(str(output), precision="float32")
    assert training.held_out_accuracy == [1.0]
    assert (
        engine.generate(model, "secret Q is here", model.settings(fields="code")).text
        == '{"code": "Q"}'
    )
    assert not any(b"secret" in path.read_bytes() for path in output.iterdir())

    (tmp_path / "own.csv").write_text("document,code\nit is Q,R\n")
    with pytest.raises(PlaygroundError, match="Document 1 gives 'code' as 'R'"):
        convert(source, tmp_path / "other", prompts=tmp_path / "own.csv", fields="code")
