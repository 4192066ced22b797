"""What `bench --features` times in Extract."""

import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import cycle, islice

from engine.core.prompts import read_tasks
from engine.uses.extract import BUSINESS_TEXTS
from engine.uses.use import Use
from mercury_ui.cli.timing.timer import FeatureTime, FeatureTimer, seconds

_FIELDS = {"fields": "name, date, amount: number"}
_CLIENTS = 16


def time_features(timer: FeatureTimer, use: Use) -> Iterator[FeatureTime]:
    """One document, short and long, and then tables of the business texts."""
    texts = [task.prompt for task in read_tasks(BUSINESS_TEXTS)]
    for count in (2, 20):
        document = "\n\n".join(texts[:count])
        yield timer.answer(f"{len(document.split()):,} words", use, document, **_FIELDS)
    for count in (100, 1000):
        yield _table(timer, use, list(islice(cycle(texts), count)))


def _table(timer: FeatureTimer, use: Use, documents: list[str]) -> FeatureTime:
    path = timer.folder / f"{len(documents)}.jsonl"
    # A table that has been filled before would come from the cache, so each row names its folder.
    rows = ({"prompt": document, "folder": timer.folder.name} for document in documents)
    path.write_text("\n".join(map(json.dumps, rows)))
    flags = ["--model", use.model_name, "--fields", _FIELDS["fields"], "--prompts", path]
    command_line = timer.command("generate", *flags, "--csv", path.with_suffix(".csv"))
    with ThreadPoolExecutor(_CLIENTS) as pool:
        ask = partial(timer.ask, use, settings=_FIELDS)
        api = seconds(lambda: list(pool.map(ask, documents)))
    timer.fill_form(use, documents[0], _FIELDS)
    upload = partial(timer.page.locator("#table-upload").set_input_files, path)
    page = timer.on_page(upload, "#table h3:has-text('Finished')")
    timer.page.get_by_role("button", name="Clear").click()
    size = f"{len(documents):,} documents"
    return FeatureTime("A table", size, page=page, api=api, command_line=command_line)
