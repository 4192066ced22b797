"""Says when a prompt is in a script that its model cannot write."""

import unicodedata
from collections import Counter

from engine.core.runs import Run

_ENGLISH_ONLY = ("smollm", "modernbert", "roberta-base", "distilbert-base", "gpt2")
_LANGUAGES = {"CJK": "Chinese", "HIRAGANA": "Japanese", "KATAKANA": "Japanese", "HANGUL": "Korean"}
_FEWEST_LETTERS = 3  # fewer may be symbols, such as Greek ones in a formula
_LEAST_SHARE = 0.3


def language_warning(run: Run) -> str | None:
    """A sentence for the user, if the model was trained on English and the prompt is not Latin."""
    if not any(name in run.model.base_model.lower() for name in _ENGLISH_ONLY):
        return None
    text = f"{run.messages[-1].content} {run.decode([*run.prefix_ids, *run.pinned.values()])}"
    letters = filter(str.isalpha, unicodedata.normalize("NFKC", text))
    scripts = Counter(unicodedata.name(letter, "LATIN").split()[0] for letter in letters)
    foreign = scripts - Counter(LATIN=scripts["LATIN"])
    if foreign.total() < max(_FEWEST_LETTERS, _LEAST_SHARE * scripts.total()):
        return None
    script = next(
        (kana for kana in ("HIRAGANA", "KATAKANA") if kana in foreign), foreign.most_common()[0][0]
    )
    language = _LANGUAGES.get(script, f"the {script.capitalize()} script")
    return (
        f"{run.model.name} was trained on English, and cannot write {language}. qwen3-bd3lm comes "
        "from a multilingual model, though it has run only on fixtures here."
    )
