"""Tells when an answer only repeats the code or text that it was given."""

import re
from typing import Literal

from engine.checks.base.blocks import find_code
from engine.core.runs import Run
from engine.uses import use_of

_FEWEST_WORDS = 4  # a shorter stretch of the prompt may well be the right answer
_LEAD_IN = re.compile(r"\A[^\n:]{0,80}:\s+")  # "Here is the corrected text:"


def repeated_part(run: Run) -> Literal["code", "text"] | None:
    """What a chat answer only repeats from its prompt, if anything. Edits keep text on purpose."""
    is_edit = run.pinned or run.prefix_ids or run.raw
    if is_edit or not use_of(run.model).chats:
        return None
    return repeated_from(run.messages[-1].content, run.text)


def repeated_from(prompt: str, answer: str) -> Literal["code", "text"] | None:
    """Code is repeated if every block is in the prompt, and text if it is most of the prompt."""
    if blocks := [_code_lines(block.code) for block in find_code(answer) if block.code.strip()]:
        given = [_code_lines(prompt), *(_code_lines(block.code) for block in find_code(prompt))]
        # A block must end where a given line does: `print(x` is not mended by cutting it short.
        is_given = all(any(f"{code}\n" in f"{text}\n" for text in given) for code in blocks)
        if is_given and len(re.findall(r"\w+", "\n".join(blocks))) >= _FEWEST_WORDS:
            return "code"
        return None
    asked = " ".join(prompt.split())
    for text in (answer, _LEAD_IN.sub("", answer)):
        said = " ".join(text.split()).strip('"“”')
        if len(said.split()) >= _FEWEST_WORDS and said in asked and 2 * len(said) >= len(asked):
            return "text"
    return None


def _code_lines(code: str) -> str:
    """The code without blank lines or trailing spaces. Indentation counts, as it may be the fix."""
    return "\n".join(line.rstrip() for line in code.split("\n") if line.strip())
