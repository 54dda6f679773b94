"""Choosing a field's rules, so that they give the model's values on one example and on as many others as they can."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from traverse.templates.candidates import candidates
from traverse.templates.finding import Finder, Found, RuleData, Text

_MOST_RULES = 4
_FINALISTS = 24
_UNANSWERED_TRIED = 30


class Example(NamedTuple):
    """A page that the model answered."""

    page: Text
    # For each field its values, with their excerpts. A field is left out if an excerpt does not support its value.
    truth: Mapping[str, Mapping[str, str]]


def learn(
    find: Finder, example: Example, others: Sequence[Example], unanswered: Sequence[Text], known: Sequence[RuleData]
) -> list[RuleData] | None:
    """None if no rules give the example's values. `known` rules may be kept for other forms of the page."""
    path = find.field["path"]
    wanted = frozenset(example.truth[path])
    if not wanted:
        return []
    labelled = [(each.page, frozenset(each.truth[path])) for each in (example, *others) if path in each.truth]

    def right(rules: list[RuleData]) -> int:
        return sum(find(rules, page) == values for page, values in labelled)

    def wrong(rules: list[RuleData]) -> int:
        return sum(not find(rules, page) <= values for page, values in labelled)

    pool = [
        rule
        for rule in candidates(find.field, example.page, example.truth[path])
        if frozenset() < find([rule], example.page) <= wanted
    ]
    tried = unanswered[:_UNANSWERED_TRIED]
    pool.sort(key=lambda rule: (-right([rule]), -sum(bool(find([rule], page)) for page in tried[:4]), wrong([rule])))
    support = _support(find, pool[:_FINALISTS], tried, many=len(wanted) > 1)

    def merit(place: int) -> tuple[float, ...]:
        rule = pool[place]
        # Of rules that are otherwise equal, one that names the value in words is least likely to match by chance.
        names = any(map(str.isalpha, rule.get("label") or rule.get("after", "")))
        return right([rule]), len(find([rule], example.page)), support[place], -wrong([rule]), names, -len(repr(rule))

    chosen = [pool[max(range(len(support)), key=merit)]] if pool else []
    while chosen and len(chosen) < _MOST_RULES:
        gains = {
            place: (right(rules), len(find(rules, example.page)))
            for place, rule in enumerate([*known, *pool])
            if find(rules := [*chosen, rule], example.page) <= wanted and wrong(rules) == wrong(chosen)
        }
        best = max(gains, key=gains.__getitem__)
        if gains[best] <= (right(chosen), len(find(chosen, example.page))):
            break
        chosen.append([*known, *pool][best])
    return chosen if find(chosen, example.page) == wanted else None


def _support(find: Finder, rules: Sequence[RuleData], pages: Sequence[Text], *, many: bool) -> list[int]:
    """A page tends to state a value in several places. Where no answer is known, rules are judged by the others."""
    support = [0] * len(rules)
    for page in pages:
        found: list[Found] = [find([rule], page) for rule in rules]
        votes = Counter(values for values in found if values and (many or len(values) == 1))
        for place, values in enumerate(found):
            if values in votes:
                support[place] += 1 if votes[values] == max(votes.values()) else -1
    return support
