"""The timer of `bench --features`. No test looks at how long anything took."""

import pytest

from engine import PlaygroundError, load_run
from engine.uses import USES
from mercury_ui.cli.timing.timer import FeatureTimer
from mercury_ui.server import library


def test_a_job_runs_once_in_each_interface_and_a_failed_one_gets_no_time(open_tab, url, tmp_path):
    use, timer = USES["sudoku"], FeatureTimer(url, open_tab().page, tmp_path)
    row = timer.answer("usual", use, use.sample.prompt, seed=7)
    (on_page,), by_command = library.recent()[0], load_run(timer.last_run)
    assert (row.feature, row.model) == ("Sudoku", by_command.seconds)
    assert (on_page.preview, by_command.settings.seed) == (by_command.text, 7)
    with pytest.raises(PlaygroundError, match="The page failed"):
        timer.press("#generate", use, "55" + "." * 79, {})
    with pytest.raises(PlaygroundError, match="`generate` failed"):
        timer.answer("broken", use, "55" + "." * 79)
