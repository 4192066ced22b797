"""Extract in the API: a `response_format` is the form to fill."""

from typing import Any

from engine import Settings
from engine.uses.extract import BUILTIN_EXTRACT
from engine.uses.extract.fields import format_form
from mercury_ui.api.orders import Conform
from mercury_ui.uses.extract.json_schema import read_schema

ADVICE = f"Ask the model {BUILTIN_EXTRACT}, which fills a flat json_schema from a document."


def keep_to_format(response_format: dict[str, Any], settings: Settings) -> tuple[Settings, Conform]:
    """The settings that ask for the schema's fields, and what makes an answer fit the schema."""
    schema = read_schema(response_format)
    return settings.changed(fields=format_form(schema.form)), schema.conformed
