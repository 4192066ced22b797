"""Fields, numbers, and a chat model's JSON."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine import PlaygroundError
from engine.uses.extract.answers import read_answer
from engine.uses.extract.fields import FormField, format_form, known_values, parse_form
from engine.uses.extract.marking import cells_right, is_right, items_f1


def test_a_form_by_hand():
    assert parse_form(" name ,total: Number\nlate*: yes or no, mood: a | b c|a,, a\\,b") == (
        FormField("name"),
        FormField("total", "number"),
        FormField("late", "boolean", ("yes", "no"), required=True),
        FormField("mood", "choice", ("a", "b c")),
        FormField("a,b"),
    )


def test_lists_rows_and_descriptions_by_hand():
    written = 'a; size [cm], b: list, c: [d, e: integer "each, in all"] "lines", f: "a date: x|y"'
    columns = (FormField("d"), FormField("e", "integer", description="each, in all"))
    assert parse_form(written) == (
        FormField("a"),
        FormField("size [cm]"),
        FormField("b", is_list=True),
        FormField("c", "rows", description="lines", columns=columns),
        FormField("f", description="a date: x|y"),
    )


@given(
    st.lists(
        st.text('a\\,;:|* \né"[]', min_size=1).filter(str.strip),
        min_size=3,
        max_size=3,
        unique=True,
    )
)
def test_any_names_survive_being_written_out(names):
    columns = (FormField(names[0], description=names[1]), FormField(names[1], "number"))
    form = (
        FormField(names[0], "choice", tuple(names[1:]), True, names[0]),
        FormField(names[1], "integer", is_list=True),
        FormField(names[2], "rows", description=names[1], columns=columns),
    )
    assert parse_form(format_form(form)) == form


@pytest.mark.parametrize(
    ("written", "complaint"),
    [
        (" , ", "Name the fields"),
        (",".join(f"f{n}" for n in range(25)), "up to 24 fields, not 25"),
        ("a, b, a", "'a' is named twice"),
        ("when: colour", "unknown kind 'colour'"),
        (": number", "no name"),
        ("a: [b, c", "lacks its closing ]"),
        ("a: [b: x|y]", "A column of 'a' is a choice"),
        ("a" * 201, "over 200 characters"),
    ],
)
def test_a_bad_form_names_the_cause(written, complaint):
    with pytest.raises(PlaygroundError, match=complaint):
        parse_form(written)


def test_known_values_take_their_fields_kinds():
    answer = '{"n": "1,200", "late": "No", "who": "", "paid": true, "tone: a|b": "b", "size": 3}'
    known = known_values(answer, "n: number, late: boolean")
    assert (
        format_form(known)
        == "n: number, late: boolean, who, paid: boolean, tone: a|b, size: number"
    )
    assert list(known.values()) == [1200, False, None, True, "b", 3]


def test_a_chat_models_json_is_read_generously():
    form = parse_form("Due date, total: number, late: boolean, fax, who, order")
    text = 'Sure!\n```json\n{"due_date": "4 May", "total": "$1,200", "late": "yes", '
    text += '"fax": "N/A", "order": 58,\n"wh'
    values = read_answer(text, form)
    assert values == {"Due date": "4 May", "total": 1200, "late": True, "fax": None, "order": "58"}
    assert read_answer(
        '{"a": ["x"], "b": [{"c": "2"}]}', parse_form("a: list, b: [c: number]")
    ) == {
        "a": ["x"],
        "b": [{"c": 2}],
    }


def test_marks_by_hand():
    assert (is_right("4 May", "4 may"), is_right(["a", "b"], ["b", "a"])) == (False, True)
    assert items_f1(["a", "b", "c"], ["a", "d"]) == 0.4
    known = [{"a": 1, "b": 2}, {"a": 3, "b": 4}]
    assert cells_right([{"a": 3, "b": 4}], known) == 0.5
    assert cells_right([{"a": 1, "b": 4}, {"a": 3, "b": 4}, {"a": 5, "b": 6}], known) == 0.5
