"""A prepared page, and running rules on it exactly as the `rules` provider does."""

from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import msgspec

from traverse.base import canonical_json
from traverse.base.elements import ElementMap
from traverse.base.schema import Field
from traverse.grounding.normalize import normalize
from traverse.providers.rules.convert import AmbiguousNumber, convert
from traverse.providers.rules.css import Found, finder_of
from traverse.providers.rules.rule import Rule
from traverse.templates.state import Order, RuleData

Notation = tuple[str | None, str | None, str]

_AROUND_LABEL = ": \n\N{NO-BREAK SPACE}\N{FULLWIDTH COLON}"


@dataclass
class Page:
    order: Order
    text: str
    elements: ElementMap
    # For `is_in_card`.
    cards: dict[int, bool] = field(default_factory=dict)

    @cached_property
    def bare_texts(self) -> list[str]:
        """Each run's text, in the form in which labels are compared."""
        return [run.text.strip(_AROUND_LABEL).casefold() for run in self.elements.runs]


class Match(NamedTuple):
    # The value, in a form that can be compared with the model's.
    key: str
    found: Found
    # False for text that does not read as the field's type.
    is_typed: bool


class ParsedRule:
    """A rule, ready to run on many pages."""

    def __init__(self, rule: Rule) -> None:
        self.rule = rule
        self.finder = finder_of(rule)
        # All of the rule that bears on the value which a text stands for.
        self.notation: Notation = (rule.decimal, rule.date_order, repr(rule.value))


def matches(rule: RuleData, field: Field, page: Page) -> list[Match]:
    """What the rule finds, in reading order."""
    return Matcher(field, page).matches(parse_rule(rule))


class Matcher:
    """Runs one field's rules on one page. Most of them find the same text, so it is converted once."""

    def __init__(self, field: Field, page: Page) -> None:
        self._field = field
        self._elements = page.elements
        self._keys: dict[tuple[str, Notation], tuple[str, bool]] = {}

    def matches(self, parsed: ParsedRule) -> list[Match]:
        try:
            found = parsed.finder.find(self._elements)
        except TimeoutError:
            return []
        listed = []
        for each in found:
            written = (each.value, parsed.notation)
            if written not in self._keys:
                self._keys[written] = self._key(each.value, parsed.rule)
            key, is_typed = self._keys[written]
            listed.append(Match(key, each, is_typed))
        return listed

    def _key(self, text: str, rule: Rule) -> tuple[str, bool]:
        value = typed(text, self._field, rule)
        is_text = self._field["type"] not in ("number", "boolean")
        return key_of(value, self._field), is_text or not isinstance(value, str)


def typed(text: str, field: Field, rule: Rule) -> Any:
    """The text in the field's type, if it reads as that."""
    try:
        return convert(text, field, rule)
    except AmbiguousNumber:
        return text


def key_of(value: Any, field: Field) -> str:
    """Equal for two values that differ only in case and spacing."""
    value = normalize(value, field["type"])[0]
    return "".join(value.casefold().split()) if isinstance(value, str) else canonical_json.dumps(value)


def parse_rule(rule: RuleData) -> ParsedRule:
    return _parsed(msgspec.json.encode(rule))


@lru_cache(maxsize=4096)
def _parsed(rule: bytes) -> ParsedRule:
    return ParsedRule(Rule.model_validate(msgspec.json.decode(rule)))
