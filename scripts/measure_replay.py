"""The benchmark on a machine that lacks the real weights, such as a GPU with no network.

`--record` answers the public prompts on the real weights, spending rows as a GPU does, and keeps
what each pass read out. A replay runs the whole engine on random weights of the same shape, and
swaps each pass's finished read-out for the recorded one. So the device and the host both do the
work of the real answers.
"""

import argparse
import hashlib
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice, product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from transformers import AutoConfig, AutoModelForCausalLM

import engine
from engine import Model, Run, Settings
from engine.decoding.readings import Reading, read_out
from engine.measure.bench import entrants
from engine.measure.bench import table as bench
from engine.models.hub import model_folder
from engine.models.trained.adapter_files import DESCRIPTION_FILE, adapter_folder
from engine.models.weights import Checkpoint
from engine.runtime.backends.cuda.decoder import CHEAP_ROWS
from engine.runtime.device import choose_placement
from mercury_ui.cli.commands.bench import speed_table
from scripts.public_prompts import FILES, public_tasks

_SETTINGS = Settings(max_tokens=96)
_ENTRANTS = {bench.OURS: False, bench.BASELINE: True}


@contextmanager
def _reading_with(model: Model, function: Any) -> Iterator[None]:
    with (
        patch.dict(vars(model.weights.base.decoder), cheap_rows=CHEAP_ROWS),
        patch("engine.uses.chat.verified.loop.read_out", function),
        patch("engine.decoding.baseline.read_out", function),
    ):
        yield


def _tape(folder: Path, run: Run, baseline: bool) -> Path:
    name = hashlib.sha256(repr((run.prompt_ids, baseline)).encode()).hexdigest()[:16]
    return folder / "tapes" / f"{name}.npz"


def record(folder: Path, data: Path, count: int, model_name: str) -> None:
    """Answers the prompts on the real weights, and keeps what each pass read out."""
    model, rows = engine.load_model(model_name), list[Reading]()
    base = model_folder(model.identity.base_model)
    shutil.copytree(base, folder / "base", ignore=shutil.ignore_patterns("*.safetensors"))
    shutil.copytree(adapter_folder(model_name) or "", folder / "adapter")
    (folder / "tapes").mkdir()

    def noting(*arguments: Any) -> list[Reading]:
        rows.extend(readings := read_out(*arguments))
        return readings

    sets = {name: [task.prompt for task in public_tasks(data, name, count)] for name in FILES}
    (folder / "prompts.json").write_text(json.dumps(sets))
    with _reading_with(model, noting):
        for prompt, baseline in product(chain(*sets.values()), _ENTRANTS.values()):
            rows.clear()
            run = engine.generate(model, prompt, _SETTINGS, baseline=baseline)
            np.savez_compressed(
                _tape(folder, run, baseline),
                positions=[row.position for row in rows],
                ids=np.stack([row.ids for row in rows]).astype(np.int32),
                odds=np.stack([row.log_probabilities for row in rows]),
            )


def random_twin(recording: Path, folder: Path) -> Path:
    """The recorded adapter, on random weights."""
    base = recording / "base"
    loader: Any = AutoModelForCausalLM
    with choose_placement().device:
        twin = loader.from_config(AutoConfig.from_pretrained(base), dtype=torch.bfloat16)
    twin.save_pretrained(shutil.copytree(base, folder / "base"))
    path = shutil.copytree(recording / "adapter", folder / "adapter") / DESCRIPTION_FILE
    own = {
        "base_model": str(folder / "base"),
        "base_fingerprint": Checkpoint(folder / "base").fingerprint,
    }
    path.write_text(json.dumps(json.loads(path.read_text()) | own))
    return path.parent


def replaying(model: Model, folder: Path, baseline: bool) -> entrants.Entrant:
    """An entrant that swaps each pass's read-out for the recorded one."""

    def answer(run: Run) -> entrants.Timing:
        with np.load(_tape(folder, run, baseline)) as tape:
            columns = tape["positions"].tolist(), tape["ids"].astype(np.int64), tape["odds"]
        no_noise = np.zeros_like(columns[2])
        rows = iter([Reading(*row) for row in zip(*columns, no_noise, strict=True)])

        def swapped(*arguments: Any) -> list[Reading]:
            own = read_out(*arguments)
            recorded = list(islice(rows, len(own)))
            if [row.position for row in recorded] != [row.position for row in own]:
                raise SystemExit("The passes differ from the recorded ones. Record them again.")
            return recorded

        with _reading_with(model, swapped):
            return entrants.ours(model, baseline)(run)

    return answer


def replay(folder: Path) -> None:
    """Times the recorded answers on random weights."""
    with TemporaryDirectory() as scratch:
        model = engine.load_model(str(random_twin(folder, Path(scratch))))
        print(
            bench.hardware(model.device),
            model.placement.precision,
            model.weights.base.decoder.path,
            sep=", ",
        )
        weights = bench.bytes_a_pass(model.residence.size, model.placement)
        fastest_pass = weights / bench.read_bandwidth(model.device)
        field = {name: replaying(model, folder, own) for name, own in _ENTRANTS.items()}
        sets = {
            name: [engine.new_run(model, prompt, _SETTINGS) for prompt in prompts]
            for name, prompts in json.loads((folder / "prompts.json").read_text()).items()
        }
        list(bench.take_turns(field, next(iter(sets.values()))[:1]))  # to warm up
        rounds = {name: list(bench.take_turns(field, runs)) for name, runs in sets.items()}
    for name, own in (rounds | {"all": list(chain(*rounds.values()))}).items():
        rows = [row | {"identical": None} for row in bench.summarise(own, fastest_pass)]
        print(*speed_table(name, rows), sep="\n")


def main() -> None:
    """Runs the script."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="of the recording")
    parser.add_argument("--record", type=Path, metavar="DATA", help="the public prompts' folder")
    parser.add_argument("--count", type=int, default=20, help="prompts from each set")
    parser.add_argument("--model", default="builtin", help="to record")
    arguments = parser.parse_args()
    if arguments.record:
        record(arguments.folder, arguments.record, arguments.count, arguments.model)
    else:
        replay(arguments.folder)


if __name__ == "__main__":
    main()
