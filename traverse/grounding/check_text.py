"""Whether an excerpt shows a text, whatever its case, spacing, punctuation and Markdown."""

import re
import string
import unicodedata
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import Self

from traverse.base.patterns import lazy_regex
from traverse.grounding.excerpt import Excerpt, plain, without_link_targets
from traverse.grounding.verdicts import SUPPORTED, UNCHECKED, UNSUPPORTED, Check, best

# These scripts put no space between words, or none before a particle, so any character may end one.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_TOKEN = lazy_regex(
    rf"""(?xV1)[{_UNSPACED}]\p{{M}}*+
    | [[\p{{L}}\p{{M}}]--[{_UNSPACED}]]++ (?:\+\+|(?<=\b[cf])\#)?
    | (?:(?<![\w)%'"-])-)? [0-9]++ (?:[.,][0-9]++)*+
    | ([\p{{Sc}}★☆])\1*+
    | [%&+\p{{N}}] | [<>≤≥](?=[0-9])""",
)
_JOINED = lazy_regex(rf"(?V1)(?<=[\w--[_{_UNSPACED}]])[-.@]?[\w--[_{_UNSPACED}]]")
_JOINED_DIGITS = lazy_regex(r"(?<=[0-9])(?:[/:'][0-9]|(?<![0-9]{4})[ \xa0][0-9]{3}(?![0-9]))")
_NEGATED = lazy_regex(
    r"(?<=(?:\b(?:not|no|non|never|without|nicht|keine?|ohne|pas|sans|sin|senza|niet|geen|não|nie|не|нет)|n't)"
    r"[ \xa0*]{1,4}(?:(?:currently|yet|longer|more|mehr) )?)\p{L}"
)
_IDENTIFIER = lazy_regex(r"[+(]*+[0-9][0-9 \xa0()./-]*+")
_SHORTEST_IDENTIFIER = 7
_ADDRESS_GOES_ON = lazy_regex(r"[/?#=&%_]?[a-z0-9]")
# No token takes in one of these characters, or reads differently for having it as a neighbour.
_BEFORE_A_PASSAGE = ("", " ", "\n", "*", "[", "(", "|")
_AFTER_A_PASSAGE = re.compile(r"[.,:;]?(?:[ \n*\])|]|\Z)")
_BETWEEN_WORDS = string.punctuation + " \n"
_ACCENT = lazy_regex("[\u0300-\u036f]")
_YES = "yes|true|ja|oui|sí|sì|sim|tak|ano|evet|да|はい|是"
_NO = "no|false|nein|non|não|nee|nej|nie|hayır|нет|いいえ|否"
# The word must stand as an answer, which it does not in `No smoking` or `No. 5`.
_TRUTH = lazy_regex(
    rf"(?<![\w-])(?:(?P<yes>{_YES})|{_NO})(?![.:] ?[0-9])(?=[ *_]*+(?:$|[\n|,.;!()\]\"'–]|- ))|(?P<yes>[✓✔✅☑])|[✗✘❌]"
)


def _fold(text: str) -> str:
    # Turkish pairs the dotted and dotless i otherwise than `casefold` does.
    return text.casefold().replace("i\u0307", "i").replace("ı", "i")


def _is_joined(text: str, end: int) -> bool:
    """Whether the word or number that ends here may go on."""
    return bool(_JOINED.match(text, end) or (text[end - 1].isdigit() and _JOINED_DIGITS.match(text, end)))


def _stands_clear(text: str, start: int, end: int) -> bool:
    """Whether `_Tokens` is sure to read this passage as it would alone, and both of its edges as certain."""
    before = text[:start]
    if before[-1:] not in _BEFORE_A_PASSAGE or not _AFTER_A_PASSAGE.match(text, end):
        return False
    last_word_end = len(text[:end].rstrip(".!?)"))
    if not (text[start].isalnum() and text[last_word_end - 1].isalnum()) or _is_joined(text, last_word_end):
        return False
    before = before.rstrip(_BETWEEN_WORDS)
    if before and (not before[-1].isalnum() or _is_joined(text, len(before))):
        return False
    return not _NEGATED.match(text, start)


class _Tokens:
    """A text's words, numbers and meaningful signs, run together, with the places where each starts and ends."""

    def __init__(self, excerpt: Excerpt) -> None:
        text = excerpt.text
        first = excerpt.start
        last = excerpt.end
        self.words: list[str] = []
        # By offset in `letters`: whether the edge is certainly that of a word.
        self._starts: dict[int, bool] = {}
        self._ends: dict[int, bool] = {}
        parts = []
        offset = 0
        is_joined = False
        for token in _TOKEN.finditer(text):
            start, end = token.span()
            if start >= last:
                break
            is_clear = not is_joined
            is_joined = text[end - 1].isalnum() and _is_joined(text, end)
            if start < first or end > last:
                continue
            word = "and" if token[0] == "&" else token[0]
            # `1 2` is not `12`.
            if self.words and self.words[-1][-1].isdigit() and word[0].isdigit():
                parts.append(" ")
                offset += 1
            self._starts[offset] = is_clear and not _NEGATED.match(text, start)
            offset += len(word)
            self._ends[offset] = not is_joined
            parts.append(word)
            self.words.append(word)
        self.letters = "".join(parts)

    def find(self, letters: str) -> Iterator[Check]:
        """A result for each place where the letters are whole tokens."""
        start = self.letters.find(letters)
        while start >= 0:
            end = start + len(letters)
            if start in self._starts and end in self._ends:
                yield SUPPORTED if self._starts[start] and self._ends[end] else UNCHECKED
            start = self.letters.find(letters, start + 1)


class Words:
    """An excerpt read as text."""

    def __init__(self, excerpt: Excerpt) -> None:
        self._excerpt = excerpt.map(_fold)
        self._views: list[_Tokens] = []

    @classmethod
    def of(cls, text: str) -> Self:
        """A text that stands alone."""
        return cls(Excerpt("", plain(text), ""))

    def check(self, value: str) -> Check:
        """Supported if the value is there as whole words, and unchecked if it may be a rewording of them."""
        folded = _fold(plain(value)).strip()
        if self._has_verbatim(folded):
            return UNSUPPORTED if self._cuts_address(folded) else SUPPORTED
        wanted = _tokens_of(folded)
        if not wanted.letters:
            if not folded:
                return UNCHECKED
            return SUPPORTED if folded in self._excerpt.quoted else UNSUPPORTED
        found = best(check for view in self._read() for check in view.find(wanted.letters))
        if found == SUPPORTED and self._cuts_address(folded):
            return UNSUPPORTED
        if found != UNSUPPORTED:
            return found
        if self._has_identifier(folded):
            return SUPPORTED
        return UNCHECKED if self._vocabulary.issuperset(map(_unaccented, wanted.words)) else UNSUPPORTED

    def check_truth(self, value: bool) -> Check:
        """Judged only where the excerpt says yes or no, and not both."""
        excerpt = self._excerpt
        sides = set()
        for answer in _TRUTH.finditer(excerpt.text):
            if excerpt.start <= answer.start() and answer.end() <= excerpt.end:
                if _NEGATED.match(excerpt.text, answer.start()):
                    return UNCHECKED
                sides.add(bool(answer["yes"]))
        if len(sides) != 1:
            return UNCHECKED
        return SUPPORTED if value in sides else UNSUPPORTED

    def _has_verbatim(self, value: str) -> bool:
        """Most values are copied from their excerpt, and need no tokens to be found in it."""
        excerpt = self._excerpt
        place = excerpt.quoted.find(value)
        start = excerpt.start + place
        return bool(value) and place >= 0 and _stands_clear(excerpt.text, start, start + len(value))

    def _read(self) -> list[_Tokens]:
        """The excerpt as it is written and, if that differs, as a reader sees it."""
        if not self._views:
            self._views.append(_Tokens(self._excerpt))
            visible = self._excerpt.map(without_link_targets)
            if visible.quoted != self._excerpt.quoted:
                self._views.append(_Tokens(visible))
        return self._views

    @cached_property
    def _vocabulary(self) -> set[str]:
        return {"and", *map(_unaccented, self._read()[0].words)}

    @cached_property
    def _identifiers(self) -> set[str]:
        excerpt = self._excerpt
        found = set()
        for run in _IDENTIFIER.finditer(excerpt.text):
            if _is_decimal(run[0]):
                continue
            digits = _digits(run[0])
            if digits == _digits(
                excerpt.quoted[max(run.start() - excerpt.start, 0) : max(run.end() - excerpt.start, 0)]
            ):
                found.add(digits)
        return found

    def _cuts_address(self, value: str) -> bool:
        """Whether the value is a URL that the text only has the beginning of."""
        if "://" not in value:
            return False
        rests = self._excerpt.text.split(value)[1:]
        return bool(rests) and all(_ADDRESS_GOES_ON.match(rest) for rest in rests)

    def _has_identifier(self, value: str) -> bool:
        """Phone numbers and ISBNs are the same however their digits are grouped."""
        if not _IDENTIFIER.fullmatch(value) or _is_decimal(value):
            return False
        digits = _digits(value)
        return len(digits) >= _SHORTEST_IDENTIFIER and digits in self._identifiers


def _is_decimal(run: str) -> bool:
    return run.rstrip(". ").count(".") == 1


@lru_cache(maxsize=1024)
def _tokens_of(folded: str) -> _Tokens:
    """Cached, because every excerpt of an enum is compared with all its options."""
    return _Tokens(Excerpt("", folded, ""))


def _digits(text: str) -> str:
    return "".join(filter(str.isdigit, text))


def _unaccented(word: str) -> str:
    return word if word.isascii() else _ACCENT.sub("", unicodedata.normalize("NFD", word))
