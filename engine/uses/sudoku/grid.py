"""A Sudoku grid: reading one as people write it, and judging one."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from itertools import combinations

from engine.core.errors import PlaygroundError

Grid = tuple[int, ...]  # 81 digits in reading order; 0 is a blank

CELLS = 81
_BLANKS = "0._*?xX·•"
# Rules between boxes, and the punctuation of a list, a spreadsheet or a Markdown table.
_DECORATION = re.compile(r"""[\s|+=:,;!\[\](){}"'`\ufeff\u200b\u2010-\u2015\u2500-\u257f-]""")
_RULE = re.compile(r"(?=.*[-=\u2500\u2550]{3})[-=*+|:. '\u2500-\u257f]*")
_SEPARATORS = ",;\t"
_DASH = re.compile(r"[-\u2010-\u2015]")
_TITLE = re.compile(r"(?i)(grid|puzzle|sudoku) ?\d*:?")  # as in Project Euler's file
_LONGEST_TEXT = 4000


def units_of(cell: int) -> tuple[tuple[str, int], ...]:
    """The row, column and box of a cell, each numbered from 0."""
    row, column = divmod(cell, 9)
    return ("row", row), ("column", column), ("box", row // 3 * 3 + column // 3)


def cell_name(cell: int) -> str:
    """A cell as people name it, counting from 1."""
    return f"row {cell // 9 + 1}, column {cell % 9 + 1}"


def read_grid(text: str) -> Grid:
    """81 cells, on one line or on nine. It may hold conflicts."""
    if len(text) > _LONGEST_TEXT:
        raise PlaygroundError(
            f"The puzzle has {len(text):,} characters. Give one grid of 81 cells."
        )
    rows = _rows_of(text)
    for number, cells in enumerate(rows):
        before = 9 * number if len(rows) == 9 else sum(map(len, rows[:number]))
        for place, cell in enumerate(cells):
            if cell not in "123456789" + _BLANKS:
                raise PlaygroundError(
                    f"The puzzle has {cell!r} at {cell_name(before + place)}. Use 1 to 9, and 0 "
                    "or a dot for a blank."
                )
        if len(rows) == 9 and len(cells) != 9:
            raise PlaygroundError(
                f"The puzzle's row {number + 1} has {len(cells)} cells, so "
                f"{_misfit(len(cells), 9, lambda n: f'column {n + 1}')}. Give each row 9."
            )
    cells = "".join(rows)
    if len(cells) != CELLS:
        raise PlaygroundError(
            f"The puzzle has {len(cells):,} cells, so {_misfit(len(cells), CELLS, cell_name)}. "
            "Give 81, with 0 or a dot for a blank."
        )
    return tuple(0 if cell in _BLANKS else int(cell) for cell in cells)


def read_puzzle(text: str) -> Grid:
    """A grid whose givens agree with each other, and that has a blank left."""
    grid = read_grid(text)
    for one, other in conflicts(grid)[:1]:
        unit = next(unit[0] for unit in units_of(one) if unit in units_of(other))
        raise PlaygroundError(
            f"The puzzle has {grid[one]} twice in one {unit}: at {cell_name(one)}, and at "
            f"{cell_name(other)}. Change one of them."
        )
    if all(grid):
        raise PlaygroundError("The puzzle has no blank cell. Write 0 or a dot for each blank.")
    return grid


def conflicts(grid: Sequence[int]) -> list[tuple[int, int]]:
    """Each pair of cells that hold the same digit in one row, column or box."""
    return [
        (one, other)
        for one, other in combinations(range(CELLS), 2)
        if grid[one] and grid[one] == grid[other] and set(units_of(one)) & set(units_of(other))
    ]


def is_solved(grid: Sequence[int]) -> bool:
    """Whether the grid is full, and breaks no rule."""
    return all(grid) and not conflicts(grid)


def format_grid(grid: Sequence[int]) -> str:
    """Nine lines of nine characters, with a dot for a blank."""
    cells = "".join(str(digit or ".") for digit in grid)
    return "\n".join(cells[start : start + 9] for start in range(0, CELLS, 9))


def split_puzzles(lines: Sequence[str]) -> list[list[int]]:
    """Which of a file's lines make each puzzle: one line of 81 cells, or nine lines of nine."""
    puzzles: list[list[int]] = []
    cells = CELLS
    for number, line in enumerate(lines):
        content = line.partition("#")[0] if "\n" not in line else line
        count = len(
            _with_dashes(content[:_LONGEST_TEXT]) or "".join(_rows_of(content[:_LONGEST_TEXT]))
        )
        if count and not _TITLE.fullmatch(content.strip()):
            if cells >= CELLS or count > 9:
                puzzles.append([])
                cells = 0
            puzzles[-1].append(number)
            cells += count if count <= 9 else CELLS
    return puzzles


def _rows_of(text: str) -> list[str]:
    """Dashes draw rules, unless it takes them as blanks to make 81 cells."""
    lines = [line.partition("#")[0] for line in unicodedata.normalize("NFKC", text).splitlines()]
    rows = [cells for line in lines if (cells := _cells_of(line))]
    dashed = [cells for line in lines if (cells := _with_dashes(line))]
    return dashed if len("".join(dashed)) == CELLS != len("".join(rows)) else rows


def _with_dashes(line: str) -> str:
    """The line's cells with each dash as a blank, if that makes a row or a whole grid."""
    cells = "" if "+" in line else _cells_of(_DASH.sub(".", line))
    return cells if len(cells) in (9, CELLS) else ""


def _cells_of(line: str) -> str:
    """A line's cells. A spreadsheet's row of nine fields may leave its blanks empty."""
    if _RULE.fullmatch(line.strip()):
        return ""
    for separator in _SEPARATORS:
        fields = [_DECORATION.sub("", field) for field in line.split(separator)]
        if len(fields) == 9 and max(map(len, fields)) <= 1:
            return "".join(field or "." for field in fields)
    return _DECORATION.sub("", line)


def _misfit(count: int, wanted: int, name: Callable[[int], str]) -> str:
    if count < wanted:
        return f"{name(count)} is missing"
    return f"something follows {name(wanted - 1)}"
