"""A text as the proofreader sees it: its units, its language, its words and its edits."""
