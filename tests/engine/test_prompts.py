import pytest

from engine import PlaygroundError
from engine.core.prompts import Task, read_prompts, read_tasks


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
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
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\1", "not a text file"),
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
        ("a,b\nc,d\n", "line 1 starts a table, but no header"),
        ("prompt,answer\nAdd 1, 2,3\n", "line 2 has 3 cells under a header of 2"),
        ("prompt,answer\na,1\n,2\n", "line 3 holds no prompt"),
        ('prompt\na\n"b\nc\n', "line 3 opens a quote"),
    ],
)
def test_an_ambiguous_table_names_the_cause_and_the_line(tmp_path, text, complaint):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(PlaygroundError, match=complaint):
        read_tasks(tmp_path / "a.csv")
