"""Chat, code and maths: what each tells the model, and how long its answers may be."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Mode:
    """What sets one mode apart."""

    instruction: str | None  # added to the system prompt
    max_tokens: int
    quick_steps: int  # for a block of 32; docs/figures.md has the measurements


QUICK_CREATIVITY = 0.7

MODES = {
    "chat": Mode(None, 256, 16),
    "code": Mode(
        "You are a helpful programming assistant. Put code in a fenced Markdown block.", 384, 18
    ),
    "math": Mode(
        "Solve the problem step by step. Write all maths in LaTeX between $ signs, and end with "
        "the result.",
        320,
        18,
    ),
}
