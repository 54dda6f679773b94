"""Pages on which the rules agree, but which have something that the model has not been shown."""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence

from traverse.templates.state import Learned, Reading
from traverse.templates.verdicts import Verdict

# The share of a page's kinds of element that makes its structure new.
_NEW_SHARE = 0.25
_WIDESPREAD = 0.2
# In a field whose values mostly differ, one that is on this share of the pages may be a placeholder.
_REPEATED = 0.02


class Novelty:
    """Real pages have endless small differences. One is worth a call if it recurs, and the bar rises with each call."""

    NEW_STRUCTURE = "new structure"

    def __init__(self, learned: Learned, pages: Sequence[tuple[Reading, Mapping[str, Verdict]]]) -> None:
        self._sure = set(learned.sure)
        self._seen = self._sure.union(learned.seen)
        self._confirmed = {path: set(state.confirmed) for path, state in learned.fields.items()}
        self._least = max(2 + learned.idle_asks // 3, len(pages) * min(learned.idle_asks / 100, _WIDESPREAD))
        self._many = max(2 * self._least, len(pages) * _WIDESPREAD)
        self._counts = Counter(each for page in pages for each in self._minor(*page))
        self._lines = Counter(each for reading, _ in pages for each in reading.lines + reading.elements)
        self._repeated = set(self._repeated_values(pages))
        self._is_thrifty = learned.idle_asks >= 12

    def doubts(self, reading: Reading, verdicts: Mapping[str, Verdict]) -> set[Hashable]:
        doubts: set[Hashable] = {each for each in self._minor(reading, verdicts) if self._is_telling(each)}
        unseen = set(reading.elements) - self._seen
        if len(unseen) > _NEW_SHARE * reading.element_count:
            doubts.add(self.NEW_STRUCTURE)
        doubts |= {each for each in unseen.union(reading.lines) - self._seen if self._lines[each] >= self._many}
        if not self._is_thrifty:
            doubts |= set(reading.labels) - self._seen
        if self._repeated:
            doubts |= {(path, each.outcome.digest) for path, each in verdicts.items() if each.outcome} & self._repeated
        return doubts

    def _minor(self, reading: Reading, verdicts: Mapping[str, Verdict]) -> Iterator[tuple[str, int, bool]]:
        """Features beside a value. For an absent value any on the page may matter, since it may have moved."""
        for path, verdict in verdicts.items():
            if verdict.outcome:
                for each in verdict.outcome.minor:
                    if each not in self._confirmed[path]:
                        yield path, each, True
            elif not verdict.doubts:
                for each in reading.lines + reading.elements:
                    if each not in self._sure:
                        yield path, each, False

    def _is_telling(self, minor: tuple[str, int, bool]) -> bool:
        _, feature, has_value = minor
        # A moved value's new place is only on pages where the old one is empty.
        return self._counts[minor] >= self._least and (has_value or self._counts[minor] == self._lines[feature])

    def _repeated_values(self, pages: Sequence[tuple[Reading, Mapping[str, Verdict]]]) -> Iterator[tuple[str, int]]:
        for path, confirmed in self._confirmed.items():
            outcomes = (verdicts[path].outcome for _, verdicts in pages if path in verdicts)
            counts = Counter(outcome.digest for outcome in outcomes if outcome)
            least = max(3, self._least, _REPEATED * len(pages))
            repeated = [value for value, count in counts.items() if count >= least]
            others = [count for count in counts.values() if count < least]
            # Where many values repeat they are categories, such as brands.
            if len(repeated) <= 2 and 2 * others.count(1) > sum(others):
                yield from ((path, value) for value in repeated if value not in confirmed)
