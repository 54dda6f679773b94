"""An excerpt with the text around it, which shows whether its edges cut a word or a number."""

import html
import re
import unicodedata
from collections.abc import Callable
from typing import NamedTuple

_MARGIN = 48
_FRACTION = re.compile("(?<=\\d)(?=[¼-¾⅐-⅞])")
_POWER = re.compile("(?<=\\d)(?=[²³¹⁰⁴-⁹])")
_OTHER_DIGIT = re.compile(r"[^\D0-9]")
_ENTITY = re.compile(r"&#?\w{2,8};")
_LINK_TARGET = re.compile(r"\]\((?:[^()\s]|\([^()\s]*+\)){0,2000}+(?: \"[^\"\n]{0,300}\")?\)")
# These spaces only ever join, so they stay apart from the plain one.
_JOINING_SPACE = re.compile("([\xa0\u2007\u2009\u202f])")
_MARKS = str.maketrans(
    {
        **dict.fromkeys("‘’‚‛ʼ´′٬", "'"),
        **dict.fromkeys("‐‑−", "-"),
        **dict.fromkeys("‒—―", "–"),
        **dict.fromkeys("™®©\\\xad\u200b\u200c\u200d\u200e\u200f\u061c\u2060\ufe0f\ufeff"),
        "⁄": "/",
        "٫": ".",
        "٪": "%",
    }
)
_MARK = re.compile(f"[{re.escape(''.join(map(chr, _MARKS)))}]")


class Excerpt(NamedTuple):
    """What a provider quoted, between the nearest characters on each side."""

    before: str
    quoted: str
    after: str

    def map(self, rewrite: Callable[[str], str]) -> "Excerpt":
        """Each part rewritten on its own, so that the edges stay known."""
        return Excerpt(rewrite(self.before), rewrite(self.quoted), rewrite(self.after))

    @property
    def text(self) -> str:
        return "".join(self)

    @property
    def start(self) -> int:
        return len(self.before)

    @property
    def end(self) -> int:
        return len(self.before) + len(self.quoted)


def excerpt_at(text: str, start: int, end: int) -> Excerpt:
    """The excerpt `text[start:end]`, in plain characters."""
    before = text[max(start - _MARGIN, 0) : start]
    return Excerpt(plain(before), plain(text[start:end]), plain(text[end : end + _MARGIN]))


def plain(text: str) -> str:
    """The text with ASCII digits, one form of each mark, and no escapes or invisible characters."""
    if "&" in text:
        text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    if text.isascii():
        return text.replace("\\", "")
    if _MARK.search(text) or not unicodedata.is_normalized("NFKC", text.replace("\xa0", " ")):
        text = _with_plain_marks(_POWER.sub("^", _FRACTION.sub(" ", text)))
        parts = _JOINING_SPACE.split(text)[::2]
        text = _with_plain_marks("\xa0".join(unicodedata.normalize("NFKC", part) for part in parts))
    return _OTHER_DIGIT.sub(lambda digit: str(int(digit[0])), text)


def _with_plain_marks(text: str) -> str:
    # Marks are few, and `translate` is slow for each character that it leaves alone.
    return _MARK.sub(lambda mark: mark[0].translate(_MARKS), text)


def without_link_targets(text: str) -> str:
    """Markdown as a reader sees it, without the addresses of its links."""
    return _LINK_TARGET.sub("]", text) if "](" in text else text
