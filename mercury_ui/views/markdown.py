"""A model's Markdown as HTML that is safe to insert: tags stay text, and nothing is fetched.

Code and formulas are lifted out first, by the same finders that the checks use, and put back
where Markdown left their placeholders.
"""

import re
from collections.abc import Sequence
from html import escape
from itertools import accumulate, zip_longest
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token

from engine.checks.base.blocks import find_code
from engine.checks.base.findings import Finding
from engine.checks.maths.spans import find_spans, hide_code
from mercury_ui.views.code import render_code

_LINK = '<a href="{}" target="_blank" rel="noopener noreferrer">'
_OPEN, _CLOSE = "\ufdd0", "\ufdd1"  # noncharacters, which Unicode keeps for such private use
_PLACEHOLDER = re.compile(f"{_OPEN}(\\d+){_CLOSE}")
_TIMES = re.compile(r"(?<=[\d)])\*{1,2}(?=[\d($])")  # "2*3*4" has no emphasis


def _link_open(renderer: Any, tokens: Sequence[Token], index: int, *_: object) -> str:
    return _LINK.format(escape(str(tokens[index].attrs["href"])))


def _image_as_link(renderer: Any, tokens: Sequence[Token], index: int, *_: object) -> str:
    image = tokens[index]
    address = escape(str(image.attrs["src"]))
    return f"{_LINK.format(address)}[image: {escape(image.content) or address}]</a>"


# Entities and <autolinks> are off so that "&lt;" and "<std::string>" appear as typed.
_parser = MarkdownIt("commonmark", {"html": False, "breaks": True})
_parser.enable(["table", "strikethrough"]).disable(["fence", "entity", "autolink", "reference"])
_parser.add_render_rule("link_open", _link_open)
_parser.add_render_rule("image", _image_as_link)


def render_markdown(text: str, findings: Sequence[Finding] = ()) -> str:
    text = re.sub(f"[{_OPEN}{_CLOSE}\0]", "\ufffd", text)
    prose, lines = hide_code(text), text.split("\n")
    line_starts = list(accumulate((len(line) + 1 for line in lines), initial=0))
    cuts: list[tuple[int, int, str, str]] = []  # start, end, Markdown around "{}", HTML

    code_findings = [finding for finding in findings if finding.kind == "code"]
    for block, finding in zip_longest(find_code(text), code_findings):
        start, end = line_starts[block.lines.start] + len(block.lead), line_starts[block.lines.stop]
        indent = re.sub(r"[^>\s]", " ", block.lead) if len(block.lead) < 12 else ""
        cuts.append((start, end - 1, f"{{}}\n{indent}", render_code(block, finding)))
    for span in find_spans(prose):
        source, tex = text[span.start : span.end], text[span.tex_start : span.tex_end]
        kind = "math display" if span.display else "math"
        attribute = f'data-tex="{escape(tex)}"' if span.closed else ""
        html = f'<span class="{kind}" {attribute}>{escape(source)}</span>'
        cuts.append((span.start, span.end, "{}", html))
    cuts += [(*times.span(), "{}", times[0]) for times in _TIMES.finditer(prose)]

    parts: list[str] = []
    lifted: list[str] = []
    offset = 0
    for start, end, around, html in sorted(cuts):
        if start >= offset:
            parts += [text[offset:start], around.format(f"{_OPEN}{len(lifted)}{_CLOSE}")]
            lifted.append(html)
            offset = end
    rendered = _parser.render("".join(parts) + text[offset:])
    # An address is percent-encoded, so no placeholder is left inside an attribute.
    return _PLACEHOLDER.sub(lambda match: lifted[int(match[1])], rendered)
