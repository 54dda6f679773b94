"""What to fetch, and how."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, get_args

from traverse.base.content_types import CONTENT_TYPES, ContentType
from traverse.fetch import urls
from traverse.fetch.actions import Action
from traverse.fetch.origins import over_https

RenderPolicy = Literal["never", "always", "on-shell-warning"]

USER_AGENT = "Traverse/0.1"
MAX_REDIRECTS = 5
MAX_RETRIES = 5
# The longest `Retry-After` or `Crawl-delay` that is waited out.
MAX_WAIT_S = 300

_POLICIES = get_args(RenderPolicy)
_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
_HEADER_VALUE = re.compile(r"[^\x00-\x08\x0a-\x1f\x7f\ud800-\udfff]*")
_COOKIE_VALUE = re.compile(r"[ -:<-~]{0,4096}")
_SESSION_COOKIE = re.compile(r"sess(?:ion|id|$)|(?:^|[-_.])sid$|logged[-_]?in|aspxauth|clearance", re.IGNORECASE)
_FRAMING_HEADERS = {"host", "content-length", "transfer-encoding", "connection", "upgrade"}
_SECRET_HEADER = re.compile(
    r"(?:^|[-_])(?:auth|authorization|cookie|token|secret|password|api[-_]?key|credentials?)(?:[-_]|$)", re.IGNORECASE
)


@dataclass(frozen=True, slots=True)
class SourceConfig:
    """One source. Its snapshots are stored under `id`, or under the URL if there is none."""

    url: str
    id: str = ""
    min_delay_ms: int = 1000
    timeout_ms: int = 15_000
    retries: int = 2
    user_agent: str = USER_AGENT
    respect_robots: bool = True
    headers: Mapping[str, str] = field(default_factory=dict)
    max_bytes: int = 50 * 1024 * 1024
    # Outranks the response's header.
    content_type: ContentType | None = None
    revalidate: bool = False
    render_policy: RenderPolicy | None = None
    # The older way to say `always` or `never`.
    render: bool | None = None
    actions: Sequence[Action] = ()
    # Harmless ones, such as a language. They go to `cookie_origin` only, which is that of `url` unless it is given.
    cookies: Mapping[str, str] = field(default_factory=dict, repr=False)
    cookie_origin: str = ""

    @property
    def source_id(self) -> str:
        return self.id or self.url.partition("#")[0] + self.hash_route

    @property
    def hash_route(self) -> str:
        return urls.hash_route(urls.normalize_source(self.url) or "") if "#" in self.url else ""

    @property
    def needs_browser(self) -> bool:
        """Whether the page's plain HTML will not do, even if it is no shell."""
        return bool(self.actions or self.hash_route)

    @property
    def policy(self) -> RenderPolicy:
        return self.render_policy or ("always" if self.render else "never")

    def cookies_for(self, url: str) -> Mapping[str, str]:
        """The cookies to send to `url`: none unless it is on their origin, or on that origin over HTTPS."""
        if not self.cookies:
            return {}
        origin = urls.origin(self.cookie_origin or self.url)
        return self.cookies if urls.origin(url) in (origin, over_https(origin)) else {}

    def problem(self) -> str | None:
        """What is wrong with the settings, if anything."""
        for name, least in (("min_delay_ms", 0), ("timeout_ms", 1), ("max_bytes", 1), ("retries", 0)):
            value = getattr(self, name)
            if not isinstance(value, int | float) or not least <= value < math.inf:
                return f"{name} must be a number, at least {least}"
        if self.retries > MAX_RETRIES:
            return f"retries must be at most {MAX_RETRIES}"
        if self.content_type not in (None, *CONTENT_TYPES):
            return f"content_type must be one of {', '.join(CONTENT_TYPES)}"
        if self.policy not in _POLICIES:
            return f"render_policy must be one of {', '.join(_POLICIES)}"
        if self.render is not None and self.policy != ("always" if self.render else "never"):
            return "render and render_policy disagree: keep only render_policy"
        if self.actions and self.policy == "never":
            return "actions need a browser: set renderPolicy to always"
        for action in self.actions:
            if problem := action.problem():
                return problem
        if self.cookie_origin and not urls.normalize(self.cookie_origin):
            return "cookie_origin must begin with http:// or https://"
        for name, value in self.cookies.items():
            if problem := _cookie_problem(name, value):
                return problem
        for name, value in {"User-Agent": self.user_agent, **self.headers}.items():
            if problem := header_problem(name, value):
                return problem
            if _SECRET_HEADER.search(name):
                return f"the header {name} holds a secret: bind it to its origin among the operator's secret headers"
        return None


def _cookie_problem(name: str, value: object) -> str | None:
    if not _HEADER_NAME.fullmatch(name):
        return "a cookie's name may hold only letters, digits and signs such as the hyphen"
    if not isinstance(value, str) or not _COOKIE_VALUE.fullmatch(value):
        return f"the cookie {name} must be up to 4,096 ASCII characters with no semicolon: percent-encode the others"
    if _SESSION_COOKIE.search(name) or urls.holds_secret(f"http://cookie.invalid/?{name}={value}"):
        return f"the cookie {name} holds a secret: send it as a Cookie among the operator's secret headers"
    return None


def header_problem(name: str, value: object) -> str | None:
    """Why a header cannot be sent. The value is never quoted, nor is a name that may have a value in it."""
    if not _HEADER_NAME.fullmatch(name):
        return "a header's name may hold only letters, digits and signs such as the hyphen"
    if name.lower() in _FRAMING_HEADERS:
        return f"the header {name} cannot be set"
    if not isinstance(value, str) or not _HEADER_VALUE.fullmatch(value.strip()):
        return f"the header {name} must be one line of text"
    return None
