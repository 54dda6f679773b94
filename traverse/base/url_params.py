"""The parts of a URL that describe a visit and not a page: campaign tags, click ids and session ids."""

import fnmatch
import re
from collections import Counter
from collections.abc import Collection, Sequence
from functools import lru_cache
from urllib.parse import unquote

# Names, in which `*` matches anything. None that some site uses to choose content, such as `ref`, belongs here.
_CAMPAIGN_TAGS = """utm_* mtm_* pk_campaign pk_kwd pk_keyword pk_source pk_medium pk_content pk_cid piwik_campaign
    piwik_kwd hsa_* itm_source itm_medium itm_campaign itm_content itm_term mc_cid gad_source gad_campaignid gclsrc
    s_kwcid _hsmi"""
_CLICK_IDS = """gclid dclid gbraid wbraid srsltid fbclid msclkid yclid ysclid ttclid twclid igshid li_fat_id irclickid
    cjevent mc_eid mkt_tok ef_id _ga _gl _hsenc __hstc __hssc __hsfp _kx"""
_SESSION_IDS = "jsessionid phpsessid aspsessionid* cfid cftoken oscsid zenid cgisessid"
_VISIT_IDS = f"{_CLICK_IDS} {_SESSION_IDS}"
_TRACKING = f"{_CAMPAIGN_TAGS} {_VISIT_IDS}"
# Some sites keep a session under these names, and others the id of a story, a shop or a talk.
_MAYBE_SESSION = re.compile(
    r"(?<=[?&;])(?:(?:sid|sessid|session|session[-_]?id)=(?=[a-z_-]*\d)[\w-]{16,}+|s=[0-9a-f]{32})(?![^&;#])",
    re.IGNORECASE,
)
# ASP.NET's session for visitors without cookies.
_SESSION_SEGMENT = re.compile(r"/\((?:[AFX]\([\w-]*+\))*+S\([a-z0-9]{24}\)(?:[AFX]\([\w-]*+\))*+\)(?=/)")
_PATH_PARAMETER = re.compile(r";([^;/=]++=[^;/]*+)")
# Some sites put `;` between parameters, and some append `;jsessionid=` to a query.
_SEMICOLON = re.compile(r"(?<!^amp);(?=[^;=]++=)")
_LONG_PARAMETER = re.compile(
    r"(?<=\S)(?P<mark>[?&;])(?P<name>\w{1,40}+)=(?P<value>[\w-]{16,}+(?:[.!][\w-]++)*+)(?P<next>&?)", re.ASCII
)
_HOST = re.compile(r"(?:https?:)?//([^/?#]*+)", re.IGNORECASE)


def without_tracking(url: str, more: Sequence[str] = ()) -> str:
    """The URL without well-known campaign tags, click ids and session ids. All else stays as it is.

    `more` has further names, in which `*` matches anything, or whole parameters such as `sid=1f…`.
    """
    return _without(url, _TRACKING, more)


def without_visit_ids(url: str, more: Sequence[str] = ()) -> str:
    """As `without_tracking`, but campaign tags stay, since they are the same on every visit."""
    return _without(url, _VISIT_IDS, more)


def text_without_sessions(text: str, more: Sequence[str] = ()) -> str:
    """The text, without session ids in the URLs that it spells out. A short example, as in a manual, stays."""
    if "=" not in text or "/" not in text:
        return text
    pattern = _pattern(_SESSION_IDS, *more)

    def clean(found: re.Match[str]) -> str:
        if not (pattern.match(found["name"]) or pattern.match(f"{found['name']}={found['value']}")):
            return found[0]
        return found["mark"] if found["next"] and found["mark"] != ";" else found["next"]

    return _LONG_PARAMETER.sub(clean, text)


def possible_sessions(url: str) -> list[str]:
    """The URL's parameters, as `name=value`, that may hold a session id and may as well name a page."""
    return _MAYBE_SESSION.findall(url) if "=" in url else []


def shared_sessions(links: Collection[str], page_url: str, asked_url: str = "") -> list[str]:
    """The `possible_sessions` that a page's links show to be sessions.

    A site adds the same session id to most links to itself. The id of a story is on few, or differs among them, or is
    in `asked_url`, by which the page was asked for.
    """
    if not any(map(possible_sessions, links)):
        return []
    host = _host(page_url)
    own_links = {link for link in links if _host(link) == host}
    counts = Counter(parameter for link in own_links for parameter in possible_sessions(link))
    values_by_name = Counter(parameter.partition("=")[0] for parameter in counts)
    shared = {
        parameter
        for parameter, count in counts.items()
        if 2 * count > len(own_links) and values_by_name[parameter.partition("=")[0]] == 1
    }
    return sorted(shared.difference(possible_sessions(asked_url)))


def _host(url: str) -> str:
    found = _HOST.match(url)
    return found[1] if found else ""


@lru_cache(maxsize=64)
def _pattern(known: str, *more: str) -> re.Pattern[str]:
    globs = (re.sub(r"[?\[]", r"[\g<0>]", unquote(name.strip())) for name in (*known.split(), *more))
    return re.compile("|".join(map(fnmatch.translate, globs)), re.IGNORECASE)


def _without(url: str, known: str, more: Sequence[str]) -> str:
    if "=" not in url and "?" not in url and "(" not in url:
        return url
    pattern = _pattern(known, *more)

    def is_ignored(parameter: str) -> bool:
        # A link that was escaped twice has `&amp;` between its parameters.
        parameter = unquote(parameter).removeprefix("amp;")
        if possible_sessions(f"?{parameter}") and pattern.match(parameter):
            return True
        return pattern.match(parameter.partition("=")[0]) is not None

    address, fragment_mark, fragment = url.partition("#")
    path, query_mark, query = address.partition("?")
    path = _SESSION_SEGMENT.sub("", path)
    path = _PATH_PARAMETER.sub(lambda found: "" if is_ignored(found[1]) else found[0], path)
    kept = []
    for part in query.split("&"):
        if ";" in part:
            pieces = [piece for piece in _SEMICOLON.split(part) if not is_ignored(piece)]
            if pieces:
                kept.append(";".join(pieces))
        elif not is_ignored(part):
            kept.append(part)
    if "&".join(kept) != query:
        query = "&".join(filter(None, kept))
        query_mark = "?" if query else ""
    return path + query_mark + query + fragment_mark + fragment
