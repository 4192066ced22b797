"""The ways in which labelled values, tables and lists are set out on a page."""

import random
import re
from collections.abc import Sequence

# A value's marks take no room on the page. See `layouts.py`.
_MARKS = re.compile("[\x01\x02\ue000-\uf8ff]")
_PAIR_FORMS = (
    *("{}: {}", "{}: {}", "{}: {}", "{} : {}", "{}  {}", "{} {}", "{}:  {}", "{}\t{}", "{}:\n{}"),
    *("{}\n{}", "{} - {}", "{} ....... {}", "{}={}", '"{}": "{}",', "- {}: {}", "**{}:** {}"),
)
_ROW_FORMS = ("  ", "  ", " ", "\t", ",", ";", " | ", " - ", ", ", "aligned", "aligned", "markdown")
_BULLETS = ("- ", "- ", "* ", "• ", "{}. ", "{}) ", "", "  ")


def pair_form(generator: random.Random) -> str:
    """How a document joins a label to its value."""
    return generator.choice(_PAIR_FORMS)


def pairs(labelled: Sequence[tuple[str, str]], form: str, generator: random.Random) -> str:
    """Labels with their values: mostly one to a line, but also side by side, or as a table."""
    chance = generator.random()
    if chance < 0.08 and 1 < len(labelled) < 5:
        return _grid(list(zip(*labelled, strict=True)), "aligned")
    if chance < 0.16:
        return _grid(labelled, "aligned")
    lines, gap = [form.format(*pair) for pair in labelled], generator.choice(("  ", "   ", " | "))
    across = 1 if "\n" in form else generator.choice((1, 1, 1, 1, 2, 2, 3))
    return "\n".join(gap.join(lines[n : n + across]) for n in range(0, len(lines), across))


def table(header: Sequence[str], rows: Sequence[Sequence[str]], generator: random.Random) -> str:
    """Rows under a header, or one record after another with each cell labelled."""
    if generator.random() < 0.8:
        return _grid([header, *rows], generator.choice(_ROW_FORMS))
    form = generator.choice(("{}: {}", "{}: {}", "{}={}", "{} {}"))
    between, after = generator.choice((("\n", "\n\n"), (", ", "\n"), ("; ", "\n"), (" ", "\n")))
    records = (zip(header, row, strict=True) for row in rows)
    return after.join(between.join(form.format(*p) for p in record if p[1]) for record in records)


def listing(items: Sequence[str], generator: random.Random) -> str:
    """Items on one line, or under each other. It starts with the white space before them."""
    if generator.random() < 0.3:
        bullet = generator.choice(_BULLETS)
        return "".join(f"\n{bullet.format(n)}{item}" for n, item in enumerate(items, 1))
    if generator.random() < 0.35:
        return " " + in_words(items, generator)
    return " " + generator.choice((", ", ", ", ", ", "; ", " | ", " / ", " · ")).join(items)


def in_words(items: Sequence[str], generator: random.Random) -> str:
    """Items as a sentence lists them."""
    last = generator.choice((" and ", " and ", ", and ", " & ", ", plus "))
    return last.join(filter(None, (", ".join(items[:-1]), items[-1])))


def _grid(rows: Sequence[Sequence[str]], form: str) -> str:
    if form == "markdown":
        header, *lines = (f"| {' | '.join(row)} |" for row in rows)
        return "\n".join([header, "|---" * len(rows[0]) + "|", *lines])
    if form != "aligned":
        return "\n".join(form.join(row) for row in rows)
    widths = [max(map(_width, column)) + 2 for column in zip(*rows, strict=True)]
    padded = (zip(row, widths, strict=True) for row in rows)
    return "\n".join("".join(c + " " * (w - _width(c)) for c, w in row).rstrip() for row in padded)


def _width(cell: str) -> int:
    return len(_MARKS.sub("", cell))
