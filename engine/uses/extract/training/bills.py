"""The sums of a receipt or an invoice. They add up, so that equal amounts mean what they should."""

import math
import random

_SEPARATORS = (",.", ",.", ",.", "_.", "_.", "_.", ".,", "_,", " ,", "'.")  # of thousands, of cents


class Bill:
    """Amounts by name, all written in one country's way."""

    def __init__(self, generator: random.Random, rows: int) -> None:
        choice, scale = generator.choice, generator.choice((8, 15, 15, 40, 150, 900))
        self._separators = choice(_SEPARATORS)
        self._rows = []
        for _ in range(rows):
            quantity = choice((1, 1, 1, 1, 2, 2, 3, 4, 5, 6, 10, 12, 25))
            price = round(generator.uniform(0.5, scale), choice((0, 1, 2)))
            self._rows.append({"quantity": quantity, "price": price, "amount": quantity * price})
        subtotal, rate = sum(row["amount"] for row in self._rows), choice((5, 6, 6, 7, 10, 19, 20))
        self._sums = {"subtotal": subtotal, "rate": rate}
        self._sums["items"] = sum(row["quantity"] for row in self._rows)
        self._fees = {
            "discount": -round(subtotal * choice((0.05, 0.1, 0.15)), 2),
            "tax": round(subtotal * rate / 100, 2),
            "fee": round(generator.uniform(1, scale), 1),
        }
        self._note = choice((1, 5, 10, 50, 100))
        self._total = subtotal

    def written(self, name: str, row: int) -> str:
        """One amount. A discount, tax, fee or rounding joins the total once it has been written."""
        if name == "rounding":
            self._fees[name] = round(self._total * 20) / 20 - self._total
        if name in self._fees:
            self._sums[name] = self._fees.pop(name)
            self._total += self._sums[name]
        cash = math.ceil(self._total / self._note) * self._note
        amounts = self._sums | self._rows[row % len(self._rows)]
        amounts |= {"total": self._total, "cash": cash, "change": cash - self._total}
        if name in ("quantity", "rate", "items"):
            return str(amounts[name])
        signs = str.maketrans(",.", self._separators)
        return f"{amounts[name]:z,.2f}".translate(signs).replace("_", "")
