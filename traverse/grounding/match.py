"""`evidenceMatch`: facts about how a value fits its field and its excerpt. They annotate, and never drop or rank."""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any

from traverse.base.json_values import SPACE, SPACES, trim
from traverse.base.patterns import lazy_regex
from traverse.base.schema import Field, has_type
from traverse.base.search import find
from traverse.grounding.dates import any_case, dates_in, is_date_value, iso_date
from traverse.grounding.words import FREE_RIGHT, NEGATORS, compatible, fold, has_word, negated, skeleton, words

CHECKER_VERSION = "evidence-match-v4"
MATCH = "match"
MISMATCH = "mismatch"
NOT_EVALUATED = "not-evaluated"
NOT_APPLICABLE = "not-applicable"
VERDICTS = (MATCH, MISMATCH, NOT_EVALUATED, NOT_APPLICABLE)
SCHEMA_VERDICTS = ("ok", "type-mismatch", "enum-mismatch", "format-invalid")

_INSIDE_TOKEN = lazy_regex(r"(?<=[\p{L}\p{M}\p{N}_])[\p{L}\p{M}\p{N}_]")
_PHONE = re.compile(f"(?!-)[0-9{SPACES}()./-]+")
_DIGITS = re.compile("[0-9]+")
_CHAIN = re.compile("(?<![0-9])[0-9]++(?:(?:[-/][0-9]++)+|(?::[0-9]++)+)")
_NUMERAL = lazy_regex(
    rf"(?<![\p{{L}}\p{{N}}.,])-?(?:[$€£¥₹]{SPACE}?)?-?"
    r"((?:[0-9]{1,3}(?:,[0-9]{3})+|[0-9]+)(?:\.[0-9]+)?)(?![\p{L}\p{N}]|[.,][0-9])"
)
_SCALED = lazy_regex(f"%|{SPACE}*+{any_case('thousand', 'million', 'billion', 'trillion', 'bn', 'mn')}{FREE_RIGHT}")
_TRUTH = {"yes": True, "true": True, "no": False, "false": False}


def evidence_match(field: Field, value: Any, text: str, start: int, end: int) -> dict[str, Any]:
    """For the excerpt `text[start:end]`, given in string indexes."""
    return {
        "checkerVersion": CHECKER_VERSION,
        "schema": schema_verdict(value, field["type"], field.get("enumValues")),
        "valueInExcerpt": excerpt_verdict(value, field["type"], field.get("inferenceType"), text[start:end]),
        "tokenBoundary": not (_INSIDE_TOKEN.match(text, start) or _INSIDE_TOKEN.match(text, end)),
    }


def schema_verdict(value: Any, field_type: str, enum_values: Sequence[str] | None) -> str:
    """`ok`, or the way in which the value does not fit its field."""
    if not has_type(value, field_type):
        return "type-mismatch"
    if field_type == "enum" and enum_values and value not in enum_values:
        return "enum-mismatch"
    return "format-invalid" if field_type == "date" and not is_date_value(value) else "ok"


def excerpt_verdict(value: Any, field_type: str, inference_type: str | None, excerpt: str) -> str:
    """One of `VERDICTS`: whether the excerpt shows the value. Only `explicit` fields are judged."""
    if inference_type != "explicit" or field_type not in _PROCEDURES:
        return NOT_APPLICABLE
    return _PROCEDURES[field_type](value, excerpt) if has_type(value, field_type) else NOT_EVALUATED


def _string(value: str, excerpt: str) -> str:
    folded_value = fold(value)
    if value == excerpt:
        return MATCH if has_word(folded_value) else NOT_EVALUATED
    folded_excerpt = fold(excerpt)
    wanted = words(folded_value)
    present = words(folded_excerpt)
    if not wanted:
        return NOT_EVALUATED
    appearances = find(f" {' '.join(present)} ", f" {' '.join(wanted)} ")
    if not appearances:
        return MISMATCH
    if not NEGATORS.isdisjoint(present):
        starts = list(accumulate((len(word) + 1 for word in present), initial=0))
        if any(negated(present, bisect_left(starts, start)) for start in appearances):
            return NOT_EVALUATED
    same_punctuation = f" {skeleton(folded_value)} " in f" {skeleton(folded_excerpt)} "
    return MATCH if same_punctuation or _is_phone_number(trim(value)) else NOT_EVALUATED


def _is_phone_number(value: str) -> bool:
    runs = _DIGITS.findall(value)
    return len(runs) >= 3 and sum(map(len, runs)) >= 7 and _PHONE.fullmatch(value) is not None


def _number(value: float, excerpt: str) -> str:
    # Dates, times and ranges hold digits that are not amounts.
    text, chains = _CHAIN.subn(lambda chain: " " * len(chain[0]), compatible(excerpt))
    doubt = chains > 0
    others = False
    so_far: list[str] = []
    resume = 0
    for numeral in _NUMERAL.finditer(text):
        start, end = numeral.span()
        # Folding resumes at the previous numeral's last digit, whose word may go on. Starting over would be quadratic.
        so_far[-1:] = words(fold(text[resume:end]))
        resume = end - 1
        enclosed = text[start - 1 : start] == "(" and text[end : end + 1] == ")"
        if enclosed or _SCALED.match(text, end) or negated(so_far, len(so_far) - len(words(numeral[0]))):
            doubt = True
        elif float(numeral[1].replace(",", "")) * (-1 if "-" in numeral[0] else 1) == float(value):
            return MATCH
        else:
            others = True
    return MISMATCH if others and not doubt else NOT_EVALUATED


def _boolean(value: bool, excerpt: str) -> str:
    present = words(fold(excerpt))
    stated = [index for index, word in enumerate(present) if word in _TRUTH]
    sides = {_TRUTH[present[index]] for index in stated}
    if len(sides) != 1 or any(negated(present, index) for index in stated):
        return NOT_EVALUATED
    return MATCH if value in sides else MISMATCH


def _date(value: str, excerpt: str) -> str:
    wanted = iso_date(value)
    if not wanted:
        return NOT_EVALUATED
    found = set(dates_in(unicodedata.normalize("NFKC", excerpt)))
    if not found:
        return NOT_EVALUATED
    return MATCH if wanted in found and wanted[0] >= 1000 else MISMATCH


_PROCEDURES: dict[str, Callable[[Any, str], str]] = {
    "string": _string,
    "enum": _string,
    "number": _number,
    "boolean": _boolean,
    "date": _date,
}
