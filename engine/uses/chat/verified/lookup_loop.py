"""The `lookup` baseline: left to right with prompt lookup and n-gram drafts, and no diffusion."""

from itertools import islice

from torch import Tensor
from typing_extensions import override

from engine.core.frames import Canvas, Frame
from engine.core.settings import Settings
from engine.decoding.predictor import PassRequest, Predictor, RowRequest
from engine.decoding.readings import read_out
from engine.decoding.sampling import penalised
from engine.decoding.scheduler import Loop
from engine.uses.chat.verified.budget import Budget
from engine.uses.chat.verified.lookup import look_up
from engine.uses.chat.verified.loop import accept_drafts
from engine.uses.chat.verified.ngrams import NGrams
from engine.uses.chat.verified.plan import USUALLY_VERIFIED, worth_verifying


class LookupLoop(Loop):
    """Gets every lookup that the verified sampler gets, and writes the plain baseline's text."""

    def __init__(
        self,
        predictor: Predictor,
        ngrams: NGrams | None,
        end_ids: frozenset[int],
        settings: Settings,
    ) -> None:
        self._predictor, self._ngrams = predictor, ngrams
        self._end_ids, self._settings = end_ids, settings

    @override
    def prefill(self, size: int) -> bool:
        return self._predictor.prefill(size)

    @override
    def ask(self, canvas: Canvas, batch_size: int) -> PassRequest:
        predictor, settings, front = self._predictor, self._settings, canvas.front
        answer, room = canvas.settled_ids(), settings.max_tokens - front
        found = look_up(predictor.prompt_ids, answer, self._ngrams)
        candidates = islice(found, room - 1)
        # It has no windows to spend the cheap rows on, so even unlikely lookups get them.
        free_rows = min(predictor.cheap_rows - 1, USUALLY_VERIFIED)
        self._drafts, _ = worth_verifying(candidates, 1 / predictor.cheap_rows, free_rows)
        return RowRequest(predictor, answer, self._drafts)

    @override
    def update(self, canvas: Canvas, answer: Tensor) -> Frame:
        settings, front, drafts = self._settings, canvas.front, self._drafts
        logits = penalised(answer, settings, canvas.settled_ids(), drafts)
        verdicts = read_out(logits, range(front, front + len(logits)), settings, drafts)
        settled = accept_drafts(verdicts, Budget(1, 1), drafted=0)
        end = next((n + 1 for n, token in enumerate(settled) if token.id in self._end_ids), None)
        return Frame(front // settings.block_length, settled=tuple(settled[:end]))
