"""How often the wide window's guesses are right, by how far ahead they lie."""

from collections import Counter
from statistics import fmean

import engine
from engine import Settings
from engine.core.settings import WIDE_LOOKAHEAD
from scripts.public_prompts import FILES, data_parser, public_tasks

_BANDS = (range(4), range(4, 8), range(8, 16), range(16, 32))  # unsettled positions before it


def main() -> None:
    """Runs the script."""
    parser = data_parser(__doc__, 4)
    arguments = parser.parse_args()
    model = engine.load_model(arguments.model)
    settings = Settings(lookahead=WIDE_LOOKAHEAD, max_tokens=96)
    shown: list[tuple[int, bool, bool]] = []  # distance, whether a draft, whether right
    written: Counter[int] = Counter()
    for task in (t for name in FILES for t in public_tasks(arguments.data, name, arguments.count)):
        run = engine.generate(model, task.prompt, settings)
        canvas, answer = run.blank_canvas(), run.output_ids
        written.update(answer)
        for frame in run.frames:
            canvas.apply(frame)
            shown += [
                (at - canvas.front, at in canvas.drafts, token.id == answer[at])
                for at, token in (canvas.guesses | canvas.drafts).items()
                if at < len(answer)
            ]
    for band in _BANDS:
        own = [(draft, right) for distance, draft, right in shown if distance in band]
        drafts = [right for draft, right in own if draft]
        print(
            f"{band.start + 1} to {band.stop} ahead: {fmean(right for _, right in own):.0%} of "
            f"{len(own):,} right; of the {len(drafts):,} drafts, {fmean(drafts or [0]):.0%}"
        )
    print(f"always guessing the commonest token: {max(written.values()) / written.total():.0%}")


if __name__ == "__main__":
    main()
