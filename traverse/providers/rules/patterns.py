"""Rules that are regular expressions, and text anchors, which become them."""

import re
from collections.abc import Iterator
from itertools import islice

import regex

from traverse.base.patterns import lazy_re
from traverse.base.prepared import OMISSION
from traverse.providers.rules.rule import Rule, compile_pattern
from traverse.providers.rules.spans import Span, lead_in, span, unmarked, within

_QUICK_S = 0.02
_ROW_OR_ITEM = lazy_re(r"[ \t>]*(?:\||[-+*•] |[0-9]+[.)] )")


class Pattern:
    def __init__(self, rule: Rule, timeout_s: float) -> None:
        self._anchored = rule.pattern is None
        self._pattern = compile_pattern(rule.pattern or _between(rule.after, rule.before))
        self._timeout_s = timeout_s
        # Each match goes on from the last, so a heading opens a run of them and not just one.
        self._chained = r"\G" in (rule.pattern or "")

    def find(self, text: str) -> Iterator[Span | None]:
        """Raises `TimeoutError` if the pattern is too slow on this text."""
        return self._spans(text, self._matches(text, 0))

    def find_below(self, context: str, text: str) -> Iterator[Span | None]:
        """The values in a text, for a pattern that may look back at a heading or header in its context."""
        above = lead_in(context)
        shift = len(above)
        whole = above + text
        matches = self._matches(whole, 0)
        adjoins = not (context.endswith((OMISSION, "|")) or _ROW_OR_ITEM.match(text))
        if not (adjoins or self._chained) and any(match.start() < shift < match.end() for match in matches):
            # Such a match wants the first value below a heading, and that is in the text which was left out.
            matches = self._matches(whole, shift)
        return (within(text, shift, found) for found in self._spans(whole, matches))

    def _spans(self, text: str, matches: list[regex.Match[str]]) -> Iterator[Span | None]:
        for match in matches:
            if "value" in self._pattern.groupindex:
                group = self._pattern.groupindex["value"]
            else:
                groups = range(1, self._pattern.groups + 1)
                group = next((number for number in groups if match[number] is not None), min(1, len(groups)))
            value = match[group]
            if value:
                # A group in a look-around lies outside the match, and the excerpt must show it.
                start = min(match.start(), match.start(group))
                end = max(match.end(), match.end(group))
                yield span(text, start, end, match.start(group), unmarked(value) if self._anchored else value)

    def _matches(self, text: str, start: int) -> list[regex.Match[str]]:
        # A text has at most two matches a character, unless `\K` in a look-behind makes the search go round.
        most = 2 * len(text) + 1
        # Releasing the interpreter lock means queueing for it again after every match, and the timeout counts that
        # wait. So only a pattern that proves slow is run that way, which lets the worker's other threads go on.
        try:
            quick = min(_QUICK_S, self._timeout_s)
            return list(islice(self._pattern.finditer(text, start, concurrent=False, timeout=quick), most))
        except TimeoutError:
            return list(islice(self._pattern.finditer(text, start, concurrent=True, timeout=self._timeout_s), most))


def _between(after: str | None, before: str | None) -> str:
    if after and before:
        # The value starts at the last opening anchor, so one that is never closed does not swallow the next.
        return rf"{_anchor(after)}\s*+(?P<value>(?:(?!{_anchor(after)}).)*?)\s*?{_anchor(before)}"
    if after:
        return rf"{_anchor(after)}\s*+(?P<value>.*)"
    return rf"(?:^|\G)(?P<value>.*?)\s*?{_anchor(before or '')}"


def _barred_beside(edge: str) -> str:
    if _is_cased(edge):
        return r"\p{L}"
    return "#" if edge == "#" else ""


def _anchor(text: str) -> str:
    """Any white space matches any other, and an anchor does not match inside a longer word, nor `#` inside `##`."""
    pattern = "".join(_piece(piece) for piece in re.split(r"(\s+)", text))
    first = _barred_beside(text[0])
    last = _barred_beside(text[-1])
    return (first and f"(?<!{first})") + pattern + (last and f"(?!{last})")


def _piece(piece: str) -> str:
    if not piece.isspace():
        return regex.escape(piece)
    return r"(?:\A|[^\S\n]*+\n\s*+|\Z)" if "\n" in piece else r"(?:\A|\s++|\Z)"


def _is_cased(character: str) -> bool:
    """Scripts without case, such as Chinese, mostly put no spaces between words either."""
    return character.lower() != character.upper()
