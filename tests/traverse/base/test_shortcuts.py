"""The quick ways through the small shared parts give what the general ways give."""

import hashlib
from enum import StrEnum

import pytest

from traverse.base import canonical_json
from traverse.base.hashing import sha256_hex
from traverse.base.patterns import lazy_re, lazy_regex
from traverse.base.references import is_identity, is_reference


class Name(StrEnum):
    B = "b"


@pytest.mark.parametrize("size", [0, 2047, 2048, 4094, 4095, 64_000, 64_001])
def test_a_hash_in_pieces_is_that_of_the_whole(size):
    data = (bytes(range(251)) * 300)[:size]
    assert sha256_hex(data) == hashlib.sha256(data).hexdigest()


@pytest.mark.parametrize(
    "value",
    [
        "".join(map(chr, range(0x100))) + "\u2028😀",
        *[0.0001, 0.00012345, 0.00001, 0.1 + 0.2, -1234567890123.25, 2**52 - 0.5, 1.0, 1e21, 2**53 - 1],
        {"b": None, "B": True, "": [], "a\n": {}},
        {Name.B: 1, "a": 2},
    ],
)
def test_a_list_is_spelt_as_a_tuple_is_which_never_takes_the_quick_way(value):
    assert canonical_json.dumps([value]) == canonical_json.dumps((value,))
    assert canonical_json.digest([value]) == canonical_json.digest((value,))


@pytest.mark.parametrize("value", ["\ud800", ["\ud800"], "x" * 9, ["x" * 7]])
def test_half_a_pair_and_too_long_a_text_are_refused(value):
    with pytest.raises(canonical_json.InvalidJson):
        canonical_json.dumps(value, max_length=10)


@pytest.mark.parametrize(
    ("query", "is_harmless"),
    [
        ("url=https%3A%2F%2Fshop.example%2Fa", True),
        ("url=https%3A%2F%2Fme%3Apw%40shop.example%2F", False),
        ("url=https%3A%2F%2Fshop.example%2F%3F%2574oken%3D1", False),
        ("url=a%2Fb&token=1", False),
        ("api%2Dkey=1", False),
        ("url=a%2Fb&h=Bearer+abc", False),
    ],
)
def test_escapes_hide_no_credential(query, is_harmless):
    assert is_reference(f"traverse-snapshot:a?{query}") is is_harmless


def test_an_identity_has_at_most_256_characters():
    assert is_identity("a" * 256)
    assert not is_identity("a" * 257)


@pytest.mark.parametrize("lazy", [lazy_re, lazy_regex])
def test_a_pattern_is_compiled_only_when_it_is_used(lazy):
    broken = lazy("(")
    assert lazy("b+").sub("-", "abba") == "a-a"
    with pytest.raises(Exception, match="missing"):
        broken.match("a")
