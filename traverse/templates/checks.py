"""What the model's answers say of one guess on a page that the model has not read."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from enum import Enum, auto

from traverse.templates.finding import Text
from traverse.templates.learning import Example
from traverse.templates.traits import Traits
from traverse.templates.trust import Guess

# A trait, and whether a page has it.
Mark = tuple[str, bool]


class Standing(Enum):
    # The nearest checks on both sides agree with the guess.
    VOUCHED = auto()
    # None has come after the page yet.
    UNCHECKED = auto()
    # One of the two contradicts it.
    DOUBTED = auto()


class Checks:
    """A contradiction is a slip of the model's, a redesign from some time on, or a kind of page that differs.

    Marks tell that kind of page. The guess answers no page that bears one, until the model agrees with it on one.
    """

    def __init__(self, guess: Guess, path: str, examples: Sequence[Example], traits: Traits) -> None:
        self.guess, self._traits = guess, traits
        judged = [each for each in examples if each.page.n in guess.verdicts]
        self._right = [each.page for each in judged if guess.verdicts[each.page.n]]
        wrong = [each.page for each in judged if not guess.verdicts[each.page.n]]
        self._marks: set[Mark] = set()
        unexplained = self._explain(wrong) if self._right else wrong
        # With no agreement before it, even an explained contradiction may mean that the guess had yet to hold.
        counted = [page for page in wrong if page in unexplained or page < self._right[0]]
        self._all = sorted(self._right + counted)
        # Where the rules find a value, agreeing that another page has none proves nothing.
        empty = {each.page.n for each in judged if guess.verdicts[each.page.n] and not each.truth[path]}
        self._of_values = [page for page in self._all if page.n not in empty]

    @property
    def holds(self) -> bool:
        """A model errs too, so a guess survives one contradiction in four among the pages that it spans."""
        for checks in (self._all, self._of_values):
            record = "".join("-+"[self.guess.verdicts[page.n]] for page in checks).strip("-")
            if record and 4 * record.count("-") <= len(record):
                return True
        return False

    @property
    def is_current(self) -> bool:
        return self.guess.verdicts[self._all[-1].n]

    def marks_on(self, page: Text) -> set[Mark]:
        return {(trait, has) for trait, has in self._marks if (trait in self._traits.of(page)) == has}

    def standing(self, page: Text, has_value: bool) -> tuple[Standing, int]:
        """Also numbers the gap between checks in which the page lies."""
        checks = self._of_values if has_value else self._all
        gap = bisect_left(checks, page)
        if not all(self.guess.verdicts[check.n] for check in checks[max(0, gap - 1) : gap + 1]):
            return Standing.DOUBTED, gap
        return Standing.VOUCHED if gap < len(checks) else Standing.UNCHECKED, gap

    def probe(self, gap: int, has_value: bool, pages: Sequence[Text]) -> Text:
        """The page next to a lone contradiction clears a slip. One half way finds where a redesign began."""
        checks = self._of_values if has_value else self._all

        def odd(place: int) -> bool:
            return 0 <= place < len(checks) and not self.guess.verdicts[checks[place].n]

        if odd(gap) and not odd(gap + 1):
            return pages[-1]
        return pages[0] if odd(gap - 1) and not odd(gap - 2) else pages[len(pages) // 2]

    def _explain(self, wrong: list[Text]) -> list[Text]:
        """Finds the marks, and returns the contradictions that no mark accounts for."""
        agreed = Counter(trait for page in self._right for trait in self._traits.of(page))
        usual = {trait for trait, count in agreed.items() if 4 * count >= 3 * len(self._right)}

        def differences(page: Text) -> set[Mark]:
            traits = self._traits.of(page)
            rare = {trait for trait in traits if 4 * agreed[trait] <= len(self._right)}
            return {(trait, True) for trait in rare} | {(trait, False) for trait in usual - traits}

        def agreements(mark: Mark) -> int:
            return agreed[mark[0]] if mark[1] else len(self._right) - agreed[mark[0]]

        while wrong:
            counts = Counter(mark for page in wrong for mark in differences(page))
            scores = {mark: count - 2 * agreements(mark) for mark, count in counts.items()}
            best = max(scores.values(), default=0)
            if best < max(2, len(wrong) / 2):
                if len(wrong) <= len(self._right):
                    self._marks |= {
                        mark for mark in counts if not agreements(mark) and self._traits.is_telling(mark[0])
                    }
                break
            self._marks |= {mark for mark, score in scores.items() if score == best}
            wrong = [page for page in wrong if not self.marks_on(page)]
        return wrong
