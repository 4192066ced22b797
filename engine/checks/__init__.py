"""Syntax and maths checks. Nothing here runs, evals or sympifies the text that it checks."""
