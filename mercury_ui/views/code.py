"""A code block as HTML: highlighted, numbered, and with its fault marked."""

from html import escape
from itertools import groupby

from engine.checks.base.blocks import CodeBlock
from engine.checks.base.findings import Finding
from engine.checks.base.languages import file_ending
from mercury_ui.views.highlight import styled_lines

VERDICT_SIGNS = {"ok": "✓", "error": "✗", "unchecked": "?"}


def render_code(block: CodeBlock, finding: Finding | None) -> str:
    """The block as a figure, with the finding's verdict in its caption."""
    fault_line, column, verdict = 0, 0, ""
    if finding:
        summary = f"{finding.verdict}: {finding.message}"
        if finding.verdict == "error" and block.margins:
            fault_line = min(max(finding.line - block.first_line + 1, 1), len(block.margins))
            column = finding.column - block.margins[fault_line - 1]
            summary = f"error at line {fault_line}, column {column}"
        sign = VERDICT_SIGNS[finding.verdict]
        verdict = f'<span class="verdict {finding.verdict}">{sign} {escape(summary)}</span>'

    rows = []
    for number, line in enumerate(styled_lines(block), 1):
        if finding and number == fault_line:
            line = [*line, (" ", "")]  # something may be missing at its end
            at = min(max(column, 1), len(line)) - 1
            line[at] = line[at][0], "fault"
            rows.append(f'<span class="line faulty" data-line="{number}">{_spans(line)}</span>')
            rows.append(f'<span class="complaint">{escape(finding.message)}</span>')
        else:
            rows.append(f'<span class="line" data-line="{number}">{_spans(line)}</span>')
    language = finding.subject if finding else block.language
    return (
        f'<figure class="code" data-source="{escape(block.code)}" '
        f'data-ending="{file_ending(language)}">'
        f"<figcaption><b>{escape(language or 'code')}</b>{verdict}</figcaption>"
        f"<pre><code>{''.join(rows)}</code></pre></figure>"
    )


def _spans(line: list[tuple[str, str]]) -> str:
    parts = []
    for style, group in groupby(line, key=lambda pair: pair[1]):
        text = escape("".join(character for character, _ in group))
        parts.append(f'<span class="syntax-{style}">{text}</span>' if style else text)
    return "".join(parts) + "\n"
