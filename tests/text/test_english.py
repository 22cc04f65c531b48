"""English written forms: the cases in data/everyday.txt, and properties of how spans compose."""

import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import chunks

from kitten_speech.text.normalize.english.numbers import cardinal
from kitten_speech.text.normalize.english.reader import read_english
from kitten_speech.text.normalize.spans import scan

LINES = (Path(__file__).parent / "data/everyday.txt").read_text().splitlines()
CASES = [line.split(" => ") for line in LINES if " => " in line and not line.startswith("#")]


def words(text):
    return re.sub(r"[.,;:!?\"-]", " ", text.lower()).split()


def said(text):
    return " ".join(words(" ".join(chunks(text))))


@pytest.mark.parametrize(("text", "wanted"), CASES, ids=[text for text, _ in CASES])
def test_everyday_text(text, wanted):
    assert said(text) == " ".join(words(wanted))


@pytest.mark.parametrize(
    ("number", "wanted"),
    [
        (0, "zero"),
        (105, "one hundred and five"),
        (120_005, "one hundred twenty thousand and five"),
        (2 * 10**18 + 3 * 10**15 + 1, "two quintillion three quadrillion one"),
    ],
)
def test_cardinals(number, wanted):
    assert cardinal(number) == wanted


def test_spans_keep_their_type_and_their_place():
    text = "Pay -$5-$2M by May 3, or 6 kg/h."
    found = [
        (text[span.start : span.end], type(span.value).__name__) for span in scan(read_english, text, 0, len(text))
    ]
    assert found == [("-$5-$2M", "Range"), ("May 3", "Date"), ("6 kg/h", "Rate")]


SIGNS = {"": "", "-": "minus ", "\u2212": "minus ", "\u2013": "minus ", "+": "plus "}
SHAPES = {  # each as it is written and said
    "{}": "{}",
    "${}": "{} dollars",
    "£{}M": "{} million pounds",
    "{} €": "{} euros",
    "${}k/yr": "{} thousand dollars per year",
    "{}%": "{} percent",
    "{}kg": "{} kilograms",
    "{} °C": "{} degrees celsius",
    "{} mg/dL": "{} milligrams per deciliter",
    "{} m²": "{} square meters",
}
signs, shapes, amounts = st.sampled_from(list(SIGNS)), st.sampled_from(list(SHAPES)), st.integers(2, 10**9)


@given(signs, shapes, amounts, st.sampled_from(["It was {} today.", "Change: {}", "({})", "**{}**", "- {}", "x = {}."]))
def test_any_amount_keeps_its_sign_its_value_and_its_unit(sign, shape, amount, frame):
    wanted = SIGNS[sign] + SHAPES[shape].format(cardinal(amount))
    assert wanted in said(frame.format(sign + shape.format(f"{amount:,}")))


@given(signs, st.integers(0, 999), st.text("0123456789", min_size=1, max_size=4), st.sampled_from(["{} kg", "{}%"]))
def test_decimals_are_said_digit_by_digit(sign, whole, decimals, shape):
    digits = " ".join(cardinal(int(digit)) for digit in decimals)
    assert f"{SIGNS[sign]}{cardinal(whole)} point {digits} " in said(f"By {sign}{shape.format(f'{whole}.{decimals}')}.")


@given(
    shapes, st.integers(2, 499), st.integers(500, 999), st.sampled_from(["-", "\u2013", " \u2013 ", "~"]), st.booleans()
)
def test_any_range_says_its_unit_once(shape, low, high, dash, is_negative):
    prefix, suffix = shape.split("{}")
    sign = "\u2212" if is_negative else ""
    text = f"Expect {sign}{prefix}{low}{dash}{high}{suffix} there."
    assert said(text) == f"expect {SIGNS[sign]}{cardinal(low)} to {SHAPES[shape].format(cardinal(high))} there"


@given(st.integers(1, 999), st.integers(1, 999), st.sampled_from(["{}-{} = {}", "{} - {} = {}", "{}\u2013{}={}"]))
def test_a_subtraction_is_no_range(first, second, shape):
    result = f"{'minus ' if first < second else ''}{cardinal(abs(first - second))}"
    wanted = f"so {cardinal(first)} minus {cardinal(second)} equals {result}"
    assert said(f"So {shape.format(first, second, first - second)}.") == wanted


@given(st.lists(st.sampled_from([*"0123456789,.:/-+$%^ xkmsI'\"()", "kg", "May ", "½"]), max_size=20))
def test_no_digit_reaches_the_model(parts):
    assert not re.search("[0-9]", said("So " + "".join(parts)))
