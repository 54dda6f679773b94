"""Reading the operator's settings from the environment."""

import os

import pytest

from traverse.errors import Misconfigured
from worker.settings import Settings, load_settings


def load(monkeypatch, **variables):
    monkeypatch.setattr(os, "environ", variables)
    return load_settings()


def test_variables_are_read_in_any_case_and_converted(monkeypatch):
    settings = load(
        monkeypatch,
        TRAVERSE_LEASE_SECONDS="2.5",
        traverse_log_level="INFO",
        TRAVERSE_STORE_URL=" s3://bucket\n",
        TRAVERSE_SECRET_HEADERS='{"https://example.com": {"A": "b"}}',
    )

    assert (settings.lease_ms, settings.log_level, settings.store_url) == (2500, "info", "s3://bucket")
    assert settings.secret_headers == {"https://example.com": {"A": "b"}}


def test_empty_unknown_and_unprefixed_variables_change_nothing(monkeypatch):
    assert load(monkeypatch, TRAVERSE_REDIS_URL="", TRAVERSE_OTHER="1", HOME="/home", PROXY="p") == Settings()


@pytest.mark.parametrize(
    ("name", "value"),
    [("TRAVERSE_SECRET_HEADERS", "hush"), ("TRAVERSE_SECRET_HEADERS", '["hush"]'), ("TRAVERSE_LEASE_SECONDS", "hush")],
)
def test_a_wrong_value_is_refused_by_its_name_and_not_quoted(monkeypatch, name, value):
    with pytest.raises(Misconfigured, match=name) as refusal:
        load(monkeypatch, **{name: value})

    assert "hush" not in str(refusal.value)


def test_a_variable_of_spaces_counts_as_unset(monkeypatch):
    monkeypatch.setenv("TRAVERSE_REDIS_URL", " ")

    assert load_settings().embedded
