"""Remembering the start of a URL gives what parsing all of it would."""

from ada_url import parse_url
from hypothesis import given, settings
from hypothesis import strategies as st

from traverse.net.authority import Authority, authority, request_target

PIECES = ["a.example", "A", "0x7f.1", "[::1]", ":", "80", "443", "/", "\\", "@", "?", "#", "\t", " ", ".", "é", "%41"]


def outcome(parse, url):
    try:
        return parse(url)
    except ValueError:
        return None


@given(st.sampled_from(["http://", "https://", "http:/", " HTTP://"]), st.lists(st.sampled_from(PIECES), max_size=7))
def test_a_cached_authority_is_that_of_the_whole_url(scheme, pieces):
    url = scheme + "".join(pieces)

    assert outcome(authority, url) == outcome(lambda url: Authority(**parse_url(url, Authority._fields)), url)


@settings(max_examples=500)
@given(st.lists(st.sampled_from([*"/.?a", "%2e", "%2E", "/.."]) | st.characters(max_codepoint=0xFF), max_size=6))
def test_a_request_target_is_what_the_parser_gives(pieces):
    url = "https://a.example/" + "".join(pieces)
    parts = parse_url(url, ("pathname", "search"))

    assert request_target(url) == parts["pathname"] + parts["search"]
