"""A value that is copied from its excerpt is found without tokens, but only where tokens would say the same."""

from itertools import product

import pytest

from tests.traverse.grounding.test_check import NO, OPEN, YES, check
from traverse.grounding.check_text import Words
from traverse.grounding.match import excerpt_verdict


@pytest.mark.parametrize(
    ("value", "text", "expected"),
    [
        ("Red lamp", "**«Red lamp»**, 2 kg", YES),
        ("in stock", "not «in stock»", OPEN),
        ("lamp", "«lamp»shade", NO),
        ("345", "12 «345»", OPEN),
        ("12", "«12» 345", OPEN),
        ("12", "«12».5", NO),
        ("C", "«C»# in depth", NO),
    ],
)
def test_its_neighbours_still_count(value, text, expected):
    assert check("string", value, text) == expected


def test_tokens_agree_between_any_neighbours(monkeypatch):
    edges = ["", " ", "a", "a ", "1 ", " 345", ".", ". ", ".5", "-", "no ", "a‿ ", "(", ")", "**", "\n", "/2", "+"]
    values = ["a", "12", "345", "c", "é b.", "-5", "中", "a‿", "(a)", "http://a.example/b"]
    cases = [(value, f"{before}«{value}»{after}") for before, value, after in product(edges, values, edges)]
    quick = [check("string", *case) for case in cases]
    monkeypatch.setattr(Words, "_has_verbatim", lambda self, value: False)
    assert quick == [check("string", *case) for case in cases]


@pytest.mark.parametrize(("text", "expected"), [("not new", "match"), ("C++", "match"), ("€ –", "not-evaluated")])
def test_a_value_that_is_its_whole_excerpt_matches_only_if_it_has_a_word(text, expected):
    assert excerpt_verdict(text, "string", "explicit", text) == expected
