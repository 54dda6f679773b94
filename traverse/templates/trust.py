"""A field's learned rules, and how far the model's answers have borne them out."""

from collections.abc import Sequence

from msgspec import Struct

from traverse import canonical
from traverse.schema import Field
from traverse.templates.finding import Finder, Found, RuleData, Text, has_letters
from traverse.templates.learning import Example, learn

# Pages that rules must get right, without having learned from them, before they answer any.
_PREDICTIONS = 3
_NEIGHBOURS = 8
_KEPT = 6
_PYTHON_TYPES: dict[str, type | tuple[type, ...]] = {"number": (int, float), "boolean": bool}


class Guess(Struct, omit_defaults=True, rename="camel"):
    """With no rules, it is the guess that the template does not show the field."""

    rules: list[RuleData]
    # Whether the model has confirmed a page with several values, one with none, and a value with letters.
    many: bool = False
    optional: bool = False
    worded: bool = False
    predicted: int = 0
    predicted_values: int = 0
    # By the number of an example of this run. One that it would have left to the model anyway is not here.
    verdicts: dict[int, bool] = {}


class FieldGuesses:
    """Several guesses can be right, each for its own stretch of time, since a site can be redesigned in mid-run."""

    def __init__(self, field: Field, guesses: list[Guess]) -> None:
        self.path: str = field["path"]
        self.guesses = guesses
        self._find = Finder(field)

    def hear(self, example: Example, others: Sequence[Example], unanswered: Sequence[Text]) -> None:
        """Tests every guess on a new example, and learns from it if none was right. `others` are nearest first."""
        if self.path not in example.truth:
            return
        n = example.page.n
        for guess in self.guesses:
            self._judge(guess, example)
            if guess.verdicts.get(n):
                guess.predicted += 1
                guess.predicted_values += bool(example.truth[self.path])
        if any(guess.verdicts.get(n) for guess in self.guesses):
            return
        known = [rule for guess in self.guesses for rule in guess.rules]
        rules = learn(self._find, example, others[:_NEIGHBOURS], unanswered, known)
        if rules is None:
            return
        new = Guess(rules)
        for each in (example, *others):
            if self.path in each.truth:
                self._judge(new, each)
        # A guess that was wrong here is retired, unless it explains pages that the new one does not.
        kept = [old for old in self.guesses if old.verdicts.get(n, True) or not _rights(old) <= _rights(new)]
        while len(kept) >= _KEPT:
            kept.remove(min(reversed(kept), key=lambda guess: guess.predicted >= _PREDICTIONS))
        self.guesses = [new, *kept]

    def trusted(self, examples: Sequence[int]) -> list[Guess]:
        """Newest first. A model errs too, so a guess survives one contradiction in four among the pages it spans."""

        def holds(guess: Guess) -> bool:
            record = "".join("-+"[guess.verdicts[n]] for n in examples if n in guess.verdicts).strip("-")
            return bool(record) and 4 * record.count("-") <= len(record)

        return [guess for guess in self.guesses if guess.predicted >= _PREDICTIONS and holds(guess)]

    def answer(self, guess: Guess, page: Text) -> Found | None:
        """None where the rules miss, are ambiguous, or have yet to be proved on a page that has the field."""
        found = self._confident(guess, page)
        return None if found and guess.predicted_values < 2 else found

    def _confident(self, guess: Guess, page: Text) -> Found | None:
        found = self._find(guess.rules, page)
        if not found:
            return found if guess.optional else None
        kind = _PYTHON_TYPES.get(self._find.field["type"], str)
        is_typed = all(isinstance(canonical.loads(value), kind) for value in found)
        is_usual = (len(found) == 1 or guess.many) and (guess.worded or not has_letters(found))
        return found if is_typed and is_usual else None

    def _judge(self, guess: Guess, example: Example) -> None:
        page, truth = example.page, frozenset(example.truth[self.path])
        if self._find(guess.rules, page) == truth:
            guess.many |= len(truth) > 1
            guess.optional |= not truth
            guess.worded |= has_letters(truth)
            guess.verdicts[page.n] = True
        elif self._confident(guess, page) is not None:
            guess.verdicts[page.n] = False


def _rights(guess: Guess) -> set[int]:
    return {n for n, right in guess.verdicts.items() if right}
