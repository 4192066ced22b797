import zipfile

import openpyxl
import pytest

from engine import PlaygroundError
from engine.core.prompts import Task, read_prompts, read_tasks
from tests.tiny import CASES


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "Café?\n\n  Why {x}?  \n"),
        ("a.jsonl", '{"prompt": "Café?"}\n\n{"Question": "Why {x}?", "answer": 1}'),
        ("a.txt", '{"turns": ["Café?", "And?"]}\n{"instruction": "Why {x}?"}\n'),
        ("a.json", '[\n  {"prompt": "Café?"},\n  "Why {x}?"\n]'),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding, newline, name, text):
    (tmp_path / name).write_text(text, encoding, newline=newline)
    assert read_prompts(tmp_path / name) == ["Café?", "Why {x}?"]


@pytest.mark.parametrize(
    ("data", "complaint"),
    [
        (b"\n \n", "holds no prompts"),
        (b'{"prompt": "a"}\n\n{"prompt": "b', "line 3"),
        (b'{"prompt": "a"}\n{"text": "b"}', "line 2"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\1", "not UTF-8 text"),
    ],
)
def test_a_bad_file_names_the_cause(tmp_path, data, complaint):
    (tmp_path / "prompts").write_bytes(data)
    with pytest.raises(PlaygroundError, match=complaint):
        read_prompts(tmp_path / "prompts")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", 'prompt,answer\n"Add 1, 2",3\n"Two\nlines",\n'),
        ("a.csv", 'Id;PROMPT ;Answer\n1;Add 1, 2;3\n;;\n\n2;"Two\nlines";\n'),
        ("a.csv", 'sep=,\nMy prompts,\n\nAnswer, Question\n3, "Add 1, 2"\n,"Two\nlines"'),
        ("a.tsv", 'Prompt\tAnswer\nAdd 1, 2\t3\n"Two\nlines"\n'),
        ("a.txt", 'Prompt\tAnswer\nAdd 1, 2\t3\n"Two\nlines"\t\n'),
        ("a.json", '{"data": [{"question": "Add 1, 2", "answer": "1+2\\n#### 3"}, "Two\\nlines"]}'),
    ],
)
def test_tables_as_people_save_them(tmp_path, encoding, name, text):
    (tmp_path / name).write_text(text, encoding, newline="\r\n")
    assert read_tasks(tmp_path / name) == [Task("Add 1, 2", "3"), Task("Two\nlines")]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("a,b\nc,d\n", "Its columns are “a”, “b”. Name one with --column"),
        ("id,text,body\n1,a,b\n", "does not say plainly which column"),
        ('prompt\n"Great" said Al\n', "line 2 opens a quote"),
        ("prompt,answer\nAdd 1, 2,3\n", "line 2 has 3 cells under a header of 2"),
        ("prompt,answer\na,1\n,2\n", "line 3 holds no prompt"),
        ('prompt\na\n"b\nc\n', "line 3 opens a quote"),
    ],
)
def test_an_ambiguous_table_names_the_cause_and_the_line(tmp_path, text, complaint):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(PlaygroundError, match=complaint):
        read_tasks(tmp_path / "a.csv")


@pytest.mark.parametrize("text", ["€12", "Is 3 ≤ 4?", "£5 × 3", "½ °C — “x”", "Привет"])
def test_valid_utf_8_is_never_garbled(tmp_path, text):
    (tmp_path / "a.txt").write_text(text, "utf-8")
    assert read_prompts(tmp_path / "a.txt") == [text]


@pytest.mark.parametrize("encoding", ["cp1251", "cp1252", "utf-16-le", "utf-32"])
def test_another_encoding_is_refused_with_the_remedy(tmp_path, encoding):
    (tmp_path / "a.txt").write_text("Price: 12 €", encoding)
    with pytest.raises(PlaygroundError, match="Save it as UTF-8"):
        read_prompts(tmp_path / "a.txt")


@pytest.mark.parametrize(
    ("name", "count", "first"),
    [
        ("euro.csv", 2, "A book costs €12. What do 3 cost?"),
        ("alpaca.json", 1, "Put this in the past tense.\n\nShe walks home."),
        ("inputcol.csv", 2, "Name a fruit."),
        ("dimA1.xlsx", 3, "What is 2+3?"),
        ("dimA1B2.xlsx", 3, "What is 2+3?"),
        ("hidden.xlsx", 3, "What is 2+3?"),
        ("cr.xlsx", 1, "Shorten this:\nThe cat sat."),
        ("far.xlsx", 1, "hi"),
    ],
)
def test_files_from_other_programs(name, count, first):
    prompts = read_prompts(CASES / "files" / name)
    assert (len(prompts), prompts[0]) == (count, first)


@pytest.mark.parametrize(
    ("name", "column", "count", "last"),
    [
        ("cell-says-question.csv", None, 4, "Di Eze owes $85."),
        ("email-column.csv", "Notes", 2, "Bo Chen owes $55."),
        ("one-record-with-list.jsonl", None, 1, "Ada Byrne owes $40."),
        ("quote.tsv", None, 4, "Di Eze owes $85."),
        ("title-row.csv", None, 1, "Ada Byrne owes $40."),
    ],
)
def test_no_row_is_lost_and_no_column_is_guessed(name, column, count, last):
    prompts = read_prompts(CASES / "files" / name, column)
    assert (len(prompts), prompts[-1]) == (count, last)


@pytest.mark.parametrize(
    ("name", "column", "complaint"),
    [
        ("email-column.csv", None, "Its columns are “id”, “email”, “notes”"),
        ("email-column.csv", "note", "has no column “note”"),
        ("stray-quote.csv", None, "line 2 opens a quote"),
    ],
)
def test_an_unclear_file_asks(name, column, complaint):
    with pytest.raises(PlaygroundError, match=complaint):
        read_prompts(CASES / "files" / name, column)


def test_a_wide_sheet_behind_a_chart_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr("engine.core.prompts.tables._MOST_CELLS", 27 * 3)
    book = openpyxl.Workbook()
    for first in ("prompt", "a", "b"):
        book.active.append([first, *range(26)])
    book.create_chartsheet(index=0).add_chart(openpyxl.chart.BarChart())
    book.save(tmp_path / "wide.xlsx")
    assert read_prompts(tmp_path / "wide.xlsx") == ["a", "b"]


def test_a_list_of_answers_and_a_forms_columns_are_used(tmp_path):
    (tmp_path / "a.json").write_text('[{"question": "Q", "answers": ["NYC", "New York"]}]')
    assert read_tasks(tmp_path / "a.json") == [Task("Q", "NYC", other_answers=("New York",))]
    (tmp_path / "a.csv").write_text("Id,Email,Body\n1,a@b.c,Write to a@b.c\n")
    assert read_tasks(tmp_path / "a.csv", ["email"]) == [
        Task("Write to a@b.c", '{"email": "a@b.c"}')
    ]


def test_a_workbook_that_would_exhaust_memory_is_refused(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "prompt", "far"
    book.save(tmp_path / "far.xlsx")
    with pytest.raises(PlaygroundError, match="far from its other cells"):
        read_prompts(tmp_path / "far.xlsx")
    with zipfile.ZipFile(tmp_path / "bomb.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", b" " * 51 * 10**6)
    with pytest.raises(PlaygroundError, match="unpacks to over 50 MB"):
        read_prompts(tmp_path / "bomb.xlsx")
