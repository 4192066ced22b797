"""Tells a request for short writing from a question, code, a sum or a document."""

import re

_READ_LETTERS = 2000
_LONGEST_REQUEST = 45  # words
_CREATIVE = re.compile(
    r"(?:please |(?:can|could|would) you )?"
    r"(?:(?:write|tell|compose|give|make|create|draft)(?: up)? (?:me |us )?)?(?:[\w'’-]+ ){0,4}?"
    r"(?:story|tale|fable|poem|haiku|limerick|verse|note|invitation|blurb|ad|advert|description)\b"
    r"|(?:thank|invite) |describe (?:an? |the \w+ (?:at|in|on) )"
)
_CODE = re.compile(
    r"```|\w\(.*\) ?[:{;]|\b(?:javascript|typescript|sql|html|css|bash|regex|fizzbuzz|algorithm)\b"
    r"|\bc\+\+|\b(?:in|using) (?:python|java|rust|go)\b|\b(?:python|java|rust) (?:code|class|list)"
    r"|\b(?:an?|this|python) (?:function|program|script) (?:to|that|which|for|in)\b"
)
_NUMBER = r"(?:\d[\d.,]*%?|two|three|four|five|six|seven|eight|nine|ten|twelve|twenty|hundred)"
_SUM = re.compile(
    rf"\b{_NUMBER} ?(?:[-+*/×÷^x]|times|plus|minus|divided by|multiplied by) ?{_NUMBER}"
    r"|\d% of|\d ?(?:squared|cubed)|[\dx)] ?= ?[-\dx(]|\b(?:square root|derivative|integral) of"
)
_ASKS_FOR_A_NUMBER = re.compile(r"\b(?:how (?:many|much|long|old|far)|calculate|solve|total)\b")
_ASKS = re.compile(
    r"(?:^|[.!:\n] ?)(?:please )?(?:what|why|how|which|who|whose|is|are|was|were|do|does|did|can|"
    r"could|should|would|will|explain|list|name|translate|summari[sz]e|define|compare|find|solve|"
    r"calculate|convert|give|tell|suggest|recommend|classify|identify|rewrite|edit|generate|write|"
    r"create|make|compose|draft|describe|plan|provide|extract|answer|sort|given|pretend|act|"
    r"imagine|help|show|discuss|analy[sz]e|evaluate|hello|hi|hey)\b|^the capital of|^capital of"
)
_BUSINESS = re.compile(r"\S@\w|[$€£] ?\d|\d{3}|\d:\d\d|\d ?[ap]m\b")


def better_mode(prompt: str) -> tuple[str, str] | None:
    """The mode that suits the prompt, and what the prompt looks like. None for short writing."""
    text = prompt[:_READ_LETTERS].strip().lower()
    is_short, is_question = len(text.split()) <= _LONGEST_REQUEST, "?" in text
    if is_short and _CREATIVE.match(text):
        return None
    if _CODE.search(text):
        return "code", "code"
    facts = len(_BUSINESS.findall(text))
    asks_for_a_number = _ASKS_FOR_A_NUMBER.search(text) and (is_question or not facts)
    opens_by_asking = _ASKS.match(text) and not text.startswith(("hi", "hello", "hey", "please"))
    if facts > 1 and not (asks_for_a_number or opens_by_asking):
        return ("math", "a sum") if len(text.split()) < 8 else ("extract", "a document")
    if _SUM.search(text) or (asks_for_a_number and re.search(rf"\b{_NUMBER}\b", text)):
        return "math", "a sum"
    if is_question or _ASKS.search(text):
        return "chat", "a question"
    return None if is_short and "\n" not in text else ("extract", "a document")
