"""Claims questions, instructions, code and sums."""

import re

from engine.uses.offers import READ_LETTERS, Evidence, Offer

_CODE = re.compile(
    r"```|\w\(.*\) ?[:{;]|\b(?:javascript|typescript|sql|html|css|bash|regex|fizzbuzz|algorithm)\b"
    r"|\bc\+\+|\b(?:in|using) (?:python|java|rust|go)\b|\b(?:python|java|rust) (?:code|class|list)"
    r"|\b(?:an?|this|python) (?:function|program|script) (?:to|that|which|for|in)\b"
)
_NUMBER = r"(?:\d[\d.,]*%?|two|three|four|five|six|seven|eight|nine|ten|twelve|twenty|hundred)"
# "1914-1918", "4x4" and "24/7" are sums only where no other words make them part of a phrase.
_MAYBE_A_SUM = re.compile(rf"\b{_NUMBER}[-/x]{_NUMBER}")
_SUM = re.compile(
    rf"\b{_NUMBER}(?: ?[+*×÷^] ?| (?:[-/x]|times|plus|minus|divided by|multiplied by) ){_NUMBER}"
    r"|\d% of|\d ?(?:squared|cubed)|[\dx)] ?= ?[-\dx(]|\b(?:square root|derivative|integral) of"
)
_ASKS_FOR_A_NUMBER = re.compile(r"\b(?:how (?:many|much|long|old|far)|calculate|solve|total)\b")
_VERB_FIRST = r"(?:is|are|was|were|do|does|did|can|could|should|would|will|has|have)"
_ASKS = re.compile(
    rf"(?:please )?(?:what|why|how|which|who|whose|{_VERB_FIRST}|(?:where|when)(?:['’]s| "
    rf"{_VERB_FIRST})|explain|list|name|translate|summari[sz]e|define|compare|find|solve|"
    r"calculate|convert|give|tell|suggest|recommend|classify|identify|rewrite|edit|generate|write|"
    r"create|make|compose|draft|describe|plan|provide|extract|answer|sort|given|pretend|act|"
    r"imagine|help|show|discuss|analy[sz]e|evaluate|redact|anonymi[sz]e|remove|replace|shorten|"
    r"simplify|paraphrase|rephrase|count|spell|fix|correct|check|debug|(?:the )?capital of)\b"
    r"|(?:[\w'’-]+ ){1,3}(?:th(?:e|is|ese)|my|it)\b[^:.\n]{0,40}:\s+\S"  # "Tidy this list: …"
)
_GREETS = re.compile(r"(?:hello|hi|hey|please)\b")
_SENTENCE_BREAK = re.compile(r"[.!:\n] ?")


def claim(prompt: str) -> Offer | None:
    """A prompt that opens by asking is a stronger claim than one that asks further on."""
    text = prompt[:READ_LETTERS].strip().lower()
    if _CODE.search(text):
        return Offer("code", "code", Evidence.OPENING, prompt)
    is_question = "?" in text
    opens_by_asking = _ASKS.match(text) and not _GREETS.match(text)
    wants_a_number = _ASKS_FOR_A_NUMBER.search(text) and re.search(rf"\b{_NUMBER}\b", text)
    is_plain = opens_by_asking or (wants_a_number and is_question)
    evidence = Evidence.OPENING if is_plain else Evidence.PHRASING
    is_bare = not re.search(r"[a-z]{3}", re.sub(r"what is|what['’]s", "", text))
    if wants_a_number or _SUM.search(text) or (is_bare and _MAYBE_A_SUM.search(text)):
        return Offer("math", "a sum", evidence, prompt)
    asks_further_on = any(map(_ASKS.match, _SENTENCE_BREAK.split(text)))
    if is_question or opens_by_asking or asks_further_on or _GREETS.match(text):
        return Offer("chat", "a question" if is_question else "a request", evidence, prompt)
    return None
