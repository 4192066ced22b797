import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.checks.answer import check_code, check_file
from engine.checks.base.blocks import find_code

# A sound program, and an edit that breaks its second line.
PROGRAMS = {
    "python": ("def f(x):\n    return (x + 1)\n", ("+", "+ *")),
    "json": ('{\n  "a": [1, 2]\n}', (",", ",,")),
    "javascript": ("function f(x) {\n  return (x + 1);\n}", ("1)", "1")),
    "typescript": ("function f(x: number): number {\n  return (x + 1);\n}", ("1)", "1")),
    "c": ("#include <stdio.h>\nint f(int x) { return x; }", ("x;", "x")),
    "cpp": ("#include <vector>\nint f(std::vector<int> v) { return v[0]; }", ("0]", "0")),
    "java": ("public class A {\n  int f() { return 1; }\n}", ("1;", "1")),
    "go": ("package main\nfunc f() int { return (1) }", ("(1)", "(1")),
    "rust": ("fn f() -> i32 {\n    (1 + 2)\n}", ("2)", "2")),
    "bash": ("#!/bin/bash\nif true; then echo hi; fi", ("then ", "then ) ")),
}


def brief(text, **options):
    return [(f.verdict, f.subject, f.line) for f in check_code(text, **options)]


@pytest.mark.parametrize("language", PROGRAMS)
def test_each_language_has_a_real_parser(language):
    sound, edit = PROGRAMS[language]
    assert brief(f"Here:\n```{language}\n{sound}\n```") == [("ok", language, 3)]
    assert brief(f"Here:\n```\n{sound}\n```") == [("ok", language, 3)]
    assert brief(f"Here it is:\n\n{sound}\n\nThat is all of it.") == [("ok", language, 3)]
    assert brief(f"Here:\n```{language}\n{sound.replace(*edit)}\n```") == [("error", language, 4)]


@pytest.mark.parametrize(
    ("text", "place", "message"),
    [
        ("```py\nx = 1\n  y = 2\n```", (3, 2), "unexpected indent"),
        ("1. Do:\n   ```py\n   x = = 1\n   ```", (3, 8), "invalid syntax"),
        ("```py\nreturn 1\n```", (2, 1), "'return' outside function"),
        ('```c\nchar *f() { return "é🙂" }\n```', (2, 24), "missing ';'"),
        ('```json\n{"NaN": NaN}\n```', (2, 9), "NaN is not JSON"),
    ],
)
def test_an_error_has_its_line_column_and_the_parsers_message(text, place, message):
    (finding,) = check_code(text)
    assert (finding.verdict, (finding.line, finding.column)) == ("error", place)
    assert finding.message == message


@pytest.mark.parametrize(
    "text",
    [
        "```Python\nprint(1)\n```",
        "```py\nprint(1)",
        "~~~python3\nprint(1)\n~~~",
        '``` python title="a.py"\nprint(1)\n```',
        "- Run:\n\n      ```python\n      print(1)\n      ```\n- Done",
        "1. Run:\n   ```python\nprint(1)\n   ```",
        "- ```python\n  print(1)\n  ```",
        "> ```python\n> print(1)\n> ```",
        "Like this: ```python\nprint(1)```\nDone.",
        "```\nprint(1)\n```",
        "print(1)",
    ],
)
def test_code_is_found_however_it_is_written(text):
    assert [(block.code, block.language) for block in find_code(text)] == [("print(1)", "python")]


def test_several_blocks_and_a_fence_inside_a_docstring():
    text = '```py\ndef f():\n    """\n    ```\n    """\n```\nThen\n```js\nf(\n```\n```\n42\n```'
    assert [found[:2] for found in brief(text)] == [
        ("ok", "python"),
        ("error", "javascript"),
        ("unchecked", "code"),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "```ruby\nputs(1)\n```",
        "```text\nx = 1\n```",
        "```\ndef greet(name)\n  puts name\nend\n```",
        "```\nHello there\n```",
        "```python\n```",
    ],
)
def test_what_no_parser_read_is_unchecked(text):
    assert [finding.verdict for finding in check_code(text)] == ["unchecked"]


def test_prose_and_sums_are_not_code():
    assert not find_code(
        "import duties are high.\nfrom here, go north\n\nx = 5\nlet x = 4\n1. Print it"
    )


def test_a_python_session_is_checked_without_its_output():
    assert brief("```python\n>>> for x in y:\n...     x\nsome output\n```")[0][0] == "ok"


def test_cut_off_code_is_called_cut_off_unless_it_was_broken_before():
    for text in ("```python\ndef f(x):\n    return g(x,\n", "```python\nx = 1", "```c\nint f() {"):
        (finding,) = check_code(text, cut_off=True)
        assert (finding.verdict, finding.message) == ("unchecked", "cut off by the length limit")
    assert brief("```python\ndef def f():\n    pass\nx =", cut_off=True)[0][0] == "error"
    assert brief("```python\nx = 1\n```\nThis code", cut_off=True)[0][0] == "ok"


def test_code_is_never_run(tmp_path):
    assert brief(f"```python\nopen({str(tmp_path / 'ran')!r}, 'w')\n```")[0][0] == "ok"
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("language", ["python", "json", "javascript"])
def test_absurd_nesting_is_not_ok_and_no_crash(language):
    assert brief(f"```{language}\n{'[' * 20000}\n```")[0][0] != "ok"


@given(st.lists(st.sampled_from(["```", "py", "\n", "  ", "> ", "def f(", "x", "~~~", "# ", "🙂"])))
def test_findings_point_into_the_text(parts):
    text = "".join(parts)
    assert all(1 <= finding.line <= text.count("\n") + 1 for finding in check_code(text))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("name", "text", "options", "expected"),
    [
        ("a.PY", '# é\ns = """\n```\n"""\nx = = 1\n', {}, [("error", 5)]),
        ("a.rb", "x = 1\n", {}, [("unchecked", 1)]),
        ("a.md", "Sum: 2 * 3 = 7\n\n```go\npackage a\n```\n", {}, [("error", 1), ("ok", 4)]),
        ("a.md", "Try:\n```\nf(;\n```\n", {"language": "JS"}, [("error", 3)]),
        ("a.txt", "int x\nint y;\n", {"language": "c"}, [("error", 1)]),
        ("a.md", "Só\n$x = 2$\n\\[ 1 + 1 = 2 \\]", {"math": True}, [("unchecked", 2), ("ok", 3)]),
        ("a.md", "Nothing here.\n", {}, [("unchecked", 1)]),
    ],
)
def test_files_however_saved(tmp_path, encoding, newline, name, text, options, expected):
    (tmp_path / name).write_text(text, encoding, newline=newline)
    assert [(f.verdict, f.line) for f in check_file(tmp_path / name, **options)] == expected
