"""Names a code block's language, from its tag or else from its look."""

import re

# Each checked language's other tags and file endings. The first is its usual ending.
_ALIASES = {
    "python": ("py", "python3", "py3", "pyi", "pyw", "pycon"),
    "json": ("json",),
    "javascript": ("js", "mjs", "cjs", "jsx", "node", "nodejs"),
    "typescript": ("ts", "mts", "cts"),
    "tsx": ("tsx",),
    "c": ("c",),
    "cpp": ("cpp", "c++", "cc", "cxx", "hpp", "hh", "hxx", "h"),
    "java": ("java",),
    "go": ("go", "golang"),
    "rust": ("rs",),
    "bash": ("sh", "shell"),
    "sql": ("sql", "mysql", "postgres", "postgresql", "pgsql", "sqlite", "tsql", "mssql"),
}
_NAMES = {alias: name for name, aliases in _ALIASES.items() for alias in aliases}

# In lower case these words may be English, so it takes a star or a semicolon too.
SQL_OPENING = (
    r"SELECT\b(?! [A-Z]+ [A-Z]+$)|INSERT INTO |UPDATE [\w.]+( \w+)?( SET |$)|DELETE FROM "
    r"|(CREATE|ALTER|DROP) (OR REPLACE |UNIQUE )?(TABLE|VIEW|INDEX|DATABASE) "
    r"|WITH (RECURSIVE )?\w+ AS \("
    r"|select \* from |(select .* from|insert into|update \w+ set|delete from|create table) .*;$"
)
# Lines that identify a language, tried in order. The first entry is for languages that resemble
# the others but have no parser here, such as C#, Kotlin, Ruby, Swift and Scala.
_SIGNATURES = {
    "": r"using System|<\?php|.*Console\.Write|fun \w+\(|end$|import (Foundation|UIKit|SwiftUI)"
    r"|func \w+\(.*(\w: \w|->)|def \w+\(.*\).*(=|\{)$|import scala"
    r"|.*\{ get;|.*\bstatic (async )?\w+ Main\(|using Unity|import ['\"](package|dart):"
    r"|#import [<\"]|pragma solidity|package [\w]+\.[\w.]+$",
    "bash": r"#!.*\b(ba)?sh\b|(fi|done|esac)$|(sudo|apt-get|pip3?|npm) (install|update|apt)\b",
    "sql": SQL_OPENING,
    "cpp": r"#include <\w+>|using namespace |.*\bstd::(cout|vector|string)\b.*[;{]$|template ?<",
    "c": r"#include [<\"]|int main\(",
    "go": r"package \w+$|func (\(.*\) )?\w+\(",
    "rust": r"(pub )?fn \w+[(<]|use \w+::|let mut ",
    "java": r"(public|private) (static |final |abstract )*(class|void|int) \w|import java"
    r"|.*System\.out\.",
    "python": r"(async )?def \w+ ?\(|class \w+(\(.*\))?:$|from [\w.]+ import \S|>>> |#!.*python"
    r"|import [\w.]+( as \w+)?(, [\w.]+)*$|print\(.*[^;]$|for \w+(, ?\w+)* in \S+(\(.*\))?:$",
    "typescript": r"(export )?(interface \w+ \{|type \w+ = )|(const|let) \w+: \w+.* = "
    r"|(export )?(async )?function \w+.*: (string|number|boolean|void)\b",
    "javascript": r"(export )?(async )?function\*? \w+ ?\(|(const|var) [\w{\[][\w, }\]]* = "
    r"|let \w+ = .*;$|console\.log\(|import .* from ['\"]",
}
_PATTERNS = {
    name: re.compile(rf"^[ \t]*(?:{signature})", re.MULTILINE)
    for name, signature in _SIGNATURES.items()
}


def language_named(tag: str) -> str:
    """The language that a fence's tag names: `py`, `Python` and `{.python}` are all Python."""
    word = re.match(r"[{.\s]*(?:language-)?([\w+#-]*)", tag.lower())
    name = word[1] if word else ""
    return _NAMES.get(name, name)


def file_ending(language: str) -> str:
    """The usual file name extension of a language, without its dot."""
    return _ALIASES.get(language, ("txt",))[0]


def guess_language(code: str) -> str:
    """The language that a line of the code identifies, or an empty string."""
    if re.match(r'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:', code):
        return "json"
    lines = "\n".join(line[:300].rstrip() for line in code.split("\n"))
    return next((name for name, pattern in _PATTERNS.items() if pattern.search(lines)), "")
