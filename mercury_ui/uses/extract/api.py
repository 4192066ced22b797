"""Extract in the API: a schema is the form to fill, and the conversation holds the document."""

import json
import re
from collections.abc import Sequence
from functools import partial

from engine import Message, Run, Settings
from engine.uses.extract import BUILTIN_EXTRACT
from engine.uses.extract.fields import checked_form, format_form
from engine.uses.extract.run import FormRun
from mercury_ui.api.orders import Conform, Conformed
from mercury_ui.uses.extract.json_schema import Node, UnfitError, read_schema

ADVICE = f"Ask the model {BUILTIN_EXTRACT}, which fills a json_schema from a document."
_ONLY_ASKS = re.compile(
    r"(now |please )?(extract|parse|fill|convert)[a-z ]{0,40} "
    r"(it|this|that|them|above|fields|form|json|data|details|information)\b[a-z ,]{0,60}[.!]?",
    re.IGNORECASE,
)


def keep_to_schema(schema: object, place: str, settings: Settings) -> tuple[Settings, Conform]:
    """The settings that ask for the schema's fields, and what makes an answer fit the schema."""
    root = read_schema(schema, place)
    fields = format_form(checked_form(root.fields()))
    return settings.changed(fields=fields), partial(conform, root=root)


def conform(run: Run, root: Node | None = None) -> Conformed:
    """The answer as the schema allows it, with each field's confidence beside it."""
    assert isinstance(run, FormRun)
    fields = run.fields_in(run)
    extras = {"fields": fields, "unsure": [field["name"] for field in fields if field["unsure"]]}
    try:
        values = json.loads(run.text)
        text = json.dumps(root.conformed(values) if root else values, ensure_ascii=False)
    except UnfitError as error:
        return Conformed("", str(error), extras)
    return Conformed(text, None, extras)


def request_in(messages: Sequence[Message]) -> list[Message]:
    """The document: what the user has said since the last form was filled.

    A message that only asks for the work is left out. If the user has said nothing else, the
    document is in the system prompt, or is the one that was filled last.
    """
    filled = [n for n, m in enumerate(messages) if m.role == "assistant" and "{" in m.content]
    said = [
        (n, message.content)
        for n, message in enumerate(messages)
        if message.role == "user" and not _ONLY_ASKS.fullmatch(message.content.strip())
    ]
    since = [text for n, text in said if n > max(filled, default=-1)]
    earlier = [text for _, text in said[-1:]] or [
        m.content for m in messages if m.role != "assistant"
    ]
    return [Message("user", "\n\n".join(since or earlier))]
