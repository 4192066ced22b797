import re
from html import escape
from html.parser import HTMLParser

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from engine.checks.answer import check_answer
from mercury_ui.views.live_code import token_segments
from mercury_ui.views.markdown import render_markdown


class Rendered(HTMLParser):
    def __init__(self, markdown):
        super().__init__()
        self.text, self.tags = "", []
        self.feed(render_markdown(markdown, check_answer(markdown, "code")))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize(
    "text",
    [
        "List<int> here",
        "<think>hm</think>",
        "<script>alert(1)</script>",
        "<std::string> &lt; ${x} {{y}} {0}",
        "2*3*4 and $5 and $10",
        "[note]: something",
    ],
)
def test_text_appears_as_typed(text):
    page = Rendered(text)
    assert (page.text.strip(), page.tags) == (text, [("p", {})])


def test_an_image_becomes_a_link_and_a_script_link_stays_text():
    page = Rendered("![cat](http://127.0.0.1:9/a.png) [b](javascript:alert(1))")
    assert [tag for tag, _ in page.tags] == ["p", "a"]
    assert page.text.strip() == "[image: cat] [b](javascript:alert(1))"


def test_code_in_a_list_keeps_the_list_whole():
    page = Rendered("1. One:\n   ```py\n   if a<b:\n       pass\n   ```\n2. Two")
    assert [tag for tag, _ in page.tags if tag in ("ol", "li", "figure")] == [
        "ol",
        "li",
        "figure",
        "li",
    ]
    assert dict(page.tags)["figure"]["data-source"] == "if a<b:\n    pass"


def test_formulas_reach_the_page_untouched_by_markdown():
    page = Rendered("$a_1 * b_2 * c$ and \\[x \\\\ y < 1\\] and \\(open")
    assert [attributes.get("data-tex") for tag, attributes in page.tags if tag == "span"] == [
        "a_1 * b_2 * c",
        "x \\\\ y < 1",
        None,
    ]


PIECES = [
    "```",
    "py",
    "\n",
    "$",
    "<img src=x>",
    '"',
    "[a](",
    "![",
    "]",
    ")",
    " x=",
    "\ufdd00\ufdd1",
]


@given(st.lists(st.sampled_from(PIECES), max_size=20).map("".join))
def test_no_text_becomes_a_foreign_tag_or_attribute(text):
    for tag, attributes in Rendered(text).tags:
        assert tag != "img"
        assert all(
            name in ("class", "href", "target", "rel") or "data-" in name for name in attributes
        )


def test_tokens_are_cut_where_the_style_or_the_line_changes():
    assert token_segments([b"```py", b"\nif", b" a:\n  1", b"\n```"]) == {
        1: [("\n", "", 0), ("i", "keyword", 1), ("f", "keyword", 0)],
        2: [(" a:\n", "", 0), (" ", "", 2), (" ", "", 0), ("1", "number", 0)],
    }


FRAGMENTS = [
    *("```", "```json", "```python", "```tsx", "```c", "```bash", "~~~", "\n", "\n", "\r", "  "),
    *("> ", "- ", "# ", '"""', "/*", "{", "def f(", ">>> ", "$ ", "System.out.x", "1 + 1 = 3"),
    *("$", "|", "\0", "\ufdd0", "\ud800", "\x0c", "🙂", "**"),
]


@given(
    st.lists(st.sampled_from(FRAGMENTS), max_size=25).map("".join),
    st.sampled_from(["chat", "code", "math"]),
    st.booleans(),
    st.booleans(),
)
@example("Here:\n```json\n```\nDone.", "code", False, False)
@example("def f(\n\0\ndef f(", "code", False, False)
@settings(max_examples=300)
def test_whatever_the_checks_return_is_rendered(text, mode, cut_off, end_given):
    findings = check_answer(text, mode, "", cut_off, end_given)
    html = render_markdown(text, findings).encode().decode()
    shown = re.findall(r'<span class="verdict (\w+)">', html)
    assert shown == [finding.verdict for finding in findings if finding.kind == "code"]


@pytest.mark.parametrize("tag", ["<br>", "<br/>", "<BR />"])
def test_br_breaks_a_line_only_in_a_table_cell(tag):
    html = render_markdown(f"| h{tag}i |\n|-|\n| **a{tag}b** |\n\nc{tag}d")
    assert "<th>h<br />\ni</th>" in html
    assert "<td><strong>a<br />\nb</strong></td>" in html
    assert f"<p>c{escape(tag)}d</p>" in html


def test_other_tags_in_a_cell_stay_text():
    page = Rendered("| h |\n|-|\n| `<br>` \\<br> <br x=1> <b>a</b> |")
    assert page.text.split() == ["h", "<br>", "<br>", "<br", "x=1>", "<b>a</b>"]
    assert not {"br", "b"} & dict(page.tags).keys()


@pytest.mark.parametrize(
    ("text", "html"),
    [
        ("**注意：**这很重要", "<strong>注意：</strong>这很重要"),
        ("他说**“你好”**然后", "他说<strong>“你好”</strong>然后"),
        (
            "**一。**和**（二）**和**三**",
            "<strong>一。</strong>和<strong>（二）</strong>和<strong>三</strong>",
        ),
        ("**答案：**42", "<strong>答案：</strong>42"),
        ("**スター(star)**は", "<strong>スター(star)</strong>は"),
        ("中 ** 文 ** 字", "中 ** 文 ** 字"),
        ("**Note:**this", "**Note:**this"),
        ("`**注意：**这`", "<code>**注意：**这</code>"),
    ],
)
def test_bold_next_to_chinese_punctuation(text, html):
    assert render_markdown(text) == f"<p>{html}</p>\n"
