"""The findings on a whole answer or file, for the page and the `check` command."""

from pathlib import Path

from engine.checks.base.blocks import find_code, whole_file
from engine.checks.base.findings import Finding
from engine.checks.base.languages import guess_language, language_named
from engine.checks.code.syntax import check_block
from engine.checks.maths.lexer import lex
from engine.core.files import read_text
from engine.core.runs import Run
from engine.uses import use_of

_MARKDOWN_ENDINGS = ("", ".md", ".markdown", ".mdx", ".txt", ".text", ".tex")


def check_code(
    text: str, language: str = "", cut_off: bool = False, end_given: bool = False
) -> list[Finding]:
    """One finding for each code block of a Markdown text; `check_block` explains the flags."""
    return [check_block(block, cut_off, end_given) for block in find_code(text, language)]


def check_answer(
    text: str, mode: str, prompt: str = "", cut_off: bool = False, end_given: bool = False
) -> list[Finding]:
    """The findings for a mode: code, maths, or in chat both.

    In chat, equals signs of which none could be checked are not taken for maths.
    """
    findings = [] if mode == "math" else check_code(text, "", cut_off, end_given)
    # Roots can be stated without an equals sign, but only those of an equation in the prompt.
    if mode != "code" and ("=" in prompt or any(found.kind == "equals" for found in lex(text))):
        from engine.checks.maths.equalities import check_maths  # SymPy is slow to import

        maths = check_maths(text, prompt, cut_off, end_given)
        if mode == "math" or any(found.verdict != "unchecked" for found in maths):
            findings += maths
    return sorted(findings, key=lambda finding: (finding.line, finding.column))


def check_run(run: Run, mode: str = "") -> list[Finding]:
    """The findings on a run's answer, in `mode` or else in the run's own."""
    if not use_of(run.model).writes_text:
        return []
    prompt, cut_off = run.messages[-1].content, run.finish_reason != "stop"
    is_open = _end_was_given(run) and not run.edits.noised  # a restored text had its true end
    return check_answer(
        run.text.join(run.edits.fences), mode or run.settings.mode, prompt, cut_off, is_open
    )


def _end_was_given(run: Run) -> bool:
    """Whether an edit fixed where the text ends, so that the model wrote no end token itself."""
    ids = run.output_ids
    return bool(run.pinned and ids and (len(ids) - 1 in run.pinned or run.pieces[ids[-1]]))


def check_file(
    path: Path, language: str = "", math: bool = False, prompt: str = ""
) -> list[Finding]:
    """The findings on an answer or a source file, or one that says why there are none."""
    text, ending, language = read_text(path), path.suffix.lower(), language_named(language)
    if math:
        findings = check_answer(text, "math", prompt)
    elif ending not in _MARKDOWN_ENDINGS or text.startswith("#!"):
        language = language or language_named(ending) or guess_language(text)
        findings = [check_block(whole_file(text, language))]
    elif language:
        findings = _check_as(text, language, is_markdown=ending.startswith(".m"))
    else:
        findings = check_answer(text, "chat", prompt)
    if findings:
        return findings
    if math:
        return [Finding("unchecked", 1, 1, "no equality was found", "math", "file")]
    return [Finding("unchecked", 1, 1, "no code was found; see --language", "code", "file")]


def _check_as(text: str, language: str, is_markdown: bool) -> list[Finding]:
    """Checks a file that may be either source code or an answer with fences."""
    as_source = check_block(whole_file(text, language))
    fenced = "```" in text or "~~~" in text
    if fenced and (is_markdown or text.lstrip().startswith(("```", "~~~"))):
        return check_code(text, language) or [as_source]
    if as_source.verdict == "ok" or not (fenced or is_markdown):
        return [as_source]
    return check_code(text, language) or [as_source]
