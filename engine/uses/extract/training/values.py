"""Made-up names, dates, sums and codes, in the many ways that people write them."""

import random
import re
from collections.abc import Callable
from datetime import date, timedelta
from functools import cache

from faker import Faker

from engine.checks.numerals import SMALL_NUMBERS

_ENGLISH = ("en_US", "en_US", "en_GB", "en_GB", "en_IN", "en_AU", "en_CA", "en_IE", "en_NZ")
_OTHERS = ("de_DE", "fr_FR", "es_MX", "it_IT", "pt_BR", "nl_NL", "pl_PL", "sv_SE", "tr_TR", "yo_NG")
_DATES = (
    *("{d} %B", "%B {d}", "{d} %B %Y", "%B {d}, %Y", "%b {d}", "{d} %b", "{d} %b %Y", "%Y-%m-%d"),
    *("%d/%m/%Y", "{m}/{d}/%y", "{m}/{d}", "%d.%m.%Y", "%B {th}", "{th} %B", "{th} of %B"),
    *("%A {d} %B", "%A, %B {d}", "%a {d} %b", "%A, %b {th}", "%b {d}, %Y", "%d-%b-%Y", "{d} %B"),
)
_TILL_DATES = ("%d/%m/%Y", "%d/%m/%y", "%d-%m-%Y", "%d-%m-%y", "%m/%d/%y", "%d.%m.%y", "%d %b %Y")
_CODES = (
    *("#####", "######", "####", "??-#####", "???-####", "?-####", "??######", "####-####"),
    *("???-20##-###", "?#?#??", "??-####-?", "##/####", "?#####", "??##-###", "#########"),
)
_PHONES = (
    *("555-01##", "(###) ###-####", "###-###-####", "07### ######", "020 #### ####"),
    *("+44 ## #### ####", "+1 ### ### ####", "###.###.####", "01## ### ####", "+## ### #######"),
)
_CURRENCIES = (
    *("${}", "${}", "${}", "£{}", "£{}", "€{}", "USD {}", "EUR {}", "{} EUR", "{} dollars"),
    *("{} euros", "CHF {}", "₹{}", "A${}", "{} GBP"),
)
_TRADES = (
    *("Logistics", "Labs", "Systems", "Foods", "Studio", "Partners", "Supplies", "Health", "Media"),
    *("Engineering", "& Sons", "Ltd", "Inc.", "GmbH", "Group", "Analytics", "Print", "& Co", ""),
)
_SYLLABLES = (
    *("nor", "vel", "tra", "bright", "cor", "lum", "ax", "zen", "oak", "tide", "well", "field"),
    *("ion", "ex", "via", "stone", "ora", "mer", "tek", "wind", "al", "quin", "ly", "gate"),
)
_WORD_OF = {number: word for word, number in SMALL_NUMBERS.items()}


@cache
def _faker(locale: str) -> Faker:
    return Faker(locale)


class ValueMaker:
    """Makes the values of one document, which keeps to one currency and mostly to one date form."""

    def __init__(self, generator: random.Random) -> None:
        self._random = generator
        self._currency, self._date_form = generator.choice(_CURRENCIES), generator.choice(_DATES)
        self._has_cents, self._has_24_hours = generator.random() < 0.5, generator.random() < 0.4
        self._last_person = ""

    def make(self, kind: str, detail: str = "") -> str:
        """A value of this kind. `detail` is a range such as 5-30, or a code's pattern."""
        choice = self._random.choice
        makers: dict[str, Callable[[], str]] = {
            "person": self._person,
            "first": lambda: self._fake(_OTHERS).first_name(),
            "last": lambda: self._fake(_OTHERS).last_name(),
            "company": self._company,
            "email": self._email,
            "phone": lambda: self._code(choice(_PHONES)),
            "url": lambda: choice(("https://", "www.", "")) + self._domain() + self._path(),
            "username": lambda: self._fake().user_name(),
            "street": self._street,
            "address": lambda: choice(("{}, {} {}", "{}, {}, {}", "{}, {}")).format(
                *map(self.make, ("street", "city", "postcode"))
            ),
            "city": self._city,
            "country": lambda: re.split(r" \(|,", self._fake().country())[0],
            "postcode": lambda: self._fake().postcode(),
            "iban": lambda: self._fake().iban(),
            "job": lambda: re.split(r" \(|[,/]", self._fake().job())[0],
            "id": lambda: self._code(choice(_CODES)),
            "code": lambda: self._code(detail),
            "syllables": lambda: "".join(self._random.sample(_SYLLABLES, 2)).capitalize(),
            "date": self._date,
            "digitdate": lambda: self._date(choice(_TILL_DATES)),
            "weekday": lambda: self._fake().day_of_week(),
            "month": lambda: self._fake().month_name(),
            "time": self._time,
            "duration": lambda: f"{self._count('2-14')} {choice(('days', 'weeks', 'months'))}",
            "percent": lambda: f"{choice((5, 10, 15, 20, 7.5, self._random.randint(2, 60)))}%",
            "money": lambda: self._currency.format(self._sum(detail, self._has_cents)),
            "amount": lambda: self._sum(detail, has_cents=True),
            "int": lambda: str(round(self._within(detail))),
            "count": lambda: self._count(detail),
        }
        return makers[kind]()

    def _fake(self, others: tuple[str, ...] = ()) -> Faker:
        faker = _faker(self._random.choice(2 * _ENGLISH + others))
        faker.seed_instance(self._random.getrandbits(32))
        return faker

    def _person(self) -> str:
        self._last_person = f"{self.make('first')} {self.make('last')}"
        return self._last_person

    def _brand(self) -> str:
        if self._random.random() < 0.4:
            return str(self._fake().last_name())
        return self.make("syllables")

    def _company(self) -> str:
        if self._random.random() < 0.15:
            return str(self._fake().company())
        return f"{self._brand()} {self._random.choice(_TRADES)}".strip()

    def _domain(self) -> str:
        ending = self._random.choice((".com", ".com", ".co.uk", ".io", ".org", ".net", ".example"))
        return re.sub("[^a-z]", "", self._brand().lower()) + ending

    def _path(self) -> str:
        """Some are far longer than a field's first masks, and teach it to ask for more."""
        fake, code = self._fake(), self._code(self._random.choice(("####", "?#?#??", "##-###")))
        folders = f"/{fake.uri_path()}"
        deep = f"{folders}/{code}/{fake.slug()}"
        query = f"?{fake.word()}={fake.word()}&{fake.word()}={self._code('##')}"
        return self._random.choice(("", "", folders, folders, deep, folders + query, deep + query))

    def _email(self) -> str:
        first, *_, last = re.sub(
            "[^a-z ]", "", (self._last_person or self._person()).lower()
        ).split(" ")
        office = self._random.choice(("info", "accounts", "hello", "jobs", "support", "sales"))
        names = (f"{first}.{last}", f"{first[:1]}{last}", first, f"{first[:1]}.{last}", office)
        return f"{self._random.choice(names) or office}@{self._domain()}"

    def _street(self) -> str:
        ending = self._random.choice(("Road", "Street", "Avenue", "Lane", "St", "Drive", "Way"))
        return (
            f"{self._random.randint(1, self._random.choice((90, 2000)))} {self._brand()} {ending}"
        )

    def _city(self) -> str:
        real = self._fake().location_on_land()[2]
        return str(real if real.isascii() and self._random.random() < 0.6 else self._fake().city())

    def _code(self, pattern: str) -> str:
        signs = {"#": "0123456789", "?": "ABCDEFGHJKLMNPQRSTUVWXYZ"}
        return "".join(self._random.choice(signs.get(sign, sign)) for sign in pattern)

    def _date(self, form: str = "") -> str:
        day = date(2015, 1, 1) + timedelta(self._random.randrange(13 * 365))
        usual = self._date_form if self._random.random() < 0.8 else self._random.choice(_DATES)
        form = form or usual
        ending = "th" if 4 <= day.day <= 20 else {1: "st", 2: "nd", 3: "rd"}.get(day.day % 10, "th")
        return day.strftime(form.format(d=day.day, m=day.month, th=f"{day.day}{ending}"))

    def _time(self) -> str:
        hour, minute = self._random.randint(6, 21), self._random.choice((0, 0, 30, 15, 45, 10, 52))
        if self._has_24_hours:
            return f"{hour:02}:{minute:02}"
        half = self._random.choice(("{}m", " {}m", " {}M")).format("ap"[hour >= 12])
        minutes = f":{minute:02}" if minute or self._random.random() < 0.3 else ""
        return f"{(hour - 1) % 12 + 1}{minutes}{half.upper() if 'M' in half else half}"

    def _within(self, limits: str) -> float:
        low, high = map(float, (limits or "2-500").split("-"))
        return self._random.uniform(low, high)

    def _sum(self, limits: str, has_cents: bool) -> str:
        amount = self._within(limits)
        if has_cents or amount < 3:
            return f"{amount:,.2f}"
        return f"{round(amount, min(0, 3 - len(str(int(amount))))):,.0f}"

    def _count(self, limits: str) -> str:
        count = round(self._within(limits))
        return _WORD_OF.get(count, str(count)) if self._random.random() < 0.4 else str(count)
