"""The rows of a CSV file or a workbook, each with its line number. Blank rows are left out."""

import csv
import io
import re
import zipfile
import zlib
from pathlib import Path

from engine.core.errors import PlaygroundError

NumberedRows = list[tuple[int, list[str]]]

MOST_UNPACKED_BYTES = 50 * 10**6
_MOST_CELLS = 5 * 10**6  # from A1 to the furthest that holds a value; all of them take memory
_FILLED_CELL = re.compile(rb"""[<:]c\s[^<>]*?\br=["']([A-Za-z]+)(\d+)["'][^<>]*(?<!/)>(?!</)""")


def csv_rows(path: Path, text: str, delimiter: str) -> NumberedRows:
    """A row's number is that of the line that it starts on."""
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=delimiter != "\t")
    rows, line = [], 1
    try:
        for cells in reader:
            rows.append((line, [cell.strip() for cell in cells]))
            line = reader.line_num + 1
    except csv.Error as error:
        raise PlaygroundError(f"{path}, line {line}: {error}. Check its quotes.") from error
    return [(line, cells) for line, cells in rows if any(cells)]


def sheet_rows(path: Path) -> NumberedRows:
    """Those of the first visible sheet. Formulas give the values that were last saved."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        _refuse_if_huge(path)
        with CalamineWorkbook.from_path(path) as workbook:
            shown = [
                s.name for s in workbook.sheets_metadata if s.visible == SheetVisibleEnum.Visible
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
            width = max((26 ** len(column) for column, _ in cells), default=0)
            if width * max((int(row[:9]) for _, row in cells), default=0) > _MOST_CELLS:
                raise PlaygroundError(
                    f"{path} has a value far from its other cells. Delete it, or save as CSV."
                )


def _as_typed(value: object) -> str:
    """A workbook holds every number as a float."""
    text = f"{value:.15g}" if isinstance(value, float) else str(value)
    return text.replace("\r\n", "\n").replace("\r", "\n").strip()
