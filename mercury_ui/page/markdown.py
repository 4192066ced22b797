"""A model's Markdown as HTML that is safe to insert: tags stay text, and nothing is fetched."""

from collections.abc import Sequence
from html import escape
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token

_LINK = '<a href="{}" target="_blank" rel="noopener noreferrer">'


def _link_open(renderer: Any, tokens: Sequence[Token], index: int, *_: object) -> str:
    return _LINK.format(escape(str(tokens[index].attrs["href"])))


def _image_as_link(renderer: Any, tokens: Sequence[Token], index: int, *_: object) -> str:
    image = tokens[index]
    address = escape(str(image.attrs["src"]))
    return f"{_LINK.format(address)}[image: {escape(image.content) or address}]</a>"


_parser = MarkdownIt("commonmark", {"html": False, "breaks": True})
_parser.enable(["table", "strikethrough"])
_parser.add_render_rule("link_open", _link_open)
_parser.add_render_rule("image", _image_as_link)


def render_markdown(text: str) -> str:
    return str(_parser.render(text))
