import pytest

from engine import PlaygroundError
from engine.prompts import read_prompts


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
