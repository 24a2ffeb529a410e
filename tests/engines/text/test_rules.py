import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.reading import character_accuracy
from teachline.engines.contract import Character, Token
from teachline.engines.errors import InvalidOptionsError
from teachline.engines.geometry import Point
from teachline.engines.ranks import quantile
from teachline.engines.text.formats import Format
from teachline.engines.text.verification import verify

TEXTS = st.text("AB1?", min_size=1, max_size=8)


def token(text, flaws=None):
    characters = [
        Character(one, one, Point(at, 0), 0.9, "", 0, 0, (flaws or {}).get(at), False, ())
        for at, one in enumerate(text)
    ]
    return Token(characters, 0)


@given(TEXTS, TEXTS)
def test_faults_are_as_many_as_the_edit_distance(seen, expected):
    (check,) = verify([token(seen)], [expected])
    accuracy = max(0, 1 - len(check.faults) / len(expected))
    assert accuracy == pytest.approx(character_accuracy(seen, expected))
    assert (not check.faults) == (seen == expected)


@given(st.lists(TEXTS, max_size=7), st.lists(TEXTS, min_size=1, max_size=4))
def test_each_expected_line_needs_a_line_of_its_own(seen, expected):
    checks = verify([token(text) for text in seen], expected)
    used = [check.token for check in checks if check.token is not None]
    assert len(used) == len(set(used))
    all_there = all(expected.count(text) <= seen.count(text) for text in expected)
    assert all(not check.faults for check in checks) == all_there


@pytest.mark.parametrize("flaw", ["unreadable", "damaged", "ambiguous"])
def test_flawed_character_fails_even_against_its_own_text(flaw):
    for text in ("A1B", "A?B"):
        (check,) = verify([token(text, {1: flaw})], [f"A {text[1]}B"])
        assert [str(fault) for fault in check.faults] == [f'Character 3, "{text[1]}", is {flaw}.']


@given(st.text(r"01A\d[]()|{}2,*+?.^$- ", max_size=10), st.integers(1, 5), st.integers(0, 99))
def test_any_format_is_refused_or_obeyed(expression, length, seed):
    labels, scores = ["0", "1", "A"], np.random.default_rng(seed).random((length, 3)).tolist()
    try:
        form = Format(expression)
    except InvalidOptionsError:
        return
    if chosen := form.choose(labels, scores, [False] * length):
        text = "".join(" " * space + labels[number] for number, space in zip(*chosen, strict=True))
        assert form.allows(text)


def test_format_takes_the_best_reading_that_fits():
    scores = [[0.9, 0.1, 0.8], [0.2, 0.7, 0.9], [0.9, 0.3, 0.1]]
    assert Format(r"A \d+").choose("01A", scores, [False] * 3) == ([2, 1, 0], [False, True, False])
    assert Format(r"\d{3}").choose("01A", scores, [False, True, True]) == ([0, 1, 0], [False] * 3)
    assert Format(r"\d{4}").choose("01A", scores, [False] * 3) is None


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("(", "no regular expression"),
        ("a" * 300, "at most 256"),
        ("((a{999}){999}){999}", "repeats"),
    ],
)
def test_bad_format_names_its_cause(expression, cause):
    with pytest.raises(InvalidOptionsError, match=re.escape(cause)):
        Format(expression)


@given(st.lists(st.floats(-1e6, 1e6), min_size=1, max_size=60), st.floats(0, 1))
def test_quantile_is_numpys(values, share):
    assert quantile(np.array(values), share) == pytest.approx(np.quantile(values, share), abs=1e-6)
