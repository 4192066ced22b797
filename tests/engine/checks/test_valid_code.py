"""Valid code is never an error, and the allowances for it hide no plain mistake."""

import pytest

from engine.checks.answer import check_code
from engine.checks.base.blocks import find_code

FENCED = "\n```\ntool --fast\n```\n"


def verdicts(language, code, **options):
    return [f.verdict for f in check_code(f"```{language}\n{code}\n```\nDone.", **options)]


@pytest.mark.parametrize(
    ("language", "code"),
    [
        ("python", f'HELP = """Run:{FENCED}"""\nprint(HELP)'),
        ("python", "a = '''\n```python\nx\n```\n```js\ny\n```\n'''"),
        ("python", 's = """\nends with```\n"""'),
        ("python", 'q = "\'\'\'"  # """\ns = """\n```\n"""'),
        ("python", "x = (1,  # no ```\n     2)"),
        ("javascript", f"/*{FENCED}*/\nf();"),
        ("java", f'class A {{ String s = """{FENCED}"""; }}'),
        ("cpp", f'auto s = R"md({FENCED})md";'),
        ("rust", f'fn f() {{ let s = r#"{FENCED}"#; }}'),
        ("bash", f"cat <<'EOF'{FENCED}EOF"),
    ],
)
def test_a_fence_in_a_string_or_comment_ends_no_block(language, code):
    assert [block.code for block in find_code(f"```{language}\n{code}\n```\nDone.")] == [code]
    assert verdicts(language, code) == ["ok"]


def test_a_string_left_open_does_not_swallow_the_next_block():
    text = '```py\ndef f():\n    """Doc\n```\nThen:\n```py\ndef g():\n    """Doc."""\n```'
    assert [(f.verdict, f.line) for f in check_code(text)] == [("error", 3), ("ok", 7)]
    text = "```bash\necho don't\n```\nIt's this:\n```\nhi\n```"
    assert [finding.verdict for finding in check_code(text)] == ["error", "unchecked"]


def test_a_cut_inside_a_string_that_holds_a_fence():
    text = '```python\nHELP = """Run:\n```\ntool'
    assert [finding.verdict for finding in check_code(text, cut_off=True)] == ["unchecked"]


def test_a_markdown_block_keeps_its_inner_blocks():
    inner = "# Use\n```python\nf(\n```\nEnd."
    assert [block.code for block in find_code(f"```markdown\n{inner}\n```")] == [inner]


@pytest.mark.parametrize(
    ("language", "code"),
    [
        ("tsx", "const A = () => <h2>Soup & Salad</h2>;"),
        ("jsx", 'const A = () => <a href="/a?b=1&c=2">R&D {a && b} &amp; &</a>;'),
        ("typescript", "type A = B & C; a &= b & 1; a &&= b;"),
        ("python", "await f()"),
        ("bash", "$ ls \\\n  -l\na b (c)"),
    ],
)
def test_valid_code_parses(language, code):
    assert verdicts(language, code) == ["ok"]


@pytest.mark.parametrize(
    ("language", "code"),
    [
        ("python", "type Pair[T] = tuple[T, T]\ndef f[T: list[int]](x: T): ..."),
        ("python", 'print(f"{", ".join(a["b"])}")'),
        ("python", "%pip install a\nimport a"),
        ("json", '{"a": 1}\n{"a": 2}'),
        ("jsx", "<h1>a</h1>\n<p>b</p>"),
        ("javascript", "area() {\n  return 1;\n}"),
        ("typescript", "const A = () => <h2>Soup</h2>;"),
        ("typescript", 'export type * from "a";\ninterface A<in out T> {}'),
        ("c", '#ifdef __cplusplus\nextern "C" {\n#endif\nint f();\n#ifdef __cplusplus\n}\n#endif'),
        ("c", "int f(va_list ap) { va_arg(ap, char *); }"),
        ("c", "int WINAPI WinMain(int a) {}"),
        ("c", "double complex z = 1;"),
        ("cpp", "void f(std::vector<int> v = {}) { (a->*p)(typeid(int)); }"),
        ("cpp", "class A { Q_OBJECT\npublic slots:\n  void f(); };"),
        ("cpp", "__global__ void k() {}\nint main() { k<<<1, 2>>>(); }"),
        ("java", "public A(int x) { this.x = x; }"),
        ("go", "package a\nvar p = new(3)"),
        ("rust", "let x = 1;\nx + 1"),
        ("bash", "git clone <url>"),
        ("bash", "a=$((10#$b)); echo ${a:$i:1}"),
    ],
)
def test_valid_code_that_a_parser_may_not_know_is_no_error(language, code):
    assert verdicts(language, code) in (["ok"], ["unchecked"])


@pytest.mark.parametrize(
    ("language", "code", "line"),
    [
        ("tsx", "const A = () => <p>a & b</p>;\nconst b = a & ;", 2),
        ("javascript", "a &| b;", 1),
        ("python", "type A = int\nx = = 1", 2),
        ("python", "def f():\n    await g()", 2),
        ("python", 'f"{a["b"}"', 1),
        ("c", "#define MAX 5\nconst int SIZE = MAX;\nint f() { return NULL }", 3),
        ("c", "int f() { /* NOTE this */\n  if (a) return MAX }", 2),
        ("json", '{"a": 1,}', 1),
    ],
)
def test_a_mistake_next_to_such_code_is_still_found(language, code, line):
    (finding,) = check_code(f"```{language}\n{code}\n```")
    assert (finding.verdict, finding.line - 1) == ("error", line)


@pytest.mark.parametrize("language", ["json", "python", "c", "ruby", ""])
@pytest.mark.parametrize("body", ["", "\n", "  \n"])
def test_an_empty_block_is_unchecked(language, body):
    (finding,) = check_code(f"Here:\n```{language}\n{body}```\nDone.")
    assert (finding.verdict, finding.message) == ("unchecked", "it is empty")


def test_a_heading_that_looks_like_code_is_no_block():
    assert find_code("# System.out.println") == []
