"""Adds a line that states a field which its template leaves out.

The fields that templates leave out have everyday names, such as "phone" and "date of birth".
Without this, the model learns that such a name means null, and stops reading the document.
"""

import random
import re

from engine.uses.extract.training.templates import Fact
from engine.uses.extract.training.values import ValueMaker

# The kind of value that a name asks for, by how it ends. The first that fits is taken.
_KINDS = {
    r"phone|fax|mobile|(phone|contact|callback|fax|mobile) number": "phone",
    r"e-?mail( address)?": "email",
    r"website|link|url": "url",
    r"iban": "iban",
    r"address": "address",
    r"postcode|zip code": "postcode",
    r"city|town": "city",
    r"country": "country",
    r"date|deadline|date of \w+": "date",
    r"time": "time",
    r"(interest|tax|vat) rate|discount|percentage": "percent",
    r"period|duration": "duration",
    r"number|reference|id|code|registration|cost centre": "id",
    r"price|cost|fee|deposit|salary|tax|budget|total|amount|value|bonus|rent|rate|balance": "money",
    r"job title": "job",
    r"company|supplier|insurer|employer|vendor|(company|supplier) name": "company",
    r"manager|driver|doctor|owner|approver|(customer|manager|contact|sender) name": "person",
}
_WORDINGS = (
    *("{Name}: {value}", "{Name} {value}.", "The {name} is {value}.", "({name} {value})"),
    *("For the record, the {name} was {value}.", "I have {value} as the {name}."),
)
# People seldom name these before they give them.
_UNNAMED = {
    "phone": ("{value}", "Call {value}.", "Tel. {value}", "You can ring us on {value}."),
    "email": ("{value}", "Write to {value}.", "Questions go to {value}."),
    "website": ("{value}", "More at {value}"),
    "date of birth": ("DOB {value}", "Born {value}."),
}


def stated(document: str, fact: Fact, generator: random.Random) -> tuple[str, Fact]:
    """The document with a line that gives this absent field, if its name says what it holds."""
    name = fact.field.name
    kind = next((kind for end, kind in _KINDS.items() if re.search(rf"\b({end})$", name)), None)
    if kind is None:
        return document, fact
    value = ValueMaker(generator).make(kind, "")
    wording = generator.choice(_UNNAMED.get(name, ()) * 2 + _WORDINGS)
    line = wording.format(name=name, Name=name.capitalize(), value=value)
    breaks = [found.end() for found in re.finditer(r"(?<=[a-z]{3})[.!?](?=\s)", document)]
    at = generator.choice([*breaks, len(document), len(document)])
    gap = " " if line.endswith((".", ")")) and at < len(document) else "\n"
    after = document[at:] if gap == " " else "\n" + document[at:].lstrip(" ")
    return f"{document[:at]}{gap}{line}{after}".strip(), Fact(fact.field, value)
