import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.checks.numerals import find_numerals, read_numerals
from tests.tiny import CASES


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("$1,240.50 or 1.240,50 € or 1'240.50 or 1 240,50", [1240.5] * 4),
        ("₹1,20,000; 12,50; 1.000.000; .5", [120000, 12.5, 1000000, 0.5]),
        ("-$20, −4, $-3, pages 3-5", [-20, -4, -3, 3, 5]),
        ("£2.5m, 5m of rope, 40k, 1.2 million, 3kg", [2500000, 5, 40000, 1200000, 3]),
        ("Twenty-five, two hundred and six, a dozen, half a dozen", [25, 206, 12, 6]),
        ("three thousand four hundred, someone, sixteen", [3400, 16]),
        ("version 1.2.3", []),
        ("two and a half million, a quarter of a million, 2 lakh", [2500000, 250000, 200000]),
        ("Delivery ($35.00) is extra, seat 12B, 3 000 people", [35, 12, 3000]),
        ("Desk 2 450.00 and 1,291.00", [2, 450, 1291]),
        ("call 020 555 0199", [20, 555, 199]),
    ],
)
def test_numbers_as_people_write_them(text, values):
    assert list(find_numerals(text).values()) == values


@pytest.mark.parametrize("case", json.loads((CASES / "numbers.json").read_bytes()))
def test_an_amount_is_read_whole_and_is_ambiguous_only_if_it_has_two_readings(case):
    total = case["prompt"].lower().index("total")
    found = next(
        numeral for span, numeral in read_numerals(case["prompt"]).items() if span[0] > total
    )
    assert (found.value, found.is_ambiguous) == (case["right"], case.get("ambiguous", False))


@pytest.mark.parametrize(
    ("text", "readings"),
    [
        ("1.250 kg", [(1.25, True)]),
        ("1.250 kg at 3.99", [(1.25, False), (3.99, False)]),
        ("1,250 kg at 3,99", [(1.25, True), (3.99, False)]),
        ("€1.250 and €3.99", [(1.25, True), (3.99, False)]),
        ("Desk 2 450.00", [(2450, True), (2, True), (450, True)]),
        ("Desk,5,7.00,35.00", [(5, False), (7, False), (35, False)]),
        ("Discount (12.00)", [(-12, True)]),
    ],
)
def test_other_numbers_decide_or_else_it_is_ambiguous(text, readings):
    assert [numeral[:2] for numeral in read_numerals(text).values()] == readings


@given(st.integers(1000, 10**17), st.sampled_from([",.", ".,", " ,", " .", "'.", "\u202f,"]))
def test_a_grouped_amount_is_never_cut(whole, signs):
    written = f"{whole:,}.00".translate(str.maketrans(",.", signs))
    assert [numeral[:2] for numeral in read_numerals(f"Pay {written} EUR").values()] == [
        (whole, False)
    ]
