"""Times one job through the page, the API and the command line."""

import json
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from openai import OpenAI

from engine import PlaygroundError
from engine.measure.saved import open_saved
from engine.uses.use import Use
from mercury_ui.cli.timing.serving import APP, APP_FOLDER
from mercury_ui.server import library

_SET = "(box, value) => { box.value = value; box.dispatchEvent(new Event('input', {bubbles: 1})) }"


@dataclass(frozen=True)
class FeatureTime:
    """The seconds that one job took in each interface. None where it has no such way."""

    feature: str
    size: str
    model: float | None = None  # the run's own time, which no interface can beat
    page: float | None = None
    api: float | None = None
    command_line: float | None = None


def seconds(work: Callable[[], object]) -> float:
    """How long it takes."""
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


class FeatureTimer:
    """Drives a server whose models are loaded. Its data is in `folder`."""

    def __init__(self, url: str, page: Any, folder: Path) -> None:
        self.url, self.page, self.folder = url, page, folder
        self._client = OpenAI(base_url=f"{url}/v1", api_key="none", max_retries=0, timeout=None)

    def command(self, *words: object) -> float:
        """Times a command from its start, so that includes loading the model."""
        started, line = time.perf_counter(), [*APP, *map(str, words)]
        done = subprocess.run(line, capture_output=True, cwd=APP_FOLDER, check=False)
        if done.returncode:
            said = done.stderr.decode()[-300:]
            raise PlaygroundError(f"`{words[0]}` failed while it was timed. {said}")
        return time.perf_counter() - started

    def ask(self, use: Use, prompt: str, settings: Mapping[str, Any]) -> None:
        """Sends one request to the API."""
        message: Any = {"role": "user", "content": prompt}
        self._client.chat.completions.create(
            model=use.model_name, messages=[message], extra_body=settings
        )

    def fill_form(self, use: Use, prompt: str, settings: Mapping[str, Any]) -> None:
        """Opens the page in the use's first mode, and types the request."""
        self.page.goto(f"{self.url}/?mode={next(iter(use.modes))}")
        self.page.wait_for_selector("#model button", state="attached")
        self.page.wait_for_function("!document.querySelector('[data-busy]')")
        for name, value in {"prompt": prompt, **settings}.items():
            self.page.locator(f".side [name={name}]").evaluate(_SET, str(value))

    def on_page(self, action: Callable[[], object], result: str) -> float:
        """Times an action until this selector is on the page. An error there ends the timing."""
        started = time.perf_counter()
        action()
        self.page.locator(f"{result}, .notice.error").first.wait_for(state="attached")
        if errors := self.page.locator(".notice.error").all_text_contents():
            raise PlaygroundError(f"The page failed while it was timed. {errors[0]}")
        return time.perf_counter() - started

    def press(self, button: str, use: Use, prompt: str, settings: Mapping[str, Any]) -> float:
        """Times one of the form's buttons, until its answer is on the stage."""
        self.fill_form(use, prompt, settings)
        self.page.evaluate("document.querySelector('#answer').replaceChildren()")
        return self.on_page(self.page.locator(button).click, "#answer footer")

    def flags(self, use: Use, prompt: str, settings: Mapping[str, Any]) -> list[object]:
        """The request as flags. A long prompt would not fit on a command line, so it is a file."""
        (path := self.folder / "prompt.jsonl").write_text(json.dumps({"prompt": prompt}))
        named = (f"--{name.replace('_', '-')}={value}" for name, value in settings.items())
        return ["--model", use.model_name, "--prompts", path, *named]

    def answer(self, size: str, use: Use, prompt: str, **settings: Any) -> FeatureTime:
        """Times one answer, which stays in `last_run`."""
        flags = self.flags(use, prompt, settings)
        command_line = self.command("generate", *flags, "--save", self.last_run)
        return FeatureTime(
            next(iter(use.modes.values())).label,
            size,
            model=json.loads(self.last_run.read_bytes())["seconds"],
            page=self.press("#generate", use, prompt, settings),
            api=seconds(partial(self.ask, use, prompt, settings)),
            command_line=command_line,
        )

    @property
    def last_run(self) -> Path:
        """The file of the last answer that was timed."""
        return self.folder / "run.json"

    def exports(self, size: str) -> Iterator[FeatureTime]:
        """Times each export of the last answer."""
        for ending, link in library.downloads(open_saved(self.last_run))["downloads"].items():
            output = self.folder / f"export.{ending}"
            if ending != "json":  # which is the saved file itself
                yield FeatureTime(
                    f"Export as {ending.upper()}",
                    size,
                    page=seconds(partial(self.page.request.get, self.url + link, timeout=0)),
                    command_line=self.command("export", self.last_run, "--output", output),
                )
                output.unlink()
