"""What Python sends to the page's own scripts."""

import json
from itertools import count
from typing import Any

Update = dict[Any, Any]  # new values, by Gradio component

_sequence = count()


def message(**fields: object) -> str:
    """A string, and never twice the same: Gradio drops dicts in hidden tabs, and any repeat."""
    text = json.dumps({"sequence": next(_sequence), **fields}, separators=(",", ":"))
    return text.replace("<", "\\u003c")  # so that it can stand inside a script element


def chart_message(*charts: Any) -> str:
    """Plotly figures, for `assets/page/charts.js` to draw. With none, it hides."""
    return message(charts=[json.loads(chart.to_json()) for chart in charts])
