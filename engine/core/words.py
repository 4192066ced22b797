"""What a whole word is, which pins and marking both go by, and how a count is worded."""

import re

# Chinese and Japanese have no spaces, so each of their characters stands alone. Accents and Indic
# vowel signs are part of a word, and U+FFFD stands for the first bytes of an unfinished character.
LETTER = r"(?:[^\W\u2e80-\u9fff]|[\u0300-\u036f\u0900-\u0963\u0966-\u0dff\ufffd])"
JOINER = r"['’-]"
# "didn't", "well-known", "3.14" and "1,200" are one word each.
WORD = re.compile(rf"{LETTER}+(?:(?:{JOINER}|(?<=\d)[.,](?=\d)){LETTER}+)*")
PUNCTUATION = ".,;:!?"


def counted(count: int, noun: str) -> str:
    """Such as "1 pass", "2 passes" or "1,200 tokens"."""
    ending = "" if count == 1 else "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}{ending}"
