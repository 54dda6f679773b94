import ast
import re
from pathlib import Path
from typing import get_args

import pytest

from tasks.model import remedies, stored
from tasks.model.reports import SNAPSHOT_ARCHIVED
from tasks.model.stored_run import RunStop
from tasks.results.reasons import REASONS, STOPS, WARNINGS, drop_words, note_words, reason_words
from traverse.base.notices import Code
from traverse.engine.cost_guard import Stop
from traverse.fetch.outcomes import ErrorKind
from traverse.grounding.losses import NOT_DECLARED, NOT_VERBATIM

ROOT = Path(__file__).parents[3]
# Each call that is given a reason, with the reason's place among its arguments.
GIVERS = {"Dropped": 1, "Row": 3, "Broke": 0, "SourceUnread": 0, "FetchError": 0, "_unread": 2, "end": 2}
CODE = re.compile(r"[a-z]+(-[a-z0-9]+)*")


def literals(node):
    """The strings that an expression may come to."""
    match node:
        case ast.Constant(value=str(text)) if CODE.fullmatch(text):
            return {text}
        case ast.IfExp():
            return literals(node.body) | literals(node.orelse)
        case ast.BoolOp():
            return set().union(*map(literals, node.values))
    return set()


def nodes(*folders):
    for folder in folders:
        for path in (ROOT / folder).rglob("*.py"):
            yield from ast.walk(ast.parse(path.read_text()))


def reasons_in_the_source():
    found = set()
    for node in nodes("tasks", "storage", "traverse/fetch", "traverse/engine"):
        if isinstance(node, ast.Call):
            name = getattr(node.func, "id", getattr(node.func, "attr", None))
            if name in GIVERS:
                given = node.args[GIVERS[name] :][:1] + [each.value for each in node.keywords if each.arg == "reason"]
                found = found.union(*map(literals, given))
        elif isinstance(node, ast.Assign) and getattr(node.targets[0], "id", None) == "reason":
            found |= literals(node.value)
    return found


def test_every_reason_in_the_source_has_words():
    written = reasons_in_the_source()
    named = {stored.NOT_TRIED, stored.NOT_SELECTED, stored.SITEMAP, stored.DUPLICATE, SNAPSHOT_ARCHIVED}
    listed = {*get_args(ErrorKind), *RunStop, *remedies.REMEDIES, "no-usable-answer"}

    assert {"worker-died", "no-bucket", "max-pages", "snapshot-damaged", "missing-tool-call", "excluded"} <= written
    assert (written | named | listed) - REASONS.keys() == {"http-error", "http-404"}
    assert STOPS.keys() == set(RunStop)
    assert WARNINGS.keys() == {code.partition("/")[2] for code in Code}


def test_every_reason_in_the_manual_has_words():
    statuses = (ROOT / "docs/results.md").read_text().partition("## Statuses")[2].partition("\n## ")[0]
    cells = "".join(line.split("|")[3] for line in statuses.splitlines() if line.startswith("| `"))

    assert set(re.findall(r"`([a-z0-9-]+)`", cells)) - REASONS.keys() == {"http-404", "stop"}


@pytest.mark.parametrize(
    "reason", [*REASONS, *(f"http-{status}" for status in (304, 401, 404, 408, 429, 451, 503, 999))]
)
def test_words_have_a_cause_and_a_remedy(reason):
    cause, remedy, _ = reason_words(reason)

    assert " " in cause
    assert " " in remedy
    assert "upgrade" not in remedy
    assert remedy.count("`") % 2 == 0


@pytest.mark.parametrize(("stop", "key"), remedies.SPEND_KEYS.items())
def test_the_remedy_names_the_limit_that_stopped_the_page(stop, key):
    reason = (
        "max-provider-calls" if stop in (Stop.MAX_PROVIDER_CALLS, Stop.JOB_MAX_PROVIDER_CALLS) else "max-total-tokens"
    )

    words = reason_words(reason, f"a call failed; {remedies.spend_remedy(stop)}")

    assert words == ("a limit on spend was reached", f"raise {key}", "a call failed")


def test_a_detail_is_kept_unless_the_words_say_it():
    assert reason_words("max-chunks", remedies.REMEDIES["max-chunks"]).detail == ""
    assert reason_words("network", "refused; twice").detail == "refused; twice"


def test_what_a_later_release_stored_is_still_said():
    assert reason_words("brand-new").cause == "brand new"
    assert note_words("brand-new", {"url": "u", "count": 1, "detail": "d"}) == "brand-new: u d"


def test_each_kind_of_drop_has_its_own_remedy():
    words = [drop_words(reason) for reason in (NOT_VERBATIM, NOT_DECLARED, "it has no field path")]

    assert len({each.remedy for each in words}) == 3
    assert words[2].detail == "it has no field path"


@pytest.mark.parametrize(
    ("status", "calls", "reused", "lacks"),
    [
        ("failed", 1, 0, []),
        ("partial", 0, 0, []),
        ("partial", 1, 0, ["sku"]),
        ("partial", 0, 1, ["sku"]),
        ("success", 0, 0, ["sku"]),
    ],
)
def test_an_older_row_lacks_a_field_only_if_it_was_read(status, calls, reused, lacks):
    extracted = stored.Extracted("", 0, "digest", "ref", [], "", lacks_required=["sku"])
    row = stored.Row(0, "u", stored.Status(status), extracted=extracted, spend=stored.Spend(calls), reused=reused)

    assert row.lacks_required == lacks
