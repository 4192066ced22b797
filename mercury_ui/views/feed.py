"""Turns runs into a player's messages. Frames travel once, as they are saved."""

import uuid
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from itertools import groupby
from typing import Any

from engine import Frame, PlaygroundError, Run
from engine.core.figures import is_verifiable
from mercury_ui.views.live_code import Segment, parse_state, token_segments
from mercury_ui.views.run import view_of

Event = dict[str, Any]

_MOST_SHOWN = 64
_shown: dict[str, Run] = {}  # the newest runs that a player may ask the model about, by their ids


def shown_run(run_id: str) -> Run:
    """The run that a player knows by this id."""
    if run_id not in _shown:
        raise PlaygroundError("The server no longer has this run. Open it in the Library.")
    return _shown[run_id]


class LiveFeed:
    """Follows work that yields each run as it starts, then its frames."""

    def __init__(self, title: str = "", renoised: Run | None = None) -> None:
        self._title = title  # "{}" stands for the run's number
        self._renoised = renoised
        self._feeds: list[_RunFeed] = []

    @property
    def runs(self) -> list[Run]:
        """Those that have started so far."""
        return [feed.run for feed in self._feeds]

    def take(self, items: Sequence[Run | Frame]) -> Event:
        """The message for what has arrived since the last."""
        events = []
        for is_run, grouped in groupby(items, lambda item: isinstance(item, Run)):
            group = list(grouped)
            if not is_run:
                events.append(self._feeds[-1].frames([f for f in group if isinstance(f, Frame)]))
            for run in (item for item in group if isinstance(item, Run)):
                events += [feed.end() for feed in self._feeds[-1:]]
                self._feeds.append(_RunFeed(run, can_ask=True))
                title = self._title.format(len(self._feeds))
                events.append(self._feeds[-1].start(title, self._renoised))
        return {"events": events}

    def close(self) -> Event:
        """The message that ends the last run."""
        return {"events": [feed.end() for feed in self._feeds[-1:]]}


def replay(runs: Sequence[Run], from_start: bool = True, can_ask: bool = False) -> Event:
    """Whole runs in one message. `can_ask`: a server is there, to measure clashes and the like."""
    feeds = [_RunFeed(run, can_ask) for run in runs]
    events = [e for feed in feeds for e in (feed.start(), feed.frames(feed.run.frames), feed.end())]
    return {"events": events, "replay": from_start}


def blank_preview(run: Run, title: str) -> Event:
    """A run's canvas before its first pass."""
    return {"events": [_RunFeed(run).start(title)], "replay": False}


class _RunFeed:
    def __init__(self, run: Run, can_ask: bool = False) -> None:
        self.run, self._can_ask = run, can_ask and run.has_passes
        self._id = uuid.uuid4().hex
        if self._can_ask:
            _shown[self._id] = run
            for oldest in list(_shown)[:-_MOST_SHOWN]:
                _shown.pop(oldest, None)
        self._canvas = run.blank_canvas()
        self._sent_blocks = 0
        self._sent_pieces: set[int] = set()
        self._sent_segments: dict[int, list[Segment]] = {}

    def start(self, title: str = "", renoised: Run | None = None) -> Event:
        """`renoised`: the answer whose tail this run takes back."""
        run, view = self.run, view_of(self.run)
        header = {
            "settings": asdict(run.settings) | {"steps": run.settings.steps_per_block},
            "model": asdict(run.model),
            "baseline": run.baseline,
            "layout": view.layout,
            "drawing": view.drawing(),
            "fixed_canvas": run.has_fixed_canvas,
            "has_passes": run.has_passes,
            "verifiable": is_verifiable(run),
            "restores": bool(run.edits.noised),
            "can_ask": self._can_ask,
            "insights": asdict(run.insights),
            "candidates": run.candidates,
            "kept": run.prefix_ids,
            "pinned": run.pinned,
            "random_noise": run.has_random_noise,
            "renoised": renoised.answer_ids[len(run.prefix_ids) :] if renoised else [],
            "title": title,
            "unverified_kept": len(run.edits.unverified_prefix),
        }
        pieces = self._new_pieces(run, [*run.prefix_ids, *run.pinned.values()])
        if renoised:
            pieces |= self._new_pieces(renoised, renoised.answer_ids)
        return {
            "run": self._id,
            "start": header,
            "pieces": pieces,
            "segments": self._new_segments(),
        }

    def frames(self, frames: Sequence[Frame]) -> Event:
        records = []
        for frame in frames:
            self._canvas.apply(frame)
            view = view_of(self.run)
            parsed = view.parse_state(self._canvas) or parse_state(self._code())
            drawing = view.frame_drawing(self._canvas)
            records.append(asdict(frame) | {"parsed": parsed, "drawing": drawing})
        return {
            "run": self._id,
            "pieces": self._new_pieces(self.run, (i for frame in frames for i in frame.token_ids)),
            "frames": records,
            "budgets": self._budgets(),
            "segments": self._new_segments(),
        }

    def end(self) -> Event:
        return {
            "run": self._id,
            "end": {
                "reason": self.run.finish_reason or "cancelled",
                "tokens": self.run.token_count,
            },
        }

    def _budgets(self) -> list[tuple[int, int]]:
        """The first position and the most passes of each block that has come into reach."""
        run = self.run
        reached = run.block_of(min(self._canvas.front, run.settings.max_tokens - 1)) + 1
        blocks, self._sent_blocks = range(self._sent_blocks, reached), reached
        return [(run.block_span(block).start, run.block_budget(block)) for block in blocks]

    def _pieces(self) -> list[bytes]:
        """The text in which to look for code. A text that is restored is read with its guesses."""
        run, canvas = self.run, self._canvas
        if not run.edits.noised:
            ids = [] if run.has_fixed_canvas else run.prefix_ids + canvas.settled_ids()
            return [run.pieces[id_] for id_ in ids]
        tokens = map((canvas.guesses | canvas.settled).get, range(run.settings.max_tokens))
        given = [run.pieces[id_] for id_ in run.prefix_ids]
        return given + [run.pieces[token.id] if token else b" " for token in tokens]

    def _code(self) -> str:
        return b"".join(self._pieces()).decode(errors="ignore").join(self.run.edits.fences)

    def _new_pieces(self, run: Run, ids: Iterable[int]) -> dict[int, str]:
        new_ids = set(ids) - self._sent_pieces
        self._sent_pieces |= new_ids
        return {id_: run.pieces[id_].hex() for id_ in new_ids}

    def _new_segments(self) -> dict[int, list[Segment]]:
        """Later text can restyle earlier text, as when a string closes."""
        before = self._sent_segments
        fenced = token_segments([self.run.edits.fences[0].encode(), *self._pieces()])
        self._sent_segments = now = {at - 1: parts for at, parts in fenced.items() if at}
        return {at: now.get(at, []) for at in now | before if now.get(at) != before.get(at)}
