"""The shortcuts for plain URLs give what the standard's parser gives."""

from itertools import product

import pytest
from ada_url import normalize_url

from traverse.base.credentials import without_credentials
from traverse.fetch import urls

ORIGINS = ["http://a.com", "http://A.com", "http://a.com:80", "https://a.com:0444", "http://127.1", "http://a.com:"]
PATHS = ["", "/", "//a", "/a/b.html", "/a/./b", "/a/..", "/a/%2e%2e/b", "/a b", "/é", "/a\\b", "/a\n", "/a;b=c"]
ENDS = ["", "?", "?a=b&c=%2F", "?a='b'", "?a=b c", "#part"]


def test_a_url_is_normalized_as_the_standard_says():
    for url in map("".join, product(ORIGINS, PATHS, ENDS)):
        assert urls.normalize(url) == normalize_url(url).partition("#")[0]


@pytest.mark.parametrize("url", ["http://a.com:99999/a", "http://a.1/a", "http://:/a"])
def test_a_plain_url_may_still_be_invalid(url):
    assert urls.normalize(url) is None


@pytest.mark.parametrize("url", ["http://token%3Dabc/", "http://token\uff1dabc/"])
def test_a_secret_is_found_where_only_normalizing_spells_it_out(url):
    assert urls.holds_secret(url)


def test_a_url_too_long_to_remember_is_cleaned_too():
    assert without_credentials(f"/a?token={'x' * 600}&b={'y' * 600}") == f"/a?b={'y' * 600}"
