"""`convert`: trains an adapter, with a progress bar on a terminal and a line a minute in a log."""

import sys
from argparse import Namespace

from rich.console import Console
from rich.progress import BarColumn, TaskProgressColumn, TextColumn
from rich.progress import Progress as ProgressBar

from engine.convert.conversion import convert, methods
from engine.convert.training.job import TrainingProgress


def run(arguments: Namespace) -> int:
    """Runs the command, and returns its exit code."""
    console = Console(stderr=True)
    columns = BarColumn(20), TaskProgressColumn(), TextColumn("{task.description}")
    bar = ProgressBar(*columns, console=console, transient=True, disable=not console.is_terminal)
    task = bar.add_task("", total=arguments.minutes * 60)
    logged: tuple[object, ...] = ()

    def show(progress: TrainingProgress) -> None:
        nonlocal logged
        line = _progress_line(progress, arguments.minutes)
        news = progress.is_writing, progress.held_out_accuracy
        if console.is_terminal:
            bar.start()  # not sooner: the model's download draws its own bars
            bar.update(task, completed=progress.seconds, description=line)
        elif logged != (logged := (*news, progress.seconds // 60)):
            print(line, file=sys.stderr, flush=True)

    try:
        training = convert(
            arguments.input,
            arguments.output,
            minutes=arguments.minutes,
            prompts=arguments.prompts,
            column=arguments.column,
            mode=arguments.page_mode,
            loss=arguments.loss,
            device=arguments.device,
            precision=arguments.precision,
            on_progress=show,
            **{
                name: getattr(arguments, name) for way in methods().values() for name in way.options
            },
        )
    except KeyboardInterrupt:
        print("Stopped. The same command resumes from the last checkpoint.", file=sys.stderr)
        raise
    finally:
        if console.is_terminal:
            bar.stop()
    print(
        f"Wrote {arguments.output}: {training.window_rows:,} masked positions in "
        f"{training.minutes:g} minutes; held-out accuracy "
        f"{_percentages(training.held_out_accuracy)}. Use it with --model {arguments.output}"
    )
    return 0


def _progress_line(progress: TrainingProgress, minutes: float) -> str:
    line = f"{progress.seconds / 60:.1f}/{minutes:g} min"
    if progress.is_writing:
        return f"{line}, writing: {progress.examples:,} examples"
    line += f", training: {progress.window_rows:,} rows"
    if progress.held_out_accuracy:
        line += f", held-out accuracy {_percentages(progress.held_out_accuracy)}"
    return line


def _percentages(shares: list[float]) -> str:
    return " ".join(f"{share:.0%}" for share in shares)
