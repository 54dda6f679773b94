"""Templates' work on parsed pages. It runs in child processes, and a page's tree never leaves them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from hashlib import sha256
from typing import Any, NamedTuple, overload

import msgspec

from tasks.model.templates import KnownGroup, Learning, PageReading, Shape
from tasks.runtime import parsing
from traverse.base.prepared import PreparationFailed, Prepared, PrepareOptions, Span
from traverse.base.schema import Field
from traverse.base.utf16 import Units
from traverse.engine.dispatch import call_provider
from traverse.engine.division import Division, list_or_field
from traverse.engine.requests import RequestBuilder
from traverse.engine.selecting import with_selected
from traverse.fetch.canonical import Content, content_of
from traverse.fetch.snapshot import Snapshot
from traverse.grounding.answer import Item
from traverse.providers.rules.provider import RulesProvider
from traverse.providers.rules.rule import Rule
from traverse.templates.decision import lacks_examples
from traverse.templates.examples import Example
from traverse.templates.layout import is_alike, layout_of
from traverse.templates.learner import learn
from traverse.templates.page import Page
from traverse.templates.parts import is_conclusive, part
from traverse.templates.reading import Reader
from traverse.templates.state import Choice, Learned

_RULE_TIMEOUT_S = 5.0


class Question(NamedTuple):
    """What a job's templates depend on."""

    schema: Sequence[Field]
    options: PrepareOptions


class Source(NamedTuple):
    """A page that was prepared before, and the digest that its text had."""

    n: int
    snapshot: Snapshot
    text_digest: str


class Answered(NamedTuple):
    source: Source
    proposals: list[dict[str, Any]]


class Parsed(NamedTuple):
    prepared: Prepared
    content: Content | None
    shape: Shape | None = None
    read: PageReading | None = None


def prepare_and_read(question: Question, n: int, snapshot: Snapshot, groups: Sequence[KnownGroup]) -> Parsed:
    """Prepares an HTML page and, from the same parse, finds its layout and reads it with its group's rules."""
    prepared = parsing.prepare_snapshot(snapshot, question.options, mapped=True)
    shape = None
    page_reading = None
    if prepared.elements:
        shape = Shape(layout_of(prepared.elements.tree))
        group = next((each for each in groups if is_alike(each.layout, shape.layout)), None)
        if group:
            shape = Shape([], group.key)
            # No fault of the rules may cost the page its text. The review reads it again, and reports the fault.
            with suppress(Exception):
                template, reader = _reader(question, group.learning)
                # The first example's rules are many, and the next examples nearly always outdate what they find.
                if not lacks_examples(reader.learned):
                    page_reading = _read(template, reader, _page(n, snapshot, prepared), prepared, None)
    content = content_of(snapshot, prepared.text, question.options)
    return Parsed(replace(prepared, elements=None), content, shape, page_reading)


def read_again(question: Question, source: Source, learning: str, choice: Choice | None) -> PageReading | None:
    """Answers with the chosen rules, or else with those that a review is likely to choose.

    Returns None if the page's text is no longer what is stored, as after an upgrade.
    """
    prepared = _prepare_again(question, source)
    if prepared is None:
        return None
    return _read(*_reader(question, learning), _page(source.n, source.snapshot, prepared), prepared, choice)


def learn_from(question: Question, learned: Learned, new: Sequence[Answered], earlier: Sequence[Answered]) -> Learned:
    """What is known of a layout once the model's new answers are taken in."""
    examples = _examples(question, new)
    return learn(question.schema, learned, examples, _ParsedOnDemand(question, earlier)) if examples else learned


class _ParsedOnDemand(Sequence[Example]):
    """Most checks agree with the rules, and then no earlier example is looked at."""

    def __init__(self, question: Question, answered: Sequence[Answered]) -> None:
        self._all = lru_cache(lambda: _examples(question, answered))

    def __len__(self) -> int:
        return len(self._all())

    @overload
    def __getitem__(self, index: int) -> Example: ...

    @overload
    def __getitem__(self, index: slice) -> Sequence[Example]: ...

    def __getitem__(self, index: int | slice) -> Example | Sequence[Example]:
        return self._all()[index]


def _examples(question: Question, answered: Sequence[Answered]) -> list[Example]:
    examples = []
    for source, proposals in answered:
        prepared = _prepare_again(question, source)
        if prepared:
            examples.append(Example(_page(source.n, source.snapshot, prepared), proposals))
    return examples


def _prepare_again(question: Question, source: Source) -> Prepared | None:
    prepared = parsing.prepare_snapshot(source.snapshot, question.options, mapped=True)
    if prepared.elements is None or sha256(prepared.text.encode()).hexdigest() != source.text_digest:
        return None
    return prepared


def _page(n: int, snapshot: Snapshot, prepared: Prepared) -> Page:
    assert prepared.elements
    return Page((snapshot.fetched_at, n), prepared.text, prepared.elements)


def _read(template: str, reader: Reader, page: Page, prepared: Prepared, choice: Choice | None) -> PageReading:
    finds = reader.finds(page)
    reading = reader.reading(page, finds)
    if choice is None:
        choice = reader.likely_choice(reading)
    division = _divide(template, reader, page, prepared, choice)
    return PageReading(reading, division, reader.interchangeable(choice, finds))


def _divide(template: str, reader: Reader, page: Page, prepared: Prepared, choice: Choice) -> Division | None:
    schema = reader.schema
    # Rules and the model would number a list's items differently, so one of them answers all of it.
    for_model = {list_or_field(field["path"]) for field in schema if field["path"] not in choice}
    ruled = [field for field in schema if list_or_field(field["path"]) not in for_model]
    if not ruled:
        return None
    units = Units(page.text)
    values = _values(_provider(template, msgspec.json.encode(reader.rules(choice))), ruled, prepared, units)
    if values is None:
        return None
    fields = tuple(field["path"] for field in schema if field not in ruled)
    if not fields:
        return Division(template, values)
    spans = part(reader.learned, list(fields), page) or ()
    conclusive = tuple(path for path in fields if spans and is_conclusive(reader.learned.fields[path], page, spans))
    places = tuple(Span(*map(units.offset, span)) for span in spans)
    return Division(template, values, fields, places, conclusive)


def _values(provider: RulesProvider, fields: Sequence[Field], prepared: Prepared, units: Units) -> list[Item] | None:
    """What the rules find in the whole text, read as one chunk. None if a limit of the provider cuts that short."""
    whole = Span(0, units.length)
    try:
        prepared = with_selected(replace(prepared, chunks=[whole]), provider.rules, provider.timeout_s, units.length)
    except PreparationFailed:
        return None
    request = RequestBuilder(fields, "html", max_content_chars=units.length).request(prepared, units, whole, 0, "")
    (outcome,) = call_provider(provider, [request])
    return [item for item in outcome.answer.items if isinstance(item, Item)] if outcome.is_whole else None


@lru_cache(maxsize=64)
def _provider(template: str, rules: bytes) -> RulesProvider:
    parsed = {path: list(map(Rule.model_validate, listed)) for path, listed in msgspec.json.decode(rules).items()}
    provider = RulesProvider(parsed, _RULE_TIMEOUT_S)
    provider.name = f"template:{template}"
    return provider


def _reader(question: Question, learning: str) -> tuple[str, Reader]:
    """With its template's id. It is kept from page to page, since most pages get the same verdicts."""
    return _kept_reader(msgspec.json.encode(question.schema), learning)


@lru_cache(maxsize=16)
def _kept_reader(schema: bytes, learning: str) -> tuple[str, Reader]:
    decoded = msgspec.json.decode(learning, type=Learning)
    return decoded.template, Reader(msgspec.json.decode(schema), decoded.learned)
