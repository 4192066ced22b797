"""Turns a run into the player's messages. Frames travel once, as they are saved."""

import uuid
from collections.abc import Sequence
from dataclasses import asdict

from engine import Frame, Run
from mercury_ui.page.widgets import message


class Feed:
    def __init__(self, run: Run) -> None:
        self.run = run
        self._id = uuid.uuid4().hex
        self._sent_pieces: set[int] = set()

    def start(self, ahead: int = 0) -> str:
        """`ahead`: how many other requests hold the model first."""
        run = self.run
        settings = asdict(run.settings) | {"steps": run.settings.steps_per_block}
        header = {"settings": settings, "model": asdict(run.model), "ahead": ahead}
        return message(run=self._id, start=header)

    def frames(self, frames: Sequence[Frame]) -> str:
        new_ids = set().union(*(frame.token_ids for frame in frames)) - self._sent_pieces
        self._sent_pieces |= new_ids
        pieces = {id_: self.run.pieces[id_].hex() for id_ in new_ids}
        return message(run=self._id, pieces=pieces, frames=[asdict(frame) for frame in frames])

    def end(self) -> str:
        ending = {"reason": self.run.finish_reason or "cancelled", "seconds": self.run.seconds}
        return message(run=self._id, end=ending)
