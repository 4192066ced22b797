"""The rows of a CSV file or a workbook, each with its line number. Blank rows are left out."""

import csv
import io
import re
import zipfile
import zlib
from contextlib import suppress
from functools import reduce
from pathlib import Path

from engine.core.errors import PlaygroundError

NumberedRows = list[tuple[int, list[str]]]

MOST_UNPACKED_BYTES = 50 * 10**6
_MOST_CELLS = 5 * 10**6  # from A1 to the furthest that holds a value; all of them take memory
_FILLED_CELL = re.compile(rb"""[<:]c\s[^<>]*?\br=["']([A-Za-z]+)(\d+)["'][^<>]*(?<!/)>(?!</)""")


def csv_rows(path: Path, text: str, delimiter: str) -> NumberedRows:
    """A row's number is that of the line that it starts on. A stray quote never joins rows."""
    lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    tabs = {line.count("\t") for _, line in lines}
    if delimiter == "\t" and len(tabs) == 1 and tabs != {0}:
        # Each line is a whole row, and many programs write TSV with no quoting at all.
        rows = [(number, _tab_cells(path, line)) for number, line in lines]
    else:
        try:
            rows = _quoted_rows(path, text, delimiter)
        except PlaygroundError:  # people type a space after a closing quote
            tidied = re.sub(rf'" +(?=[{delimiter}\n]|$)', '"', text)
            rows = _quoted_rows(path, tidied, delimiter)
    return [
        (line, [cell.strip() for cell in cells]) for line, cells in rows if "".join(cells).strip()
    ]


def _tab_cells(path: Path, line: str) -> list[str]:
    with suppress(PlaygroundError):
        return _quoted_rows(path, line, "\t")[0][1]
    return line.split("\t")


def _quoted_rows(path: Path, text: str, delimiter: str) -> NumberedRows:
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    reader = csv.reader(
        io.StringIO(text), delimiter=delimiter, skipinitialspace=delimiter != "\t", strict=True
    )
    rows, line = [], 1
    try:
        for cells in reader:
            rows.append((line, cells))
            line = reader.line_num + 1
    except csv.Error as error:
        raise PlaygroundError(
            f"{path}, line {line} opens a quote that does not close at the end of its cell. Put "
            "quotes around the whole cell, and double any inside it."
        ) from error
    return rows


def sheet_rows(path: Path) -> NumberedRows:
    """Those of the first visible sheet of cells. Formulas give the values that were last saved."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        _refuse_if_huge(path)
        with CalamineWorkbook.from_path(path) as workbook:
            shown = [
                sheet.name
                for sheet in workbook.sheets_metadata
                if (sheet.visible, sheet.typ) == (SheetVisibleEnum.Visible, SheetTypeEnum.WorkSheet)
            ]
            values = workbook.get_sheet_by_name(shown[0]).to_python(skip_empty_area=False)
    except OSError as error:
        raise PlaygroundError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except (CalamineError, zipfile.BadZipFile, zlib.error, RuntimeError, IndexError) as error:
        raise PlaygroundError(f"{path} is not an Excel workbook. Save it again.") from error
    rows = enumerate(([_as_typed(value) for value in row] for row in values), 1)
    return [(line, cells) for line, cells in rows if any(cells)]


def _refuse_if_huge(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        if sum(part.file_size for part in archive.infolist()) > MOST_UNPACKED_BYTES:
            raise PlaygroundError(
                f"{path} unpacks to over {MOST_UNPACKED_BYTES // 10**6} MB. Save it as CSV."
            )
        for name in archive.namelist():
            cells = _FILLED_CELL.findall(archive.read(name)) if name.endswith(".xml") else []
            width = max(map(_column_number, {column for column, _ in cells}), default=0)
            if width * max((int(row[:9]) for _, row in cells), default=0) > _MOST_CELLS:
                raise PlaygroundError(
                    f"{path} has a value far from its other cells. Delete it, or save as CSV."
                )


def _column_number(letters: bytes) -> int:
    """A is 1, Z is 26 and AA is 27."""
    return reduce(
        lambda number, letter: 26 * number + letter - ord("A") + 1, letters[:9].upper(), 0
    )


def _as_typed(value: object) -> str:
    """A workbook holds every number as a float."""
    text = f"{value:.15g}" if isinstance(value, float) else str(value)
    return text.replace("\r\n", "\n").replace("\r", "\n").strip()
