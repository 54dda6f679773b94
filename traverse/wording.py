"""A code for free text from a user's own provider or extractor. Traverse's own warnings never come here."""

import re

from traverse.notices import Code

_PREPARATION = re.compile(
    "js-shell|embedded-state|markdown preparation|extractor-reported|pdfLayout|OCR", re.ASCII | re.IGNORECASE
)


def classify(warning: str) -> Code:
    if (
        warning.startswith(("response truncated", "provider returned", "provider tool call"))
        or "provider call failed" in warning
    ):
        return Code.PROVIDER_WARNING
    if (
        warning.startswith(("dropped malformed tool item", "clamped ", "omitted non-numeric confidence"))
        or (warning.startswith("dropped ") and "proposal" in warning)
        or "normalization failed" in warning
    ):
        return Code.PROPOSAL_NORMALIZATION
    return Code.PREPARATION_WARNING if _PREPARATION.search(warning) else Code.UNCLASSIFIED
