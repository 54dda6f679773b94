"""Which differences between two versions of a page are changes."""

import random

import pytest

from tasks.changes import Values, differences


def listing(*chunks):
    """Each chunk is a list of items, and each item a name and a price, either of which may be missing."""
    per_chunk = [
        [
            {"fieldPath": f"offers[].{field}", "pathIndices": [n], "candidateValue": value, "valueType": kind}
            for n, item in enumerate(items)
            for (field, kind), value in zip([("name", "string"), ("price", "number")], item, strict=True)
            if value is not None
        ]
        for items in chunks
    ]
    return Values([each for chunk in per_chunk for each in chunk], list(map(len, per_chunk)))


def found(old, new):
    return [tuple(side and side["candidateValue"] for side in sides) for _, *sides in differences(old, new)]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ([[("a", 5), ("b", 7)]], [[("a", 7), ("b", 5)]], [(5, 7), (7, 5)]),
        ([[("a", 5), ("b", 7)]], [[("a", 5), ("b", None)], [(None, 7)]], []),
        ([[("a", 5), ("b", 5)]], [[("c", 5), ("a", 5), ("b", 5)]], [(None, "c"), (None, 5)]),
        ([[("a", 5), ("b", 7)]], [[("a", 5), ("B", 7)]], [("b", "B")]),
        ([[(None, 5), (None, 7)]], [[(None, 5), (None, 8)]], [(7, 8)]),
        ([[(None, 5), (None, 5)]], [[(None, 5)]], [(5, None)]),
    ],
    ids=["swapped prices", "cut by a chunk", "inserted", "renamed", "bare values", "one of two"],
)
def test_items_are_compared_as_the_things_that_they_describe(old, new, expected):
    assert found(listing(*old), listing(*new)) == expected


def test_any_order_and_any_chunks_are_no_change():
    chance = random.Random(8)
    for _ in range(200):
        items = [(chance.choice("abcde"), chance.randint(1, 3)) for _ in range(8)]
        shuffled, cut = chance.sample(items, 8), chance.randrange(8)

        assert found(listing(items), listing(shuffled[:cut], shuffled[cut:])) == []
