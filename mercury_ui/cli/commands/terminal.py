"""Draws a run on a terminal while it denoises."""

import codecs
import re
from collections.abc import Iterator, Sequence

from rich.console import Console, Group
from rich.live import Live
from rich.table import Column, Table
from rich.text import Text

from engine import Frame, Run
from engine.checks.base.findings import Finding
from engine.core.frames import Canvas
from engine.core.words import counted
from mercury_ui.views.run import view_of

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """The text without control characters, by which a model could drive the terminal."""
    return _CONTROL_CHARACTERS.sub("", text)


def animate(run: Run, frames: Iterator[Frame]) -> None:
    """Consumes the frames. Draws them on stderr if that is a terminal."""
    console = Console(stderr=True)
    if not console.is_terminal:
        for _ in frames:
            pass
        return
    canvas = run.blank_canvas()
    with Live(console=console, transient=True, auto_refresh=False) as live:
        for frame in frames:
            canvas.apply(frame)
            lines = draw_canvas(run, canvas).wrap(console, console.width)
            status = f"pass {run.forward_passes} · {len(canvas.settled)} settled · [draft] guess"
            tail = lines[-max(console.height - 3, 1) :]
            live.update(Group(*tail, Text(status, "dim")), refresh=True)


def draw_canvas(run: Run, canvas: Canvas) -> Text:
    """Settled text plain, drafts in brackets, and guesses dim."""
    lines, settled_text = [], codecs.getincrementaldecoder("utf-8")("ignore")
    gap = " " if view_of(run).has_one_letter_tokens else ""
    for heading, positions in run.rows(canvas):
        lines.append(line := Text(printable(f"{heading}:") if heading else ""))
        for position in positions:
            if token := canvas.settled.get(position):
                line.append(gap + printable(settled_text.decode(run.pieces[token.id])))
                continue
            settled_text.reset()
            token = canvas.drafts.get(position) or canvas.guesses.get(position)
            word = printable(run.decode([token.id])).replace("\n", "↵").strip() if token else ""
            if position in canvas.drafts:
                line.append(f" [{word or '·'}]", "yellow")
            else:
                line.append(f" {word or '·'}", "dim italic magenta")
    return Text("\n").join(lines)


def table_lines(rows: Sequence[Sequence[str]]) -> list[str]:
    """The rows in aligned columns, as plain text that is never wrapped. The first is the header."""
    table = Table(
        *(Column(Text(name), justify="right" if n else "left") for n, name in enumerate(rows[0])),
        box=None,
        pad_edge=False,
    )
    for row in rows[1:]:
        table.add_row(*map(Text, row))
    console = Console(width=10_000, color_system=None)
    with console.capture() as drawn:
        console.print(table)
    return [line.rstrip() for line in drawn.get().splitlines()]


def finding_line(finding: Finding) -> str:
    """A check's verdict, on one line."""
    place = f"line {finding.line}, column {finding.column}"
    return printable(f"{finding.verdict}: {place}: {finding.subject}: {finding.message}")


def figures_line(run: Run) -> str:
    """A finished run's figures, on one line."""
    tokens = run.token_count
    if not run.has_passes:
        method = view_of(run).method
        return f"{tokens or '?'} tokens in {run.seconds:.1f} s, with the network · {method}"
    outcome = view_of(run).outcome() + (" · approximate cache" if run.settings.prefix_cache else "")
    ending = {"length": " · cut off at --max-tokens", "cancelled": " · stopped"}
    return (
        f"{counted(tokens, 'token')} in {run.forward_passes} of "
        f"{counted(run.pass_budget, 'pass')} · "
        f"{run.tokens_per_pass:.2f} a pass · {run.tokens_per_second:.1f} a second · {outcome} · "
        f"{run.model.device}, {run.model.precision}{ending.get(run.finish_reason or '', '')}"
    )
