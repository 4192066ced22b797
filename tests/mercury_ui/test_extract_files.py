"""`generate` with Extract, on files."""

import csv
import json
import sys

import pytest
from matplotlib.figure import Figure
from PIL import Image

from engine.runtime.encoder import Encoder
from engine.uses.extract.tables import Table
from mercury_ui.cli import main
from tests.tiny import CASES

FILES = CASES / "files"


@pytest.fixture
def generate(tiny_extraction_adapter, tmp_path, capsys):
    def run(*flags, fields="name; total: number"):
        model = ["--model", tiny_extraction_adapter, "--precision", "float32", "--fields", fields]
        code = main(["generate", *map(str, [*model, *flags])])
        return code, capsys.readouterr()

    return run


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def test_the_table_keeps_the_files_columns_and_fills_the_fields_that_are_named(generate, tmp_path):
    for _ in range(2):  # it may replace its own file
        assert (
            generate(
                "--prompts", FILES / "column-named-like-field.csv", "--csv", tmp_path / "o.csv"
            )[0]
            == 0
        )
    header, row = rows_of(tmp_path / "o.csv")
    assert header == ["document", "name", "name (extracted)", "total", "unsure", "problem"]
    assert row[1] == "Ada Byrne"
    generate("--prompts", FILES / "formula.csv", "--csv", tmp_path / "o.csv")
    assert rows_of(tmp_path / "o.csv")[1][0].startswith("'=1+1")


def test_a_tables_documents_share_passes_unless_they_are_timed(generate, tmp_path, monkeypatch):
    sizes, read = [], Encoder.read_together
    monkeypatch.setattr(
        Encoder, "read_together", lambda e, r, texts: sizes.append(len(r)) or read(e, r, texts)
    )
    flags = "--prompts", FILES / "quote.tsv", "--csv"
    generate(*flags, tmp_path / "alone.csv", "--json")
    assert max(sizes) == 1
    generate(*flags, tmp_path / "shared.csv")
    assert max(sizes) == 4
    assert rows_of(tmp_path / "shared.csv") == rows_of(tmp_path / "alone.csv")


def test_known_values_are_marked(generate, tmp_path):
    (tmp_path / "in.csv").write_text("document,n\nJust 7,7\nJust 8,9\n")
    printed = generate("--prompts", tmp_path / "in.csv", fields="n*: number")[1]
    assert "Fields right: 50.0%, over 2 documents" in printed.err


def test_a_bad_row_says_why_and_the_rest_are_done(generate, tmp_path):
    rows = ["T1,Al owes 4", "T2,", "T3," + "word " * 30_000, "T4,a,b", "T5,Cy owes 7"]
    (tmp_path / "in.csv").write_text("\n".join(["id,document", *rows]))
    code, printed = generate("--prompts", tmp_path / "in.csv", "--csv", tmp_path / "o.csv")
    problems = {row[0]: row[-1] for row in rows_of(tmp_path / "o.csv")[1:]}
    assert (code, len(printed.out.splitlines()), problems["T1"], problems["T5"]) == (1, 5, "", "")
    assert "line 3 holds no prompt" in problems["T2"]
    assert "has more than" in problems["T3"]
    assert "has 3 cells" in problems["T4"]


def test_an_edited_table_and_the_input_are_never_replaced(generate, tmp_path):
    output = tmp_path / "o.csv"
    generate("--prompts", FILES / "id-column.csv", "--csv", output)
    assert "is the file that is being read" in generate("--prompts", output, "--csv", output)[1].err
    output.write_bytes(edited := output.read_bytes().replace(b"T1", b"T9"))
    assert (
        "has been edited" in generate("--prompts", FILES / "id-column.csv", "--csv", output)[1].err
    )
    assert output.read_bytes() == edited


def test_finished_rows_survive_and_the_same_command_goes_on(generate, tmp_path, monkeypatch):
    flags, add = ("--prompts", FILES / "quote.tsv", "--csv", tmp_path / "o.csv"), Table.add
    with monkeypatch.context() as patch:
        patch.setattr(Table, "add", lambda t, *a: add(t, *a) if len(t.rows) < 3 else sys.exit())
        with pytest.raises(SystemExit):
            generate(*flags)
    printed = generate(*flags)[1]
    assert (len(printed.out.splitlines()), "Going on after the 3" in printed.err) == (3 + 1, True)
    assert [row[0] for row in rows_of(tmp_path / "o.csv")] == ["id", "1", "2", "3", "4"]


def test_a_pdf_is_read_and_a_scan_is_refused(generate, tmp_path):
    (folder := tmp_path / "papers").mkdir()
    figure = Figure()
    figure.text(0.1, 0.5, "Owed 731")
    figure.savefig(folder / "a.pdf")
    Image.new("L", (9, 9)).save(folder / "scan.pdf")
    assert json.loads(generate(folder / "a.pdf", fields="n*: number")[1].out) == {"n": 731}
    assert "has no text, so it is likely a scan" in generate(folder / "scan.pdf")[1].err
    generate("--prompts", folder, "--csv", tmp_path / "o.csv", fields="n*: number")
    _, text, scan = rows_of(tmp_path / "o.csv")
    assert (text[:2], "has no text" in scan[-1]) == (["a.pdf", "731"], True)
