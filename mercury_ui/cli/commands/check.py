"""`check`: the page's findings, for a file."""

import json
from argparse import Namespace
from dataclasses import asdict

from engine.checks.answer import check_file
from mercury_ui.cli.commands.terminal import finding_line


def run(arguments: Namespace) -> int:
    """Runs the command, and returns its exit code."""
    math = arguments.math or arguments.mode == "math"
    findings = check_file(arguments.file, arguments.language, math, arguments.prompt)
    for finding in findings:
        print(json.dumps(asdict(finding)) if arguments.json else finding_line(finding))
    return int(any(finding.verdict == "error" for finding in findings))
