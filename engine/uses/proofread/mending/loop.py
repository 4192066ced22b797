"""Runs the reverse process for the scheduler, and records each pass as a frame."""

import random
from collections.abc import Mapping, Sequence

from typing_extensions import override

from engine.core.frames import Canvas, Frame, Token
from engine.decoding.predictor import PassRequest
from engine.decoding.scheduler import Loop
from engine.uses.proofread.choices.kinds import FUNCTION_WORDS
from engine.uses.proofread.mending.mender import Mender, Weights
from engine.uses.proofread.mending.proposals import Proposal
from engine.uses.proofread.request import pins_of
from engine.uses.proofread.run import ProofreadRun
from engine.uses.proofread.text.units import GAP

_TOKENS_AT_A_TIME = 1024  # of a long text's pass. Between them it can be stopped, and others run.
_LEAST_DOUBT = 0.15  # that a frame records
_OPEN_GAP = f" {GAP}"


class ProofreadLoop(Loop):
    """A frame for each pass. As a baseline it makes one edit a pass, in reading order."""

    def __init__(self, weights: Weights, run: ProofreadRun) -> None:
        self._weights, self._run = weights, run
        self._ids = {piece: id_ for id_, piece in run.pieces.items()}
        self._mender = self._mender_at(run.canvas())

    def _mender_at(self, canvas: Canvas) -> Mender:
        run = self._run
        language = run.language
        mender = Mender(self._weights, run.original, language, pins_of(run.settings))
        edited = {at: run.decode([token.id]) for at, token in canvas.settled.items()}
        mender.rewrite(edited | dict.fromkeys(canvas.drafts, _OPEN_GAP))
        return mender

    @override
    def ask(self, canvas: Canvas, batch_size: int) -> PassRequest:
        return self._mender.ask(_TOKENS_AT_A_TIME)

    @override
    def update(self, canvas: Canvas, answer: bool) -> Frame | None:
        if not answer:
            return None
        run, mender, settings = self._run, self._mender, self._run.settings
        steps = 2 * len(run.prompt_ids) if run.baseline else settings.steps_per_block
        is_last = len(run.frames) + 1 >= steps
        generator, doubts = random.Random(f"{settings.seed} {len(run.frames)}"), mender.doubts()
        edits = mender.choose(doubts, settings.threshold, settings.creativity, generator, is_last)
        edits = sorted(edits)[:1] if run.baseline else edits
        position_of = mender.draft.position_of
        made = {position_of(edit.change): self._token(edit) for edit in edits}
        taken = made | canvas.settled | canvas.drafts
        guesses = {
            position: self._token(doubt)
            for doubt in (doubt for found in doubts.values() for doubt in found)
            if 1 - doubt.keep >= _LEAST_DOUBT
            and (position := position_of(doubt.change)) not in taken
        }
        texts = mender.apply(edits, doubts)
        if is_last or not (texts and mender.has_more_to_read):
            run.finish_reason = "stop"
            texts = dict.fromkeys(canvas.drafts, "") | texts  # no gap stays open
        return self._frame(canvas, texts, made, tuple(guesses.values()))

    def _frame(
        self,
        canvas: Canvas,
        texts: Mapping[int, str],
        made: Mapping[int, Token],
        guesses: Sequence[Token],
    ) -> Frame:
        taken_back, settled, gaps = list[int](), list[Token](), list[Token]()
        for position, text in sorted(texts.items()):
            if text != self._mender.original[position]:
                # An edit that spans positions is recorded at its first, and empties the others.
                cause = made.get(position) or made[max(at for at in made if at < position)]
                alternatives = cause.alternatives if cause.position == position else ()
                token = Token(position, self._id(text), cause.confidence, alternatives)
                (gaps if GAP in text else settled).append(token)
            elif position in canvas.settled or position in canvas.drafts:
                taken_back.append(position)
        return Frame(0, tuple(taken_back), tuple(settled), tuple(gaps), tuple(guesses))

    def _token(self, proposal: Proposal) -> Token:
        """Its position's whole text after the edit, beside that after each alternative."""
        draft = self._mender.draft
        position = draft.position_of(proposal.change)
        found = [
            (self._id(self._text_after(proposal.preferring(o))), o.probability)
            for o in proposal.options
        ]
        others = [*found, (self._id(draft.texts[position]), proposal.keep)]
        likeliest = sorted(others, key=lambda pair: -pair[1])[:5]
        rounded = tuple((id_, round(probability, 4)) for id_, probability in likeliest)
        return Token(position, found[0][0], round(found[0][1], 4), rounded)

    def _text_after(self, proposal: Proposal, mender: Mender | None = None) -> str:
        draft = (mender or self._mender).draft
        position = draft.position_of(proposal.change)
        return draft.rewritten([proposal.change]).get(position, draft.texts[position])

    def _id(self, text: str) -> int:
        piece = text.replace(GAP, "…").encode()
        id_ = self._ids.setdefault(piece, len(self._ids))
        self._run.pieces[id_] = piece
        return id_

    @override
    def probability(self, canvas: Canvas, token: Token) -> float:
        wanted = self._run.decode([token.id])
        if token.position % 2 == 0 and wanted[1:] in FUNCTION_WORDS:  # it filled a gap
            canvas = Canvas(canvas.settled, {token.position: token})
        mender = self._mender_at(canvas)
        mender.read_around(token.position)
        options = (
            p.preferring(o) for found in mender.doubts().values() for p in found for o in p.options
        )
        there = (p for p in options if mender.draft.position_of(p.change) == token.position)
        return next(
            (p.best.probability for p in there if self._text_after(p, mender) == wanted), 0.0
        )
