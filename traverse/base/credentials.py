"""Finding the credentials in a URL, and taking them out.

An envelope's validator has a fixed list of its own, in `references.py`. This one decides what is fetched and recorded.
"""

import re
from functools import lru_cache
from urllib.parse import unquote

# These match a name in lower case, without its separators or a number at its end.
_PAGINATION = re.compile(
    r"(?:page|paging|pagination|next|prev|previous|continuation|continue|cursor|skip|scroll|resumption|sync|delta"
    r"|after|before|start|offset|marker|more)token$"
)
_SECRET = re.compile(
    r"(?:token|secret|password|passwd|pwd|passphrase|passcode|authorization|signature|credentials?|jwt|hmac"
    r"|(?:api|access|secret|private|auth|app|application|client|consumer|subscription|licen[cs]e|session|signing"
    r"|security|account|master|developer|encryption)key(?:id)?"
    r"|(?:auth|authorization|access)code|keypairid|googleaccessid|samlresponse|clientassertion)$"
    r"|^(?:x|api|auth|oauth|url)?sig$|^(?:bearer|otp|hdnts|hdnea)$"
)
_SECRET_UNLESS_PLAIN = re.compile(r"(?:x|basic|o)?auth|authentication|pass|pw")
_SECRET_IF_RANDOM = re.compile(r"^(?:x?key|sign|sas|session(?:id)?)$|token|secret|password|signature|apikey")
# This matches a name with its separators, as in `password_confirmation`.
_SECRET_WORD = re.compile(
    r"(?:^|[-_])(?:token|secret|passw(?:or)?d|api[-_]?key|authorization|signature|credential)[-_]"
)
_NOT_IN_NAME = re.compile(r"[^a-z0-9]")

# Values whose issuer marks them as keys, whatever the parameter is called.
_KNOWN_KEY = re.compile(
    r"(?:^|=)(?:eyJ[\w-]{8,}+\.eyJ|gh[pousr]_\w{20}|github_pat_\w{20}|glpat-[\w-]{20}|xox[abprs]-\d|AIza[\w-]{30}"
    r"|A[KS]IA[A-Z0-9]{16}|[sr]k_(?:live|test)_\w{8}|sk-(?:\w{2,8}-){0,2}\w{20}|ya29\.[\w-]{20}"
    r"|(?i:bearer)[ +]+(?![A-Za-z]{1,15}\b)[\w.~-]{6})"
)
_PLAIN = re.compile(r"[a-z_-]{1,15}|[A-Z][a-z]{1,14}|\d{1,3}")
_KEY_ALPHABET = re.compile(r"[A-Za-z0-9+/=_.~:-]{16,}")
_WORD = re.compile(
    r"[a-z]{1,20}\d{0,4}|[A-Z]{1,12}\d{0,4}|[a-z]*+(?:[A-Z][a-z]{2,}+)+\d{0,4}|\d{1,14}|\d{1,4}[a-z]{1,3}\d{0,4}"
)
_SHORTEST_CODE = 30

_PARAMETER = re.compile(r"(?:^|(?<=[?&;#=/]))([^?&;#=/]{1,100}+)=(?=([^&;#=][^&;#]{0,200}))")
_NESTED_USER = re.compile(r"://[^/?#&@\s]++@")
_USER = re.compile(r"(^//|://)[^/]*@")
_PATH_PARAMETER = re.compile(r"(?:[;&]|(?<=/))[^;/&=]*+=[^;/&]*+")
_MOST_ESCAPES = 6
_LONGEST_REMEMBERED = 512

# Brackets belong to a URL only in pairs. A query is ASCII, as some scripts put no space before the next word.
_PAIR = r"\([\w%,.-]*+\)|\[\w*+\]"
_URL_IN_TEXT = re.compile(
    rf"(?i:https?)://(?:[\w.~:/@!$&*+,;=%'-]|{_PAIR})++(?:[?#](?:[A-Za-z0-9_.~:/?#@!$&*+,;=%-]|{_PAIR})*+)?"
)
# What a manual writes where the reader's own key goes.
_PLACEHOLDER = re.compile(r"=(?:\$\w*+|\[\w++\]?|(?i:your)[A-Za-z_-]*+|[xX*.]{3,}+)(?=&|$)")


def without_credentials(url: str) -> str:
    """An absolute or relative URL without its user, password and secret parameters. All else stays as it is."""
    if not _may_hold_one(url):
        return url
    # A page's links are cleaned more than once, and most of them are on the site's next page too.
    return _clean_remembered(url) if len(url) <= _LONGEST_REMEMBERED else _clean(url)


def _may_hold_one(text: str) -> bool:
    return "=" in text or "@" in text or "?" in text


def _clean(url: str) -> str:
    address, fragment_mark, fragment = url.partition("#")
    path, query_mark, query = address.partition("?")
    if "@" in path:
        path = _USER.sub(r"\1", path)
    if "=" in path:
        path = _PATH_PARAMETER.sub(lambda found: "" if _holds_secret(found[0]) else found[0], path)
    route, route_mark, route_query = fragment.partition("?")
    return path + _harmless(query_mark, query) + _harmless(fragment_mark, route) + _harmless(route_mark, route_query)


_clean_remembered = lru_cache(4096)(_clean)


def text_without_credentials(text: str) -> str:
    """The text, with the credentials taken out of each HTTP URL that it spells out."""
    return _URL_IN_TEXT.sub(_clean_match, text) if "://" in text and _may_hold_one(text) else text


def _clean_match(found: re.Match[str]) -> str:
    url = found[0].rstrip(".,;:!?'*~")
    return found[0] if _is_example(url) else without_credentials(url) + found[0][len(url) :]


def _is_example(url: str) -> bool:
    """Whether the URL's only credentials are placeholders."""
    blank = _PLACEHOLDER.sub("=", url)
    return blank != url and without_credentials(blank) == blank


def _harmless(mark: str, parameters: str) -> str:
    """The mark with the parameters that hold no secret, or nothing if all of them do."""
    if not parameters:
        return mark
    kept = [part for part in parameters.split("&") if not _holds_secret(part)]
    return mark + "&".join(kept) if kept else ""


def _holds_secret(parameter: str) -> bool:
    """Whether `name=value` is a secret, or holds a URL that has one, however often that was escaped."""
    return _judge_remembered(parameter) if len(parameter) <= _LONGEST_REMEMBERED else _judge(parameter)


def _judge(parameter: str) -> bool:
    for _ in range(_MOST_ESCAPES):
        if _NESTED_USER.search(parameter):
            return True
        # As for an envelope, a third level of parameters counts whatever it holds.
        if parameter.count("://") > 1 and parameter.count("?") > 1:
            return True
        if any(_is_secret(name, value) for name, value in _PARAMETER.findall(parameter) if "%" not in name):
            return True
        unescaped = unquote(parameter)
        if unescaped == parameter:
            break
        parameter = unescaped
    name = parameter.partition("=")[0]
    return bool(_KNOWN_KEY.search(parameter)) and not _PAGINATION.search(_letters(name))


_judge_remembered = lru_cache(4096)(_judge)


def _is_secret(name: str, value: str) -> bool:
    letters = _letters(name)
    if _PAGINATION.search(letters):
        return False
    if _SECRET.search(letters) or _SECRET_WORD.search(name.lower()):
        return True
    if _SECRET_UNLESS_PLAIN.fullmatch(letters):
        return not _PLAIN.fullmatch(value)
    if letters == "code":
        # A product's code is short. OAuth's, and the key of an Azure function, are not.
        return len(value) >= _SHORTEST_CODE and _looks_random(value)
    return bool(_SECRET_IF_RANDOM.search(letters)) and _looks_random(value)


def _letters(name: str) -> str:
    return _NOT_IN_NAME.sub("", name.lower()).rstrip("0123456789")


def _looks_random(value: str) -> bool:
    """Whether this is long, and not made of words and numbers as `summer-sale-2024` is."""
    if not _KEY_ALPHABET.fullmatch(value):
        return False
    return not all(_WORD.fullmatch(part) for part in re.findall("[A-Za-z0-9]+", value))
