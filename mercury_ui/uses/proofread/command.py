"""`proofread`: prints a whole file mended. It never writes the file."""

import codecs
import difflib
import io
import json
import sys
from argparse import Namespace
from collections.abc import Iterator

import engine
from engine import PlaygroundError
from engine.core.figures import summary
from engine.core.files import decode_text, read_bytes
from engine.uses.proofread import BUILTIN_PROOFREAD, PROOFREAD
from engine.uses.proofread.request import refuse_if_long
from mercury_ui.cli.commands import common
from mercury_ui.cli.commands.terminal import figures_line, printable
from mercury_ui.views.run import view_of

_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}


def run(arguments: Namespace) -> int:
    """Runs the command, and returns its exit code."""
    is_piped = str(arguments.file) == "-"
    name = "standard input" if is_piped else str(arguments.file)
    data = sys.stdin.buffer.read() if is_piped else read_bytes(arguments.file)
    refuse_if_long(text := decode_text(data, name))
    if not text.strip():
        raise PlaygroundError(f"There is no text in {name}.")
    common.settings_from(arguments)  # a bad flag is found before the model loads
    arguments.model = arguments.model or BUILTIN_PROOFREAD
    if (model := common.model_from(arguments)).use != PROOFREAD:
        raise PlaygroundError(f"{arguments.model} does not proofread. Leave out --model.")
    answer = engine.generate(model, text, common.settings_from(arguments, model))

    if arguments.json:
        print(json.dumps(summary(answer)))
        return 0
    # The file's byte-order mark and line ends come out as they went in.
    mark = next((mark for mark in _MARKS if data.startswith(mark)), b"")
    shown = (
        "".join(_diff(answer.original, answer.text, name, mark)) if arguments.diff else answer.text
    )
    if sys.stdout.isatty():
        print(printable(shown), end="" if shown.endswith("\n") else "\n")
    elif arguments.diff:
        sys.stdout.buffer.write(shown.encode())
    else:
        sys.stdout.buffer.write(mark + shown.encode(_MARKS.get(mark, "utf-8")))
    sys.stdout.flush()
    view = view_of(answer)
    judgement = view.judgement()
    lines = [judgement and printable(judgement.text), view.about_ending(), view.caveat()]
    print(*filter(None, lines), figures_line(answer), sep="\n", file=sys.stderr)
    return 0


def _diff(before: str, after: str, name: str, mark: bytes) -> Iterator[str]:
    """A unified diff that `patch` takes."""
    start = "\ufeff" if mark == codecs.BOM_UTF8 else ""
    old, new = (io.StringIO(start + text, newline="\n").readlines() for text in (before, after))
    for line in difflib.unified_diff(old, new, name, name):
        yield line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"
