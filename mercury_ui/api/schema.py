"""What requests may hold. Whatever we cannot honour is refused by name."""

import json
from typing import Annotated, Any, Literal, NamedTuple, TypeVar

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    create_model,
    field_validator,
    model_validator,
)

from engine.core.modes import MODES
from engine.core.settings import MOST_CREATIVITY, SETTINGS
from mercury_ui.server.errors import ApiError

MOST_CHOICES = 16
FORMATS = {mode: mode for mode in MODES} | {"chat": "text", "math": "latex"}  # by mode
Format: Any = Literal[tuple(FORMATS.values())]

# OpenAI's features that we lack, with the values that ask for nothing.
_UNSUPPORTED: dict[str, tuple[Any, ...]] = {
    "tool_calls": ([],),
    "function_call": ("none", "auto"),
    "annotations": ([],),
    "logprobs": (False,),
    "top_logprobs": (0,),
    "logit_bias": ({},),
    "reasoning_summary": (False,),
    "response_format": ({"type": "text"},),
    "modalities": (["text"],),
    "store": (False,),
    "service_tier": ("auto", "default"),
}
# These ask nothing of the answer.
_LABELS = (
    *("user", "name", "metadata", "safety_identifier", "prompt_cache_key", "nextEdit"),
    *("functions", "parallel_tool_calls"),
)
EFFORT_LEVELS = {"none": 2, "minimal": 2, "instant": 2, "low": 3, "medium": 4}
EFFORT_LEVELS |= dict.fromkeys(("high", "xhigh", "max"), 5)
Effort: Any = Literal[tuple(EFFORT_LEVELS)]

Count = Annotated[int, Field(ge=1, le=10**9)]

# The settings that mean in a request what they mean in `Settings`.
SHARED_FIELDS = tuple(
    name for name, s in SETTINGS.items() if not (s.api_field or s.command_line_only)
)


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _without_what_asks_nothing(cls, fields: Any) -> Any:
        if not isinstance(fields, dict):
            return fields
        return {
            name: value
            for name, value in fields.items()
            if value is not None
            and name not in _LABELS
            and not any(type(value) is type(v) and value == v for v in _UNSUPPORTED.get(name, ()))
        }


class Turn(_Strict):
    """One of a chat's messages."""

    role: Literal["system", "developer", "user", "assistant"]
    content: str = ""  # clients send null for a turn in which the assistant only called a tool

    @field_validator("content", mode="before")
    @classmethod
    def _join_parts(cls, content: Any) -> Any:
        if not isinstance(content, list):
            return content
        for part in content:
            kind = part.get("type") if isinstance(part, dict) else None
            if kind != "text" or not isinstance(part.get("text"), str):
                raise ValueError(f"only text parts are supported, not {str(kind)[:40]!r}")
        return "".join(part["text"] for part in content)


class StreamOptions(_Strict):
    """What a stream should carry besides text."""

    include_usage: bool = False
    include_obfuscation: Literal[False] = False


_fields: dict[str, Any] = {name: (SETTINGS[name].annotation | None, None) for name in SHARED_FIELDS}
_SharedFields: Any = create_model("SharedFields", __base__=_Strict, **_fields)


class Request(_SharedFields):
    """What both kinds of completion take."""

    model: str = ""
    max_tokens: Count | None = None
    max_completion_tokens: Count | None = None
    temperature: Annotated[float, Field(ge=0, le=MOST_CREATIVITY)] | None = None
    seed: int | None = None
    n: Annotated[int, Field(ge=1, le=MOST_CHOICES)] = 1
    stop: list[Annotated[str, Field(max_length=1000)]] = Field([], max_length=16)
    stream: bool = False
    stream_options: StreamOptions = StreamOptions()

    diffusing: bool = False
    reasoning_effort: Effort | None = None

    diffusion_steps: Count | Literal["auto"] | None = None
    quality_level: Annotated[int, Field(ge=1, le=5)] | None = None
    format: Format = "text"

    @field_validator("stop", "prompt", mode="before", check_fields=False)
    @classmethod
    def _as_list(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value


class Demand(NamedTuple):
    """A JSON schema that the answer must keep to."""

    schema: object
    place: str  # in the request
    tool: str | None = None  # whose parameters it is


class ChatRequest(Request):
    """The body of /v1/chat/completions."""

    messages: Annotated[list[Turn], Field(min_length=1, max_length=10_000)]
    response_format: dict[str, Any] | None = None
    tools: list[dict[str, Any]] = Field([], max_length=1000)
    tool_choice: Literal["auto", "none", "required"] | dict[str, Any] = "auto"

    def demanded_schema(self) -> Demand | None:
        """That of `response_format`, of the tool that is chosen, or of the only tool."""
        if self.response_format:
            holder = self.response_format.get("json_schema")
            if self.response_format.get("type") == "json_schema" and isinstance(holder, dict):
                return Demand(holder.get("schema"), "response_format.json_schema.schema")
            message = "response_format must be of type json_schema, and hold a schema."
            raise ApiError(400, message, "response_format", "unsupported_parameter")
        if self.tool_choice == "none" or (self.tool_choice == "auto" and not self.tools):
            return None
        chosen = _function_of(self.tool_choice).get("name")
        offered = enumerate(map(_function_of, self.tools))
        found = [(n, function) for n, function in offered if chosen in (None, function.get("name"))]
        if len(found) != 1:
            message = "This model cannot choose between tools. Name one of them in tool_choice."
            raise ApiError(400, message, "tool_choice", "unsupported_parameter")
        ((number, function),) = found
        place = f"tools[{number}].function.parameters"
        return Demand(function.get("parameters"), place, str(function.get("name", "")))


def _function_of(tool: object) -> dict[str, Any]:
    function = tool.get("function") if isinstance(tool, dict) else None
    return function if isinstance(function, dict) else {}


class TextRequest(Request):
    """The body of /v1/completions and /v1/fim/completions."""

    prompt: Annotated[list[str], Field(min_length=1, max_length=MOST_CHOICES)]
    suffix: str = ""
    echo: bool = False


Parsed = TypeVar("Parsed", bound=Request)


def parse(kind: type[Parsed], body: bytes) -> Parsed:
    """Reads a body, or raises an error that names the field at fault."""
    try:
        fields = json.loads(body)
        json.dumps(fields, ensure_ascii=False).encode()
    except UnicodeEncodeError as error:
        raise ApiError(400, "The body holds a lone surrogate. Send valid Unicode.") from error
    except (ValueError, RecursionError) as error:
        raise ApiError(400, "The body is not valid JSON. Send a JSON object.") from error
    if not isinstance(fields, dict):
        raise ApiError(400, "The body is not a JSON object. Send one.")
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        problems = error.errors(include_input=False, include_url=False)
    # An unsupported feature explains more than the fields that it displaced.
    problem = min(problems, key=lambda problem: problem["type"] != "extra_forbidden")
    place = problem["loc"][:1] if problem["loc"][0] == "diffusion_steps" else problem["loc"]
    param = "".join(f"[{p}]" if isinstance(p, int) else f".{p[:80]}" for p in place)[1:]
    if problem["type"] == "extra_forbidden":
        message = f"{param} is not supported by this server. Leave it out."
        raise ApiError(400, message, param, "unsupported_parameter")
    reason = problem["msg"].removeprefix("Value error, ")
    raise ApiError(400, f"{param} is invalid: {reason}.", param, "invalid_value")
