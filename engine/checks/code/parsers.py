"""Each language's parser, as a function from code to its first syntax error."""

import ast
import json
import logging
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from importlib import import_module

from tree_sitter import Language, Node, Parser

from engine.checks.base.findings import LineIndex


@dataclass(frozen=True)
class Fault:
    """A syntax error, with its place in the code."""

    line: int  # in the code, from 1
    column: int
    message: str
    wants_more: bool = True  # whether more text might mend it


UNKNOWN_STATEMENT = "it holds a statement that the parser does not know"
_PYTHON_UNFINISHED = re.compile("never closed|unterminated triple|unexpected EOF")


def _python(code: str) -> Fault | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            # It is compiled and never run. A notebook allows `await` outside a function.
            compile(code, "<answer>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    except SyntaxError as error:
        line = error.lineno or 1
        at_end = max(line, error.end_lineno or 0) >= len(code.rstrip().split("\n"))
        wants_more = at_end or bool(_PYTHON_UNFINISHED.search(error.msg))
        return Fault(line, max(error.offset or 1, 1), error.msg, wants_more)
    except ValueError as error:  # a null character or a lone surrogate
        return Fault(1, 1, str(error), wants_more=False)
    return None


def _json(code: str) -> Fault | None:
    def refuse(constant: str) -> None:
        outside_strings = re.finditer(r'"(?:\\.|[^"\\])*"|(NaN|-?Infinity)', code)
        offset = next(match.start() for match in outside_strings if match[1])
        raise json.JSONDecodeError(f"{constant} is not JSON", code, offset)

    try:
        json.loads(code, parse_constant=refuse, parse_int=str)
    except json.JSONDecodeError as error:
        return Fault(error.lineno, error.colno, error.msg)
    return None


_SQL_DIALECTS = ("postgres", "mysql", "sqlite", "tsql", "oracle", "bigquery", "snowflake")


def _sql(code: str) -> Fault | None:
    """Finds a syntax error. SQL that parses in any common dialect has none."""
    import sqlglot  # takes a while, and few answers need it

    logging.getLogger("sqlglot").disabled = True
    faults = []
    for dialect in _SQL_DIALECTS:
        try:
            statements = [statement for statement in sqlglot.parse(code, dialect) if statement]
        except sqlglot.ParseError as error:
            found = error.errors[0] if error.errors else {}
            column = (found.get("col") or 1) - len(found.get("highlight") or " ") + 1
            text = f"syntax error at {str(found.get('highlight'))[:40]!r}"
            faults.append(Fault(found.get("line") or 1, max(column, 1), text))
        except sqlglot.TokenError:
            faults.append(Fault(len(code.rstrip().split("\n")), 1, "a quote is never closed"))
        except Exception:  # it stumbles over some broken statements
            faults.append(Fault(1, 1, UNKNOWN_STATEMENT))
        else:
            # It passes over a statement that it does not know, and takes a word for a column.
            kinds = sqlglot.exp.Command, sqlglot.exp.Condition, sqlglot.exp.Alias
            if not any(
                isinstance(statement, kinds) and not isinstance(statement, sqlglot.exp.Query)
                for statement in statements
            ):
                return None
            faults.append(Fault(1, 1, UNKNOWN_STATEMENT))
    unknown = [fault for fault in faults if fault.message == UNKNOWN_STATEMENT]
    return unknown[0] if unknown else max(faults, key=lambda fault: (fault.line, fault.column))


@cache
def _grammar(module: str, function: str) -> Language:
    return Language(getattr(import_module(f"tree_sitter_{module}"), function)())


def _tree_sitter(module: str, function: str, code: str) -> Fault | None:
    source = f"{code}\n".encode(errors="replace")
    # These grammars refuse a bare & in JSX. A | is valid there, and wherever else an & is.
    has_jsx = module in ("javascript", "typescript")
    parsed = re.sub(rb"(?<!\|)&(?!\|)", b"|", source) if has_jsx else source
    node = Parser(_grammar(module, function)).parse(parsed).root_node
    if not node.has_error:
        return None
    while inner := next((child for child in node.children if child.has_error), None):
        node = inner
    offset = len(source[: node.start_byte].decode(errors="ignore"))
    return Fault(*LineIndex(code).locate(min(offset, len(code))), _describe(node, source))


def _describe(node: Node, source: bytes) -> str:
    if node.is_missing:
        return f"missing {node.type!r}"
    written = source[node.start_byte : node.end_byte].decode(errors="ignore")
    excerpt = written.strip().split("\n")[0][:40]
    return f"syntax error at {excerpt!r}"


PARSERS: dict[str, Callable[[str], Fault | None]] = {
    "python": _python,
    "json": _json,
    "sql": _sql,
    "typescript": partial(_tree_sitter, "typescript", "language_typescript"),
    "tsx": partial(_tree_sitter, "typescript", "language_tsx"),
    **{
        name: partial(_tree_sitter, name, "language")
        for name in ("javascript", "c", "cpp", "java", "go", "rust", "bash")
    },
}
