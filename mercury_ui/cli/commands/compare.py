"""`compare`: diffusion, then the baseline, on the same prompt."""

import json
import sys
from argparse import Namespace
from functools import partial

from engine import Run
from engine.checks.answer import check_run
from engine.core.files import write_atomically
from engine.decoding.scheduler import run_inline
from engine.measure.race.result import Race, word_diff
from engine.measure.race.runner import new_race, run_race
from engine.measure.saved import encode_saved
from mercury_ui.cli.commands import common
from mercury_ui.cli.commands.terminal import finding_line, printable, table_lines
from mercury_ui.views.race import race_explanations, race_headline, race_table

_DIFF_MARKS = {"same": "{}", "removed": "[-{}-]", "added": "{{+{}+}}"}


def run(arguments: Namespace) -> int:
    """Runs the command, and returns its exit code."""
    tasks = common.tasks_from(arguments)
    model = common.responder_from(arguments)
    rival = common.rival_from(arguments, model)
    prepare = partial(new_race, model, rival)
    with common.cancel_on_interrupt() as cancel:
        for race, path in common.each_task(arguments, model, tasks, prepare):
            # Nothing is drawn while a lane runs: drawing would be timed too.
            try:
                for item in run_inline(run_race(model, rival, race, cancel)):
                    if isinstance(item, Run) and sys.stderr.isatty():
                        print("Baseline…" if item.baseline else "Diffusion…", file=sys.stderr)
            finally:  # a lane that fails keeps what it had written
                if race.diffusion.frames:
                    report = json.dumps(race.summary()) if arguments.json else _report(race)
                    print(report, flush=True)
                    if path:
                        write_atomically(path, encode_saved(race))
            if cancel.is_set():
                return 130
    return 0


def _report(race: Race) -> str:
    parts = word_diff(race.baseline.text, race.diffusion.text)
    lines = ["".join(_DIFF_MARKS[mark].format(words) for mark, words in parts), ""]
    lines.append("The answers are identical." if race.identical else "[-baseline-] {+diffusion+}")
    if not race.same_weights or race.diffusion.has_fixed_canvas:  # a diff would say nothing
        lines = ["Diffusion:", race.diffusion.text, "", "Baseline:", race.baseline.text]
    for name, lane in (("diffusion", race.diffusion), ("baseline", race.baseline)):
        lines += [f"{name}: {finding_line(finding)}" for finding in check_run(lane)]
    lines += ["", *table_lines(race_table(race)), ""]
    return printable("\n".join([*lines, race_headline(race), *race_explanations(race)]))
