"""Valid code that a parser refuses: newer syntax, macros, dialects and fragments.

Each kind is rewritten into something that the parser knows. If that parses, the fault was the
parser's and not the code's. No rewrite adds or removes a line.
"""

import re
from collections.abc import Callable

from engine.checks.base.findings import LineIndex
from engine.checks.code.parsers import PARSERS, UNKNOWN_STATEMENT, Fault

Rewrite = tuple[str, str | Callable[[re.Match[str]], str]]  # a pattern and its replacement


def _blank(match: re.Match[str]) -> str:
    return re.sub(r"[^\n]", " ", match[0])


def _unquote_fields(line: re.Match[str]) -> str:
    """Since Python 3.12, an f-string's field may hold any quotes and backslashes."""
    return re.sub(
        r"\{[^{}\n]*\}", lambda field: re.sub(r"\"[^\"]*\"|'[^']*'", "_", field[0]), line[0]
    )


_TYPE_PARAMETERS = r"\[(?:[^\[\]\n]|\[[^\[\]\n]*\])+\]"
_PYTHON: list[Rewrite] = [
    (rf"\b((?:def|class|type) \w+){_TYPE_PARAMETERS}", r"\1"),
    (r"^([ \t]*)type (?=\w+ = )", r"\1"),
    (r"\b(?:r?f|fr|r?t)[\"'].{0,500}", _unquote_fields),
    (r"(?<![\w'\"])t(?=[\"'])", "f"),
    (r"\bexcept ([\w.]+(?:, [A-Z][\w.]*)+):", r"except (\1):"),
    (r"^([ \t]*)(?:%%?|!)[a-z].*", r"\1pass"),  # a notebook's magics
]
_JSX: list[Rewrite] = [(r"(?<=>)(\s*\n)(?=<[A-Za-z])", r",\1")]  # elements side by side
_TYPESCRIPT: list[Rewrite] = [
    *_JSX,
    (r"\bexport type \*", "export *"),
    (r"(?<=[<,]) ?(?:in out|in|out) (?=[A-Z])", ""),
    (r"\babstract override\b", "abstract"),
    (r"\bimport\((?:\"[^\"\n]*\"|'[^'\n]*')\)", "M"),
]
_C: list[Rewrite] = [
    (r"^[ \t]*#[ \t]*define\b(?:.*\\\n)*.*", _blank),
    # Only the first branch of each conditional is kept.
    (r"^[ \t]*#[ \t]*(?:else|elif)\b(?:(?!\n[ \t]*#[ \t]*(?:if|endif))[\s\S]){0,5000}", _blank),
    (r"^[ \t]*#[ \t]*(?:if|ifdef|ifndef|endif)\b(?:.*\\\n)*.*", _blank),
    (r"\b(?:_Thread_local|_Complex)\b", ""),
    (r"\b(float|double) complex\b", r"\1"),
    (r"\b_Atomic ?\(([\w ]+)\)", r"\1"),
    (r"\b(case [^:\n]{1,40}?) \.\.\. [^:\n]{1,40}:", r"\1:"),
    (r"\b(int|unsigned|char|long) ?(: ?\d+;)", r"\1 _ \2"),
    # A macro may take a type as an argument, or open a loop.
    (r"(?<=[(,]) ?(?:(?:const|struct|unsigned) )*+\w++ ?\*++ ?(?=[,)])", "_"),
    (r"(?<=[(,]) ?(?:struct|union|enum) (?=\w++[,)])", ""),
    (r"^([ \t]+)\w*(?i:for_?each)\w*(?= ?\()", r"\1while"),
]
_CPP: list[Rewrite] = [
    *_C,
    (r"^(?:export )?(?:module|import) [\w.:<>]+;|^export ", ""),
    (r"\bQ_OBJECT\b|\bemit (?=\w)| slots(?=:)|\bsignals:", ""),  # Qt
    (r" = (?:delete|default);", ";"),
    (r" ?= ?\{\}(?= ?[,)])", ""),
    (r"\(this (?=\w)", "("),
    (r"\bif !?consteval\b", "if (1)"),
    (r"->\*", ".*"),
    (r"(\bnew [\w:<>]+) ?\*+ ?(?=\[)", r"\1"),
    (r"<<<[^<>\n]*>>>", ""),
    (r"\btypeid\b(?=\()(\([\w :*]+\))", "_"),
    (r"^(?:extern )?template (?:class|struct) [^;{\n]*;", ""),
]
_REWRITES: dict[str, list[Rewrite]] = {
    "python": _PYTHON,
    "json": [(r"\A\ufeff", "")],
    "javascript": _JSX,
    "typescript": _TYPESCRIPT,
    "tsx": _TYPESCRIPT,
    "c": _C,
    "cpp": _CPP,
    "java": [
        (r"^import module ", "import "),
        (r"\b(instanceof|case) (?:\w++\.)++(?=\w+\()", r"\1 "),
    ],
    "go": [(r"\bnew\(", "f(")],
    "rust": [
        (r"\bsafe (?=fn |static )|\bunsafe (?=extern \"\w+\" \{)", ""),
        (r"^[ \t]*# ", ""),  # a hidden line of a documentation test
    ],
    "bash": [
        (r"<[A-Za-z][\w./ -]{0,60}(?<! )>", "_"),  # a placeholder, as in "git clone <url>"
        (r"<>", "<"),
        (r"\b\d+#(?=\$)", ""),
        (r"[!@+?*]\([^()\n]*\)", "_"),
        (r";;?&", ";;"),
        (r"\\[<>]", "="),
        (r"\\[()]", ""),
        (r"\b(for \w+) do\b", r"\1; do"),
        (r"(\$\{\w+(?:\[.\])?):[^-=?+}\n][^}\n]{0,60}\}", r"\1}"),
        (r"(<<-?['\"]?\w+['\"]?)[ ;|&)].*", r"\1"),
    ],
}
_NOT_C_SYNTAX = re.compile(
    r"""/\*[\s\S]*?(?:\*/|\Z)|//.*|"(?:\\.|[^"\\\n])*+"?|^[ \t]*#(?:.*\\\n)*.*""", re.MULTILINE
)
_MACRO = r"\b(?!NULL\b|FILE\b|EOF\b)(?:[A-Z][A-Z\d_]{2,}+|__\w++)\b"
# A macro where no constant could stand. It may expand to anything, and the parser expands none.
_MACRO_AS_SYNTAX = re.compile(
    rf"({_MACRO})(?: ++\w|(?<=__) ?\()|\) ++({_MACRO})(?! ?[-+*/=(\[])"
    rf"|[(,] ?\w++[ *]++\w++ ({_MACRO})[,)]|^({_MACRO})\(|^[ \t]*+({_MACRO})(?:\(.*\))?[ \t]*$",
    re.MULTILINE,
)
# These grammars refuse much valid code. So only what one of these would mend is an error.
_ENDINGS = {
    "cpp": (";", ")", "}", "]", '"', " 0"),
    "bash": ("\nfi", "\ndone", "\nesac", "\n}", "; then", "; do", ")", '"', "'", " ]", " true"),
}
_STRAY = ("fi", "done", "esac", "}", ")")
_PROCEDURAL_SQL = re.compile(
    r"\b(begin|declare|delimiter|procedure|function|trigger)\b"
    r"|^\s*(\\|go\s*$|[.]\w)|\.\.\.|<\w[\w ]*>",
    re.IGNORECASE | re.MULTILINE,
)
_SUPERSETS = {"javascript": "tsx", "typescript": "tsx", "tsx": "typescript", "c": "cpp"}
_IN_CLASS = "class A { {}\n}"
_FRAGMENTS = {
    "javascript": (_IN_CLASS, "({}\n)"),
    "typescript": (_IN_CLASS,),
    "tsx": (_IN_CLASS,),
    "java": (_IN_CLASS,),
    "cpp": (_IN_CLASS + ";",),
    "rust": ("fn f() { {}\n}",),
}


def excuse_for(code: str, language: str, fault: Fault) -> str | Fault:
    """Why the fault may be no mistake, or else the first fault that nothing explains."""
    parse = PARSERS[language]
    rewritten, remaining = code, fault
    for pattern, replacement in _REWRITES.get(language, ()):
        trial = re.sub(pattern, replacement, rewritten, flags=re.MULTILINE)
        if trial == rewritten:
            continue
        found = parse(trial)
        if found is None:
            return f"line {fault.line} has syntax that the parser does not know"
        if found.line >= remaining.line:
            rewritten, remaining = trial, found
    if language in ("c", "cpp") and (macro := _MACRO_AS_SYNTAX.search(_NOT_C_SYNTAX.sub("", code))):
        return f"the parser does not expand macros such as {macro[macro.lastindex or 0]}"
    if (superset := _SUPERSETS.get(language)) and not PARSERS[superset](code):
        return f"it parses only as {superset}"
    if any(not parse(frame.replace("{}", code)) for frame in _FRAGMENTS.get(language, ())):
        return "it parses only as part of something larger"
    if language == "json" and all(not parse(line) for line in code.split("\n") if line.strip()):
        return "it parses only as JSON Lines"
    if language == "sql" and (fault.message == UNKNOWN_STATEMENT or _PROCEDURAL_SQL.search(code)):
        return UNKNOWN_STATEMENT
    if language in _ENDINGS and not _is_plain_slip(rewritten, language, remaining):
        return f"the parser stops at line {remaining.line}, but its grammar is known to fall short"
    return remaining if remaining.line > fault.line else fault


def _is_plain_slip(code: str, language: str, fault: Fault) -> bool:
    """Whether one ending that is missing, or one too many, accounts for the fault."""
    if language == "cpp":
        bare = re.sub(r"'(?:\\.|[^'\\])'", "", _NOT_C_SYNTAX.sub("", code))
        if 'R"' not in code and any(bare.count(a) != bare.count(b) for a, b in ("()", "[]", "{}")):
            return True
    starts = [*LineIndex(code).starts, len(code) + 1]
    line = min(fault.line, len(starts) - 1)
    near = range(max(line - 1, 1), min(line + 2, len(starts) - 1) + 1)
    places = {starts[line - 1] + fault.column - 1, len(code), *(starts[n] - 1 for n in near)}
    places |= {
        starts[line - 1] + at.start()
        for at in re.finditer("[;)]", code[starts[line - 1] : starts[line]][:200])
    }
    trials = [code[:at] + ending + code[at:] for at in places for ending in _ENDINGS[language]]
    trials += [
        code[:at] + code[at + len(word) :]
        for at in places
        for word in _STRAY
        if code.startswith(word, at)
    ]
    return any(PARSERS[language](trial) is None for trial in trials)
