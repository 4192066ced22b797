"""Time a pass, memory and run-file size, at the usual size and at ten times that."""

import argparse
from itertools import pairwise
from pathlib import Path
from statistics import median

import engine
from engine import Message
from engine.actions.run_files import encode_run
from engine.core.files import ASSETS


def main() -> None:
    """Runs the script."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--save", type=Path, metavar="RUN.json", help="keeps the long run")
    parser.add_argument("--model", default="builtin")
    parser.add_argument("--tokens", type=int, default=200, help="of the usual answer")
    arguments = parser.parse_args()
    model, path = engine.load_model(arguments.model), arguments.save
    tokenizer = model.tokenizer
    tokenizer.end_ids = frozenset()  # so that every answer runs to its full length
    filler = tokenizer.encode((ASSETS / "calibration.txt").read_text(encoding="utf-8") * 40)
    for length in (arguments.tokens, 10 * arguments.tokens):
        prompt = [Message("user", tokenizer.decode(filler[: 2 * length]))]
        run = engine.generate(model, prompt, model.settings(max_tokens=length, creativity=1))
        times = [later.seconds - frame.seconds for frame, later in pairwise(run.frames)]
        print(
            f"{len(run.prompt_ids)} + {run.token_count} tokens: first frame "
            f"{run.frames[0].seconds:.2f} s, a pass {1000 * median(times):.1f} ms, "
            f"{run.forward_passes} passes, {run.peak_memory_bytes / 1e9:.2f} GB, "
            f"file {len(encode_run(run)) / 1e6:.2f} MB",
            flush=True,
        )
    if path:
        path.write_bytes(encode_run(run))


if __name__ == "__main__":
    main()
