"""Deciding, for the waiting pages of one template, which the rules may answer and which the model must.

Rules answer a page only if they agree with the model on the nearest pages fetched before and after it. So a page waits
for the next check, and no answer has to be taken back. Where a check fails, the model is asked about the pages next to
it, which clears a mere slip, and then about those half way, which finds where a redesign began.
"""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from traverse.schema import Field
from traverse.templates.finding import RuleData, Text
from traverse.templates.learning import Example
from traverse.templates.trust import FieldGuesses, Guess

# One page in this many is checked against the model.
CHECK_EVERY = 50
_LABEL = re.compile(r"(?:^|\| )\W{0,4}([^\W\d][\w -]{1,24})(?::| \|)", re.MULTILINE)


@dataclass
class Review:
    guesses: dict[str, list[Guess]]
    # For each field, the guesses that hold on the latest pages, if all fields have one.
    current: dict[str, list[Guess]] | None = None
    answered: dict[int, dict[str, list[RuleData]]] = field(default_factory=dict)
    ask: list[int] = field(default_factory=list)


def review(
    schema: Sequence[Field],
    guesses: dict[str, list[Guess]],
    heard: Sequence[Example],
    new: Sequence[Example],
    waiting: Sequence[Text],
    *,
    closing: bool,
    quota: int,
) -> Review:
    """With `closing`, no more pages are coming for now. At most `quota` pages are asked for the sake of learning."""
    fields = [FieldGuesses(each, guesses.get(each["path"], [])) for each in schema]
    examples, waiting = sorted(heard, key=_time), sorted(waiting)
    for example in sorted(new, key=_time):
        place = bisect_left(examples, _time(example), key=_time)
        nearest = [examples[at] for at in sorted(range(len(examples)), key=lambda at: abs(at + 0.5 - place))]
        later_first = sorted(waiting, key=lambda page: page < example.page)
        for each in fields:
            each.hear(example, nearest, later_first)
        examples.insert(place, example)
    return _Timeline(fields, examples, waiting).decide(closing, quota)


def _time(example: Example) -> tuple[str, int]:
    return example.page.fetched_at, example.page.n


class _Timeline:
    def __init__(self, fields: list[FieldGuesses], examples: list[Example], waiting: Sequence[Text]) -> None:
        self._fields, self._examples, self._waiting = fields, examples, waiting
        self._order = [example.page.n for example in examples]
        self._trusted = {each.path: each.trusted(self._order) for each in fields}
        self._strange: set[str] | None = None

    def decide(self, closing: bool, quota: int) -> Review:
        end = len(self._order)
        result = Review({each.path: each.guesses for each in self._fields})
        latest = {path: [g for g in trusted if self._before(g, end)] for path, trusted in self._trusted.items()}
        result.current = latest if all(latest.values()) else None
        gaps: dict[int, list[Text]] = defaultdict(list)
        for page in self._waiting:
            gaps[bisect_left(self._examples, page[:2], key=_time)].append(page)

        missed: list[Text] = []
        for gap, pages in gaps.items():
            vouched = {each.path: self._vouched(each.path, gap) for each in self._fields}
            if all(vouched.values()):
                for page in pages:
                    if (rules := self._rules_for(page, vouched)) is None:
                        missed.append(page)
                    else:
                        result.answered[page.n] = rules
            elif gap < end:
                result.ask.append(self._probe(next(path for path in vouched if not vouched[path]), gap, pages).n)
            elif result.current:
                checks = pages[CHECK_EVERY - 1 :: CHECK_EVERY] + pages[-1:] * closing
                result.ask += dict.fromkeys(page.n for page in checks)
            else:
                result.ask += [page.n for page in pages[: self._lacking(quota)]]
        result.ask += [page.n for page in missed[:quota]]
        if not all(self._trusted.values()):
            # Until some guess is proved, any page will teach as much as any other.
            del result.ask[self._lacking(quota) :]
        return result

    def _lacking(self, quota: int) -> int:
        """A first guess takes three pages to prove, which may as well be asked together."""
        return max(quota, 3) if len(self._order) == 1 else quota

    def _before(self, guess: Guess, gap: int) -> bool:
        return next((guess.verdicts[n] for n in reversed(self._order[:gap]) if n in guess.verdicts), True)

    def _vouched(self, path: str, gap: int) -> list[Guess]:
        def after(guess: Guess) -> bool:
            return next((guess.verdicts[n] for n in self._order[gap:] if n in guess.verdicts), False)

        return [guess for guess in self._trusted[path] if self._before(guess, gap) and after(guess)]

    def _probe(self, path: str, gap: int, pages: list[Text]) -> Text:
        def odd(place: int) -> bool:
            is_example = 0 <= place < len(self._order)
            return is_example and not any(guess.verdicts.get(self._order[place]) for guess in self._trusted[path])

        if odd(gap) and not odd(gap + 1):
            return pages[-1]
        return pages[0] if odd(gap - 1) and not odd(gap - 2) else pages[len(pages) // 2]

    def _rules_for(self, page: Text, vouched: dict[str, list[Guess]]) -> dict[str, list[RuleData]] | None:
        rules = {}
        for each in self._fields:
            answers = [
                (guess, found) for guess in vouched[each.path] if (found := each.answer(guess, page)) is not None
            ]
            if len({found for _, found in answers}) != 1 or (not answers[0][1] and self._may_hide(page)):
                return None
            rules[each.path] = answers[0][0].rules
        return rules

    def _may_hide(self, page: Text) -> bool:
        """Whether a field that seems absent may stand under a label that the model has not been shown."""
        if self._strange is None:
            seen = {label for example in self._examples for label in _labels(example.page)}
            counts = Counter(label for each in self._waiting for label in _labels(each) - seen)
            names = " ".join(self._trusted).casefold()
            self._strange = {label for label, count in counts.items() if count > 1 or label.casefold() in names}
        return not self._strange.isdisjoint(_labels(page))


def _labels(page: Text) -> set[str]:
    return {label for chunk in page.chunks for label in _LABEL.findall(chunk)}
