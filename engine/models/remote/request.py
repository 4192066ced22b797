"""What another server is sent, and how to find the parameters that it takes.

Servers differ in which optional parameters they refuse, and in how they say so. So no error is
read for its words: a refused request is sent again with one concession at a time.
"""

from collections.abc import Callable
from typing import Any, TypeVar

from engine.core.runs import Run

Body = dict[str, Any]
Reply = TypeVar("Reply")

NARROW_TEMPERATURES = 0.5, 1.0  # all that Inception's API takes


def _without(*names: str) -> Callable[[Body], Body]:
    return lambda body: {name: value for name, value in body.items() if name not in names}


def _no_reasoning(body: Body) -> Body:
    is_instant = body.get("reasoning_effort") == "instant"
    return body | {"reasoning_effort": "none"} if is_instant else body


def _narrow_temperature(body: Body) -> Body:
    lowest, highest = NARROW_TEMPERATURES
    return body | {"temperature": min(max(body["temperature"], lowest), highest)}


def _newer_length(body: Body) -> Body:
    return _without("max_tokens")(body) | {"max_completion_tokens": body["max_tokens"]}


# In the order in which they are tried and applied: those that change the answer least come first.
CONCESSIONS: dict[str, Callable[[Body], Body]] = {
    "instant": _no_reasoning,  # Ollama's word for it is "none"
    "diffusing": _without("diffusing"),
    "reasoning": _without("reasoning_effort"),  # Ollama refuses it for a model that does not think
    "usage": _without("stream_options"),
    "max_tokens": _newer_length,  # for OpenAI's reasoning models
    "temperature": _narrow_temperature,
    "seed": _without("seed"),
    "penalties": _without("presence_penalty", "frequency_penalty"),
    "sampling": _without("temperature", "top_p", "seed"),  # vLLM's diffusion models take none
}
_SAMPLING = ("temperature", "top_p", "seed", "presence_penalty", "frequency_penalty")


def full_body(run: Run, is_playground: bool) -> Body:
    """Every parameter that the run's settings call for. Another copy of this app gets Steps."""
    settings = run.settings
    body: Body = {"max_tokens": settings.max_tokens, "stream_options": {"include_usage": True}}
    body |= {"temperature": settings.creativity, "top_p": settings.top_p, "seed": settings.seed}
    for penalty in ("presence_penalty", "frequency_penalty"):
        body |= {penalty: value} if (value := getattr(settings, penalty)) else {}
    if not run.baseline:
        body["diffusing"] = True
    if not is_playground:
        body["reasoning_effort"] = settings.reasoning_effort
    elif not run.baseline:
        body["diffusion_steps"] = settings.steps_per_block
        body |= {"block_length": settings.block_length, "lookahead": settings.lookahead}
    return body


def conceding(body: Body, concessions: frozenset[str]) -> Body:
    """The body with these concessions made."""
    for name, change in CONCESSIONS.items():
        body = change(body) if name in concessions else body
    return body


def lost_sampling(body: Body, concessions: frozenset[str]) -> list[str]:
    """What the concessions do to the sampling settings, each in a few words."""
    sent = conceding(body, concessions)
    changed = [name for name in _SAMPLING if sent.get(name) != body.get(name)]
    return [f"{name} {sent[name]:g}" if name in sent else f"no {name}" for name in changed]


def negotiate(
    send: Callable[[Body], Reply], body: Body, known: frozenset[str]
) -> tuple[Reply, frozenset[str]]:
    """The first reply that is no refusal, and the concessions that it took, `known` included.

    A concession is kept if the complaint changes with it. If no single one helps, all are made.
    """
    complaints: dict[str, Exception] = {}  # by what was sent, so that nothing is sent twice

    def attempt(concessions: frozenset[str]) -> Reply | Exception:
        sent = conceding(body, concessions)
        if repr(sent) not in complaints:
            try:
                return send(sent)
            except Exception as error:
                if getattr(error, "status_code", None) not in (400, 422):
                    raise
                complaints[repr(sent)] = error
        return complaints[repr(sent)]

    if not isinstance(complaint := attempt(known), Exception):
        return complaint, known
    while True:
        singles = [known | {name} for name in CONCESSIONS if name not in known]
        last_resorts = [known | CONCESSIONS.keys() - {"max_tokens"}, frozenset(CONCESSIONS)]
        for concessions in (*singles, *last_resorts):
            if not isinstance(outcome := attempt(concessions), Exception):
                return outcome, concessions
            if concessions in singles and str(outcome) != str(complaint):
                known, complaint = concessions, outcome
                break
        else:
            raise complaint
