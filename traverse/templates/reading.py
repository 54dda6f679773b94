"""Running a layout's rules on a page, once. What follows is decided from the reading alone."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence

from traverse.base.schema import Field
from traverse.templates.features import answer_digest, labels_of, mentions, page_features, value_features
from traverse.templates.judging import Judge
from traverse.templates.page import Match, Matcher, Page, parse_rule
from traverse.templates.state import RIGHT, Choice, Learned, Outcome, Reading, RuleData

# For each field, what each rule found, by the rule's id.
Finds = dict[str, dict[int, Sequence[Match]]]


def read(schema: Sequence[Field], learned: Learned, page: Page) -> Reading:
    """What the rules find on the page, and what is new about it."""
    reader = Reader(schema, learned)
    return reader.reading(page, reader.finds(page))


class Reader:
    """Reads any number of pages, for as long as `learned` stays as it is."""

    def __init__(self, schema: Sequence[Field], learned: Learned) -> None:
        self.schema = schema
        self.learned = learned
        self.judge = Judge(schema, learned)
        self._fields = {field["path"]: field for field in schema if field["path"] in learned.fields}
        states = {path: learned.fields[path] for path in self._fields}
        self._rules = {path: {each.id: parse_rule(each.rule) for each in states[path].candidates} for path in states}
        self._confirmed = {path: set(state.confirmed) for path, state in states.items()}
        self._labels = {path: labels_of(self._fields[path], state) for path, state in states.items()}
        self._sure = set(learned.sure)

    def finds(self, page: Page) -> Finds:
        finds: Finds = {}
        for path, rules in self._rules.items():
            matcher = Matcher(self._fields[path], page)
            finds[path] = {number: matcher.matches(rule) for number, rule in rules.items()}
        return finds

    def reading(self, page: Page, finds: Finds) -> Reading:
        outcomes = {path: _outcomes(self._fields[path], self._confirmed[path], page, finds[path]) for path in finds}
        features = page_features(self.schema, page)
        elements, lines, labels = (sorted(each - self._sure) for each in features)
        mentioned = {path: sorted(mentions(labels, page)) for path, labels in self._labels.items()}
        edition = self.learned.edition
        return Reading(page.order, edition, outcomes, elements, lines, labels, len(features.elements), mentioned)

    def likely_choice(self, reading: Reading) -> Choice:
        """The rules that will most likely answer the page. A wrong guess costs a second parse, and nothing else."""
        choice: Choice = {}
        for path, verdict in self.judge.verdicts(reading).items():
            if verdict.doubts and self.learned.fields[path].is_given_up:
                continue
            if verdict.rule:
                choice[path] = verdict.rule.id
            else:
                choice[path] = self._favourite(path, reading) if verdict.doubts else None
        return choice

    def _favourite(self, path: str, reading: Reading) -> int | None:
        """A doubt is mostly settled for a rule that found something, and was right on the example after the page."""
        finding = {rule for outcome in reading.outcomes[path] for rule in outcome.rules}
        examples = self.learned.examples
        following = min(bisect_left(examples, reading.order), len(examples) - 1)
        candidates = [each for each in self.learned.fields[path].candidates if each.id in finding]
        return max(candidates, key=lambda each: each.record[following] == RIGHT).id if candidates else None

    def rules(self, choice: Choice) -> dict[str, list[RuleData]]:
        return {
            path: [each.rule for each in self.learned.fields[path].candidates if each.id == number]
            for path, number in choice.items()
        }

    def interchangeable(self, choice: Choice, finds: Finds) -> dict[str, list[int | None]]:
        """For each chosen rule, all that give the same values from the same places of the page."""
        same: dict[str, list[int | None]] = {}
        for path, chosen in choice.items():
            if chosen is None or not finds[path][chosen]:
                same[path] = [chosen]
                continue
            rules = self._rules[path]
            wanted = _origins(path, finds[path][chosen])
            same[path] = [
                number
                for number, found in finds[path].items()
                if _origins(path, found) == wanted and rules[number].notation == rules[chosen].notation
            ]
        return same


def _origins(path: str, matches: Sequence[Match]) -> list[object]:
    """A list's items are numbered by their elements, so there these count too."""
    if "[]" in path:
        return [(found[:4], found.node and found.node.mem_id) for _, found, _ in matches]
    return [found[:4] for _, found, _ in matches]


def _outcomes(field: Field, confirmed: set[int], page: Page, finds: Mapping[int, Sequence[Match]]) -> list[Outcome]:
    is_list = "[]" in field["path"]
    outcomes: dict[tuple[str, ...], Outcome] = {}
    for rule, found in finds.items():
        if not found:
            continue
        values = [each.key for each in found]
        # Two items may have one value, and a rule that finds it only once would lose an item.
        key = tuple(values if is_list else sorted(set(values)))
        if key not in outcomes:
            major, minor = value_features(field, page, found)
            starts = [each.found.position for each in found] if is_list else []
            answer = answer_digest(found)
            outcomes[key] = Outcome([], answer, sorted(major - confirmed), sorted(minor - confirmed), starts)
        outcomes[key].rules.append(rule)
    return list(outcomes.values())
