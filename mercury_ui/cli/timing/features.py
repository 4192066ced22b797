"""The features that are timed. A use lists its own in `timings.py`, or its sample stands in."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from engine import PlaygroundError, load_run
from engine.measure.tour import Tour
from engine.uses import USES
from mercury_ui.cli.timing.serving import launch_chromium, own_server
from mercury_ui.cli.timing.timer import FeatureTime, FeatureTimer, seconds
from mercury_ui.server import library, tours
from mercury_ui.uses import front_end_plug_ins
from mercury_ui.views.tour import stock_tour


@contextmanager
def feature_timer() -> Iterator[tuple[FeatureTimer, int]]:
    """Yields a timer, and the bytes that its server takes with every default model loaded."""
    if not find_spec("playwright"):
        raise PlaygroundError("--features drives the page. Run `pip install playwright` first.")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        stack.enter_context(patch.dict(os.environ, MERCURY_DATA=str(folder)))  # not the user's own
        url, server = stack.enter_context(own_server())
        playwright = stack.enter_context(import_module("playwright.sync_api").sync_playwright())
        page = launch_chromium(playwright).new_page(reduced_motion="reduce")
        page.set_default_timeout(600_000)
        timer = FeatureTimer(url, page, folder)
        for use in USES.values():
            timer.press("#generate", use, use.sample.prompt, use.sample.settings)
        yield timer, server.memory_info().rss


def time_features(timer: FeatureTimer) -> Iterator[FeatureTime]:
    """Times each use's jobs, and then the Library's."""
    plug_ins = front_end_plug_ins("timings")
    for use in USES.values():
        if use in plug_ins:
            yield from plug_ins[use].time_features(timer, use)
        elif use.takes_requests:
            as_on_the_page = next(iter(use.modes.values())).first_tab | {**use.sample.settings}
            yield timer.answer("usual", use, use.sample.prompt, **as_on_the_page)
    for count in (100, 1000):
        yield from _saved_runs(timer, count)
    for count in (2, 20):
        yield from _tour(timer, count)


def _saved_runs(timer: FeatureTimer, count: int) -> Iterator[FeatureTime]:
    run, page, size = load_run(timer.last_run), timer.page, f"{count:,} runs"
    for seed in range(count):
        library.keep(replace(run, settings=run.settings.changed(seed=seed)))
    page.goto(f"{timer.url}/?mode=chat")
    (tab := page.get_by_role("tab", name="Library")).wait_for()
    yield FeatureTime("List the saved", size, page=timer.on_page(tab.click, "#saved-list article"))
    search = partial(page.locator("#saved-search").fill, "words-that-no-run-holds")
    yield FeatureTime("Search them", size, page=timer.on_page(search, "#saved-list > p"))


def _tour(timer: FeatureTimer, count: int) -> Iterator[FeatureTime]:
    scenes = [replace(scene, id="") for scene in stock_tour().scenes * count][:count]
    tour_id, page, size = tours.keep_tour(Tour("Timed", scenes)), timer.page, f"{count} scenes"
    page.evaluate("id => localStorage['mercury-tour'] = id", tour_id)
    page.locator("#library-view [value=saved]").check()
    page.locator("#library-view [value=tours]").check()
    page.get_by_label("Caption").nth(count - 1).wait_for()
    present = page.get_by_role("button", name="Present", exact=True).click
    yield FeatureTime("Present a tour", size, page=timer.on_page(present, ".tour .token"))
    page.reload()
    file, output = timer.folder / "tours" / f"{tour_id}.json", timer.folder / f"{tour_id}.html"
    yield FeatureTime(
        "Export a tour",
        size,
        page=seconds(partial(page.request.get, f"{timer.url}{tours.TOURS_ROUTE}/{tour_id}.html")),
        command_line=timer.command("export", file, "--output", output),
    )
