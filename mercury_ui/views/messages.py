"""What Python sends to the page's own scripts: updates, and HTML from the page's templates."""

import json
from itertools import count
from typing import Any

from jinja2 import Environment, FileSystemLoader

from engine.core.files import ASSETS

Update = dict[str, Any]  # each key names a region to fill with HTML, or a receiver in a script

_numbers = count()
_templates = Environment(
    loader=FileSystemLoader(ASSETS / "page" / "templates"),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals["new_id"] = lambda: f"part-{next(_numbers)}"
_templates.policies["json.dumps_kwargs"] = {}  # which would sort the keys


def render(template: str, /, **values: Any) -> str:
    """A template's HTML. Every value is escaped, unless the template marks it as safe."""
    return _templates.get_template(f"{template}.html").render(values)


def message(**fields: object) -> str:
    """A string, and never twice the same: Gradio drops dicts in hidden tabs, and any repeat."""
    text = json.dumps({"sequence": next(_numbers), **fields}, separators=(",", ":"))
    return text.replace("<", "\\u003c")  # so that it can stand inside a script element
