"""Which URLs belong to a crawl, and which of its pages are extracted from."""

import fnmatch
import re
from collections import Counter
from collections.abc import Sequence
from typing import Literal
from urllib.parse import unquote, urlsplit

from traverse.fetch import urls
from traverse.fetch.origins import Origins, aliases, named_origin, over_https

Refusal = Literal["off-origin", "excluded", "not-included", "trap"]

_MAX_URL_CHARS = 4096
_MAX_SEGMENTS = 40


class Scope:
    """An origin and any further `origins`, narrowed by patterns in which only `*` is special.

    A pattern is matched against the path, with and without the query, or against the whole URL if it is one.
    """

    def __init__(
        self, origin: str, include: Sequence[str] = (), exclude: Sequence[str] = (), origins: Sequence[str] = ()
    ) -> None:
        self.origin = origin
        # Whether the seed redirects to `www` is not known when `include` is checked, so either name is followed.
        named_aliases = aliases(origin).intersection(map(named_origin, include))
        self._further = Origins([*origins, *named_aliases])
        self._include = _compile(include)
        self._exclude = _compile(exclude)

    def has_origin(self, origin: str) -> bool:
        """Whether the crawl follows links to this origin."""
        return origin == self.origin or origin in self._further

    def secured(self, url: str) -> str:
        """An `http://` link to a host that is crawled over HTTPS only, as `https://`. Any other link as it is."""
        if not url.startswith("http:") or url.startswith(f"{self.origin}/"):
            return url
        origin = urls.origin(url)
        return over_https(url) if self.has_origin(over_https(origin)) and not self.has_origin(origin) else url

    def refusal(self, url: str) -> Refusal | None:
        """Why a normalized URL is left out, or None if it is admitted."""
        origin = self.origin if url.startswith(f"{self.origin}/") else urls.origin(url)
        if not (self.has_origin(origin) and url.startswith(f"{origin}/")):
            return "off-origin"
        target = url[len(origin) :]
        path, _, query = target.partition("?")
        if self._include or self._exclude:
            spellings = _spellings(origin, target)
            if self._exclude and _matches(self._exclude, spellings):
                return "excluded"
            if self._include and not _matches(self._include, spellings):
                return "not-included"
        return "trap" if len(url) > _MAX_URL_CHARS or _is_trap_path(path) or _is_trap_query(query) else None


class Selection:
    """The pages that any of some patterns match, on any origin, or all pages if there is no pattern.

    The patterns are those of `Scope`. For a file or an object, one may also begin at any folder of its path.
    """

    def __init__(self, patterns: Sequence[str]) -> None:
        self._pattern = _compile(patterns)

    def selects(self, url: str) -> bool:
        """Whether a page with this normalized URL, after any redirects, is among them."""
        if self._pattern is None:
            return True
        parts = urlsplit(url)
        origin = f"{parts.scheme}://{parts.netloc}"
        spellings = _spellings(origin, url[len(origin) :])
        if parts.scheme in ("file", "s3"):
            path = unquote(parts.path)
            spellings |= {path[slash.start() :] for slash in re.finditer("/", path)}
        return _matches(self._pattern, spellings)


def _spellings(origin: str, target: str) -> set[str]:
    local = {unquote(target), unquote(target.partition("?")[0])}
    return local | {origin + spelling for spelling in local}


def _compile(patterns: Sequence[str]) -> re.Pattern[str] | None:
    alternatives = []
    for pattern in patterns:
        glob = re.sub(r"[?\[]", r"[\g<0>]", unquote(pattern.strip()))
        if glob.startswith(("http://", "https://", "s3://")):
            alternatives.append(fnmatch.translate(glob))
        elif glob.startswith("*"):
            # Kept off the whole URL, or `*shop*` would match every page of shop.example.
            alternatives.append(("" if "://" in glob else "(?=/)") + fnmatch.translate(glob))
        else:
            alternatives.append(fnmatch.translate("/" + glob.removeprefix("/")))
    return re.compile("|".join(alternatives)) if alternatives else None


def _matches(pattern: re.Pattern[str], spellings: set[str]) -> bool:
    return any(pattern.match(spelling) for spelling in spellings)


def _is_trap_path(path: str) -> bool:
    """A relative link on a page that answers every path adds the same segments again and again."""
    segments = path.split("/")[1:]
    if len(segments) > _MAX_SEGMENTS:
        return True
    if len(set(segments)) == len(segments):
        return False
    # Dates, versions and hashed folders repeat short or numeric segments, as in /2001/01/01/01/.
    return any(
        count > (6 if segment.isdigit() or len(segment) < 3 else 3) for segment, count in Counter(segments).items()
    )


def _is_trap_query(query: str) -> bool:
    """A page that appends to its own query, or escapes it once more at every step."""
    if not query:
        return False
    if "amp;amp;amp;" in query or "%25252525" in query:
        return True
    parts = query.split("&")
    if len(set(parts)) == len(parts):
        return False
    return max(Counter(part for part in parts if "[]=" not in unquote(part)).values(), default=0) > 3
