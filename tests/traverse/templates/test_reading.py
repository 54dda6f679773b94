"""The shortcuts in reading a page, and what they must leave alone."""

from zlib import crc32

import pytest

from tests.traverse.templates.group import page_of
from traverse.templates.features import page_features
from traverse.templates.layout import layout_of
from traverse.templates.reading import Reader
from traverse.templates.state import Candidate, FieldState, Learned

HTML = """<h1>Lamp</h1><p class="offer"><b>1,234</b></p><p class="again">1,234</p><p class="labelled">Price: 1,234</p>
<ul><li><i>5</i></li><li><i>6</i></li></ul>"""


def reader_of(path, *rules):
    candidates = [Candidate(number, rule, "", []) for number, rule in enumerate(rules)]
    return Reader([{"path": path, "type": "number"}], Learned(fields={path: FieldState(candidates)}))


@pytest.mark.parametrize(
    ("path", "chosen", "other", "is_same"),
    [
        ("price", {"css": "b"}, {"css": "p.offer"}, True),
        ("price", {"css": "b"}, {"css": "p.again"}, False),
        ("price", {"css": "b"}, {"css": "b", "decimal": ","}, False),
        ("price", {"css": "b", "value": 1}, {"css": "b", "value": True}, False),
        ("price", {"css": ".labelled", "pattern": r"\d.*"}, {"css": ".labelled", "pattern": "Price: (.*)"}, False),
        ("price", {"css": "li"}, {"css": "li", "nth": 1}, False),
        ("price", {"css": "h2"}, {"css": "h3"}, False),
        ("offers[].price", {"css": "i"}, {"css": "li > i"}, True),
        ("offers[].price", {"css": "i"}, {"css": "li"}, False),
    ],
)
def test_rules_are_interchangeable_only_if_they_give_the_same_values_and_excerpts(path, chosen, other, is_same):
    reader = reader_of(path, chosen, other)

    same = reader.interchangeable({path: 0}, reader.finds(page_of(0, HTML)))

    assert same == {path: [0, 1] if is_same else [0]}


def test_each_rule_reads_one_text_in_its_own_notation():
    reader = reader_of("price", {"css": "b", "decimal": "."}, {"css": "b", "decimal": ","}, {"css": "b", "value": 7})

    finds = reader.finds(page_of(0, HTML))["price"]

    assert [match.key for (match,) in finds.values()] == ["1234", "1.234", "7"]


def test_a_layout_has_the_hashes_that_stored_templates_have():
    page = page_of(0, '<div id="item12" class="a\nb\0">x<!-- c --><p class>y</p><p id="7">z</p></div>')
    names = ["html body", "body div a\nb\ufffd item", "div p", "div p "]

    assert layout_of(page.elements.tree) == sorted(crc32(name.encode()) for name in names)


def test_a_copy_of_what_is_learned_shares_nothing():
    learned = reader_of("price", {"css": "b"}).learned
    learned.examples.append(("2026", 1))
    learned.fields["price"].refused[5] = 1

    copy = learned.copy()
    assert copy == learned
    copy.fields["price"].candidates[0].answers.append(1)

    assert learned.fields["price"].candidates[0].answers == []


def test_rules_that_look_in_the_same_places_do_not_change_what_the_others_find():
    narrowings = [{"nth": -1}, {"beside": "5"}, {"pattern": "5"}, {}, {"own": True}, {"nth": 3}]
    reader = reader_of("price", *({"css": "li"} | each for each in narrowings))

    finds = reader.finds(page_of(0, HTML))["price"]

    assert [[match.key for match in found] for found in finds.values()] == [["6"], ["6"], ["5"], ["5", "6"], [], []]


@pytest.mark.parametrize("line", ["Sale price: 5", "Weight 5 kg"])
def test_the_first_line_has_the_features_of_any_other(line):
    first = page_features([], page_of(0, f"<p>{line}</p><p>More</p>"))
    later = page_features([], page_of(0, f"<p>More</p><p>{line}</p>"))

    assert first.lines
    assert first == later
