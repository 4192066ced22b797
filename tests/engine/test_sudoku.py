import json
import random
import threading

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import engine
from engine import PlaygroundError
from engine.actions.revision import rerun
from engine.convert.conversion import convert
from engine.core.files import ASSETS
from engine.core.prompts import read_tasks
from engine.decoding.scheduler import run_inline
from engine.measure.race.runner import new_race, open_baseline, run_race
from engine.uses.sudoku import SUDOKU, puzzles
from engine.uses.sudoku.grid import conflicts, format_grid, is_solved, read_grid, read_puzzle
from engine.uses.sudoku.solver import new_puzzle, solutions
from mercury_ui.cli import main
from mercury_ui.export.formats import export
from mercury_ui.views.race import race_explanations, race_headline
from tests.tiny import CASES

PUZZLE, SOLUTION = new_puzzle(40, random.Random(0))
ROWS = format_grid(PUZZLE).split()
LINE = "".join(ROWS)


def boxed(bar, rule):
    lines = [bar.join(" ".join(row[at : at + 3]) for at in (0, 3, 6)) for row in ROWS]
    return "\n".join([*lines[:3], rule, *lines[3:6], rule, *lines[6:]])


@pytest.mark.parametrize(
    "text",
    [
        LINE,
        LINE.replace(".", "0"),
        f"\ufeff {LINE.replace('.', '_')}\n\n",
        " ".join(ROWS),
        "\r\n".join(ROWS),
        boxed(" | ", "------+-------+------"),
        boxed(" │ ", "──────┼───────┼──────"),
        boxed("  ", ""),
        "\n".join(",".join(cell.strip(".") for cell in row) for row in ROWS),
        "\n".join("\t".join(cell.strip(".") for cell in row) for row in ROWS),
        json.dumps([list(PUZZLE[at : at + 9]) for at in range(0, 81, 9)]),
        LINE.translate(str.maketrans("123456789.", "１２３４５６７８９０")),
        f"```\n{format_grid(PUZZLE)}\n```",
    ],
)
def test_a_puzzle_reads_the_same_however_it_is_written(text):
    assert read_puzzle(text) == PUZZLE


@given(st.lists(st.integers(0, 9), min_size=81, max_size=81))
def test_any_grid_reads_back(digits):
    assert read_grid(format_grid(digits)) == tuple(digits)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("." * 11 + "q" + "." * 69, "'q' at row 2, column 3"),
        ("." * 79, "79 cells, so row 9, column 8 is missing"),
        ("." * 82, "something follows row 9, column 9"),
        ("\n".join(["." * 9] * 3 + ["." * 8] + ["." * 9] * 5), "row 4 has 8 cells"),
        ("5...5" + "." * 76, "5 twice in one row: at row 1, column 1, and at row 1, column 5"),
        ("7" + "." * 71 + "7" + "." * 8, "one column: at row 1, column 1, and at row 9, column 1"),
        ("3" + "." * 9 + "3" + "." * 70, "one box: at row 1, column 1, and at row 2, column 2"),
        ("12345678." + "........9" + "." * 63, "has no solution"),
        (format_grid(SOLUTION), "no blank cell"),
        ("Tell me a story", "'T' at row 1, column 1"),
    ],
)
def test_a_bad_puzzle_names_the_cell(sudoku, text, complaint):
    with pytest.raises(PlaygroundError, match=complaint):
        engine.new_run(sudoku, text)


@pytest.mark.parametrize("givens", [25, 36])
def test_a_new_puzzle_has_its_givens_and_one_solution(givens):
    puzzle, solution = new_puzzle(givens, random.Random(givens))
    assert (sum(map(bool, puzzle)), solutions(puzzle), is_solved(solution)) == (
        givens,
        [solution],
        True,
    )
    assert conflicts([solution[1], *solution[1:]])[0] == (0, 1)


def test_the_command_solves_a_puzzle_and_says_when_there_are_several_solutions(capsys):
    assert main(["generate", "--model", "sudoku", LINE, "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["text"], result["solved"]) == (format_grid(SOLUTION), True)
    assert (result["tokens"], result["finish_reason"]) == (41, "stop")
    assert main(["generate", "--mode", "sudoku", "." * 81, "--steps", "1", "--json"]) == 0
    printed = capsys.readouterr()
    assert json.loads(printed.out)["solved"] is False
    assert "several solutions" in printed.err


def test_the_shipped_network_is_small_and_needs_its_order(sudoku):
    assert sum(path.stat().st_size for path in (ASSETS / "uses/sudoku/model").iterdir()) < 5e6
    tasks = puzzles(30, 25)
    runs = [engine.generate(sudoku, task.prompt) for task in tasks]
    in_order = [engine.generate(sudoku, task.prompt, baseline=True) for task in tasks]
    assert max(run.forward_passes for run in runs) <= 12
    assert sum(run.solved for run in runs) >= 23 > sum(run.solved for run in in_order)
    assert [f.settled[0].position for f in in_order[0].frames] == [
        cell for cell, digit in enumerate(in_order[0].prompt_ids) if not digit
    ]


def test_only_the_network_fills_cells(sudoku, monkeypatch):
    monkeypatch.setattr(sudoku.weights, "forward", lambda grids: torch.eye(9)[4].expand(1, 81, 9))
    run = engine.generate(sudoku, LINE)
    assert (run.text, run.solved) == (format_grid(PUZZLE).replace(".", "5"), False)


@pytest.mark.parametrize("sampler", ["confidence", "margin", "entropy", "random", "sedd"])
def test_every_sampler_keeps_the_givens_and_the_budget(sudoku, tmp_path, sampler):
    run = engine.generate(sudoku, LINE, sudoku.settings(sampler=sampler, steps=5, creativity=1))
    assert all(given in (0, digit) for given, digit in zip(PUZZLE, run.grid, strict=True))
    assert all(run.grid)
    assert run.forward_passes <= run.pass_budget == 5
    engine.save_run(run, tmp_path / "run.json")
    again = rerun(sudoku, engine.load_run(tmp_path / "run.json"))
    list(engine.denoise(sudoku, again))
    assert again.text == run.text


def test_a_race_says_what_it_isolates(sudoku):
    rival = open_baseline(sudoku, "", sudoku.placement)
    race = new_race(sudoku, rival, LINE, sudoku.use.limits.defaults)
    list(run_inline(run_race(sudoku, rival, race, threading.Event())))
    assert "Reading order solved it in 41 passes" in race_headline(race)
    assert "not a model that was trained left to right" in race_explanations(race)[0]
    assert export(race, ".gif").startswith(b"GIF")


def test_convert_trains_a_network_that_loads_and_can_be_continued(tmp_path):
    for _ in range(2):
        training = convert("sudoku", tmp_path / "mine", minutes=0.01)
    assert training.steps > 0
    assert len(json.loads((tmp_path / "mine" / "config.json").read_bytes())["trainings"]) == 2
    assert all(engine.generate(engine.load_model(str(tmp_path / "mine")), LINE).grid)


ROWS = (CASES / "files" / "nine.txt").read_text().split()


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(ROWS),
        "# From the paper\n" + "\n".join(f"{row} # row" for row in ROWS),
        "Grid 01\n" + "\n".join(ROWS).replace(".", "-"),
        "".join(ROWS).replace(".", "-"),
        "\n------+-------+------\n".join(" ".join(row).replace(".", "-") for row in ROWS),
    ],
)
def test_a_file_of_grids_as_people_save_them(tmp_path, text):
    (tmp_path / "two.txt").write_text(f"{text}\n\n{text}\n")
    tasks = SUDOKU.prompt_files.regroup(read_tasks(tmp_path / "two.txt"))
    assert [format_grid(read_grid(task.prompt)).split() for task in tasks] == [ROWS, ROWS]


def test_a_flood_of_dashes_is_refused_by_its_length(sudoku):
    with pytest.raises(PlaygroundError, match="30,001 characters"):
        engine.new_run(sudoku, "-" * 30_000 + "x")
