"""A real model reads real pages through `openai-compatible`. Run with `make test-live`."""

import os

import pytest

from tests.support.services import MANUAL
from tests.support.shop import sliced
from tests.support.site import Site

COMMANDS = {"sql-abort.html": "ABORT", "sql-checkpoint.html": "CHECKPOINT", "sql-unlisten.html": "UNLISTEN"}


@pytest.mark.live
@pytest.mark.timeout(1200)
def test_a_real_model_extracts_grounded_values_from_three_pages(embedded):
    embedded.env["OPENAI_BASE_URL"] = os.environ["OPENAI_BASE_URL"]
    with Site(folder=MANUAL) as site:
        job = embedded.job(
            name="live",
            sources=[f"{site.url}/{page}" for page in COMMANDS],
            targetSchema=[
                {
                    "path": "command",
                    "type": "string",
                    "inferenceType": "explicit",
                    "description": "The page's title: the name of an SQL command, in capitals",
                }
            ],
            provider={
                "type": "openai-compatible",
                "model": os.environ["TRAVERSE_LIVE_MODEL"],
                "temperature": 0,
                "maxOutputTokens": 300,
            },
            extract={"links": False},
        )
        embedded.command("run", job, "--concurrency", 1, timeout=1100)

    for command, result in zip(COMMANDS.values(), embedded.results("live"), strict=True):
        text = embedded.command("text", result["preparedArtifact"]["ref"]).stdout
        print(command, [(each["candidateValue"], each["provenance"]["excerpt"]) for each in result["proposals"]])
        assert any(command in each["candidateValue"] for each in result["proposals"])
        assert all(sliced(text, each) == each["provenance"]["excerpt"] for each in result["proposals"])
        assert result["totalTokensUsed"] > 0
