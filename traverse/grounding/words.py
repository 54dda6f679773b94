"""Text reduced for comparing a value with its excerpt. Locating an excerpt never uses any of this."""

import re
import unicodedata

from traverse.base.json_values import SPACE
from traverse.base.patterns import lazy_regex

FREE_LEFT = r"(?<![\p{L}\p{N}])"
FREE_RIGHT = r"(?![\p{L}\p{N}])"
NEGATORS = frozenset({"not", "no", "never", "without", "cannot", "nor"})
_NEGATION_REACH = 3

_PART = r"\p{L}\p{M}\p{N}"
_WORD = lazy_regex(f"[{_PART}]+")
_CONTRACTION = lazy_regex(f"n['’]t{FREE_RIGHT}")
_NUMBER_SIGN = lazy_regex(f"{FREE_LEFT}no[.:]{SPACE}*+(?=[0-9])")
_ASTRAL = re.compile("[\U00010000-\U0010ffff]")
_BONE = lazy_regex(
    f"(?:[{_PART}]++|(?<![^{_PART}+#%-])[+#%-]|[+#%-](?![^{_PART}+#%-])|(?<=[{_PART}])[.,](?=[{_PART}]))++"
)


def compatible(text: str) -> str:
    """The text in NFKC form, with a hyphen for each minus sign."""
    return unicodedata.normalize("NFKC", text).replace("\u2212", "-")


def fold(text: str) -> str:
    """The text in lower case, with contractions and number signs spelt out, for comparing words."""
    text = compatible(text).lower()
    if "'t" in text or "’t" in text:
        text = _CONTRACTION.sub(" not", text)
    return _NUMBER_SIGN.sub(" number ", text) if "no" in text else text


def words(folded: str) -> list[str]:
    return _WORD.findall(folded)


def has_word(folded: str) -> bool:
    return _WORD.search(folded) is not None


def negated(among: list[str], index: int) -> bool:
    """Whether a negating word comes shortly before the word at `index`."""
    return not NEGATORS.isdisjoint(among[max(index - _NEGATION_REACH, 0) : index])


def skeleton(folded: str) -> str:
    """The words with the punctuation that changes their meaning, as in `c++`, `-5` or `3.5`."""
    # Other readers go unit by unit here, and half of a surrogate pair is no letter.
    return " ".join(_BONE.findall(folded if folded.isascii() else _ASTRAL.sub(" ", folded)))
