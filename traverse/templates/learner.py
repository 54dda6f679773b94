"""Learning from the model's answers: scoring the rules that are kept, and adding rules where none was right."""

from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain

from traverse.base.schema import Field
from traverse.templates.examples import Example, Truth, truth_of
from traverse.templates.features import answer_digest, labels_of, mentions, page_features, value_features
from traverse.templates.lists import has_same_items, lists_of, steps
from traverse.templates.page import Match, Page, matches
from traverse.templates.parts import learn_regions, region_basis
from traverse.templates.pruning import forget_an_example, prune
from traverse.templates.reading import Reader
from traverse.templates.search import fitting_rules
from traverse.templates.state import (
    BOTH_EMPTY,
    EXTRA,
    GIVEN,
    NOT_GIVEN,
    RIGHT,
    UNKNOWN,
    WRONG,
    Candidate,
    FieldState,
    Learned,
    is_learnable,
)
from traverse.templates.verdicts import Verdict

_MOST_FEATURES = 2_000
_MOST_CONFIRMED = 400
# The first page's markup may be unusual, so rules are also made from the second.
_PAGES_SEARCHED = 2


def learn(schema: Sequence[Field], learned: Learned, new: Sequence[Example], earlier: Sequence[Example]) -> Learned:
    """`earlier` are those of `learned.wanted_examples()`, on which new rules are tried."""
    learned = learned.copy()
    for field in schema:
        learned.fields.setdefault(field["path"], FieldState(said=UNKNOWN * len(learned.examples)))
    heard: list[Example] = []
    for example in sorted(new, key=lambda each: each.page.order):
        if example.page.order not in learned.examples:
            _hear(schema, learned, example, (earlier, heard))
            heard.append(example)
    while forget_an_example(learned):
        pass
    return learned


def _hear(schema: Sequence[Field], learned: Learned, example: Example, earlier: Sequence[Iterable[Example]]) -> None:
    page = example.page
    fields = [field for field in schema if is_learnable(field)]
    truths = {field["path"]: _truth(example, field, learned.fields[field["path"]]) for field in fields}
    reader = Reader(schema, learned)
    finds = reader.finds(page)
    is_surprise = _check(learned, reader.judge.verdicts(reader.reading(page, finds)), truths, finds)

    place = bisect_left(learned.examples, page.order)
    learned.examples.insert(place, page.order)
    for path, state in learned.fields.items():
        truth = truths.get(path, Truth([], is_known=False))
        said = (GIVEN if truth.values else NOT_GIVEN) if truth.is_known else UNKNOWN
        state.said = state.said[:place] + said + state.said[place:]
        for each in state.candidates:
            each.record = each.record[:place] + UNKNOWN + each.record[place:]
            _score(each, place, truth, finds[path][each.id])
        before = region_basis(state)
        learn_regions(state, path, example)
        # A page's parts are chosen when it is read.
        if (path not in truths or state.is_given_up) and region_basis(state) != before:
            learned.edition += 1

    for field in fields:
        path = field["path"]
        state = learned.fields[path]
        leaders = state.candidates[:1]
        if _needs_rules(state, place):
            finds[path] |= _add_rules(learned, field, example, truths[path], chain(*earlier))
        _note_values(field, state, page, place, finds[path])
        prune(state)
        # Readings describe the place where the best rule looked, which nothing can confirm once that rule is gone.
        if any(each not in state.candidates for each in leaders):
            learned.edition += 1
    _note_items(schema, learned, place, truths, finds)
    # What is new on a page that contradicts the rules may be the cause, so it stays in doubt.
    if not is_surprise:
        _note_page(schema, learned, page, truths)


def _truth(example: Example, field: Field, state: FieldState) -> Truth:
    return truth_of(example, field, has_own_place=any(each.is_proved for each in state.candidates))


def _check(
    learned: Learned,
    verdicts: Mapping[str, Verdict],
    truths: Mapping[str, Truth],
    finds: Mapping[str, Mapping[int, Sequence[Match]]],
) -> bool:
    """Counts a check for each field that rules would have answered. Returns whether the model gave another value."""
    results = []
    for path, truth in truths.items():
        state = learned.fields[path]
        verdict = verdicts[path]
        if verdict.doubts:
            results += [UNKNOWN] * (not state.is_given_up)
            continue
        result = truth.judge(finds[path][verdict.rule.id] if verdict.rule else [])
        if result != UNKNOWN:
            results.append(result)
            state.checks += 1
            state.disagreements += result not in (RIGHT, BOTH_EMPTY)
    is_surprise = not set(results) <= {RIGHT, BOTH_EMPTY, EXTRA, UNKNOWN}
    if is_surprise:
        learned.streak = 0
        learned.idle_asks = 0
    elif UNKNOWN not in results:
        learned.streak += 1
    return is_surprise


def _score(candidate: Candidate, place: int, truth: Truth, found: Sequence[Match]) -> None:
    result = truth.judge(found)
    candidate.record = candidate.record[:place] + result + candidate.record[place + 1 :]
    if result == RIGHT:
        candidate.answers = list(dict.fromkeys([*candidate.answers, answer_digest(found)]))[:2]


def _needs_rules(state: FieldState, place: int) -> bool:
    if state.said[place] != GIVEN:
        return False
    if state.said.count(GIVEN) <= _PAGES_SEARCHED:
        return True
    # A rule that is seldom right, and not on the examples next to this one, was right here by chance.
    right = [each.record for each in state.candidates if each.record[place] == RIGHT]
    around = slice(max(0, place - 1), place + 2)
    return not any(each.count(RIGHT) > each.count(WRONG) or each[around].count(RIGHT) > 1 for each in right)


def _add_rules(
    learned: Learned, field: Field, example: Example, truth: Truth, earlier: Iterable[Example]
) -> dict[int, Sequence[Match]]:
    """Returns what the new rules find on the example."""
    state = learned.fields[field["path"]]
    kept = [each.rule for each in state.candidates]
    rules = [rule for rule in fitting_rules(field, example.page, truth) if rule not in kept]
    if not rules:
        return {}
    trials = [(each.page, _truth(each, field, state)) for each in earlier if each.page.order in learned.examples]
    first_id = state.next_id
    finds: dict[int, Sequence[Match]] = {}
    for rule in rules:
        candidate = Candidate(state.next_id, rule, UNKNOWN * len(learned.examples), [])
        state.next_id += 1
        for page, given in [*trials, (example.page, truth)]:
            finds[candidate.id] = matches(rule, field, page)
            _score(candidate, learned.examples.index(page.order), given, finds[candidate.id])
        state.candidates.append(candidate)
    prune(state)
    if any(each.id >= first_id for each in state.candidates):
        learned.edition += 1
    return finds


def _note_values(field: Field, state: FieldState, page: Page, place: int, finds: Mapping[int, Sequence[Match]]) -> None:
    """Confirms the features of the values that the model gave, or counts those of the values that it passed over."""
    wanted = RIGHT if state.said[place] == GIVEN else EXTRA
    distinct = {
        tuple((match.found.position, match.found.node) for match in finds[each.id]): finds[each.id]
        for each in state.candidates
        if each.record[place] == wanted
    }
    features = mentions(labels_of(field, state), page) if state.said[place] == NOT_GIVEN else set()
    for found in distinct.values():
        major, minor = value_features(field, page, found)
        features |= major | {answer_digest(found)} | (minor if wanted == RIGHT else set())
    if wanted == RIGHT:
        state.confirmed = _latest(state.confirmed, features, _MOST_CONFIRMED)
    else:
        state.refused |= {feature: state.refused.get(feature, 0) + 1 for feature in sorted(features)}
    unconfirmed = [each for each in state.refused.items() if each[0] not in state.confirmed]
    state.refused = dict(unconfirmed[-_MOST_CONFIRMED:])


def _note_items(
    schema: Sequence[Field],
    learned: Learned,
    place: int,
    truths: Mapping[str, Truth],
    finds: Mapping[str, Mapping[int, Sequence[Match]]],
) -> None:
    """Confirms the order of a list's fields, if the best rules made the model's items."""
    for paths in lists_of(schema):
        found = {}
        for path in filter(truths.__contains__, paths):
            state = learned.fields[path]
            right = [finds[path][each.id] for each in state.candidates if each.record[place] == RIGHT]
            if right or state.said[place] == NOT_GIVEN:
                found[path] = right[0] if right else []
        if len(found) == len(paths) and has_same_items(found, truths):
            order = steps({path: [each.found.position for each in found[path]] for path in paths})
            state = learned.fields[paths[0]]
            state.confirmed = _latest(state.confirmed, order, _MOST_CONFIRMED)


def _note_page(schema: Sequence[Field], learned: Learned, page: Page, truths: Mapping[str, Truth]) -> None:
    features = set[int]().union(*page_features(schema, page))
    # Where the model gave nothing for a field, it takes a second page to rule out an omission.
    is_complete = all(truth.values for truth in truths.values())
    sure = features if is_complete else features.intersection(learned.seen + learned.sure)
    learned.sure = _latest(learned.sure, sure, _MOST_FEATURES)
    learned.seen = _latest([each for each in learned.seen if each not in sure], features - sure, _MOST_FEATURES // 2)


def _latest(old: Sequence[int], new: Iterable[int], most: int) -> list[int]:
    fresh = set(new)
    return [*(each for each in old if each not in fresh), *sorted(fresh)][-most:]
