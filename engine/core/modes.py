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
        # Without an example, SmolLM2-360M adds fractions wrongly more often than not.
        r"the result. For example: $\frac{1}{4} + \frac{1}{5} = \frac{5}{20} + \frac{4}{20} = "
        r"\frac{9}{20}$.",
        320,
        18,
    ),
}
