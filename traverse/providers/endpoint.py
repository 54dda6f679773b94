"""Where a model API is and the key that opens it: the operator's part, read from the environment."""

import ipaddress
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, urlencode

from ada_url import parse_url

from traverse.errors import Misconfigured

_SECRET_PARAMETER = re.compile("key|token|secret|pass|sig|auth|code|credential", re.IGNORECASE)
_HEADER_VALUE = re.compile(r"[!#-&(-~]*")
# APIs quote a refused key with its middle starred out.
_KEY_LIKE = r"\bsk-[\w*.-]{6,}"


@dataclass(frozen=True, slots=True)
class Endpoint:
    origin: str
    host: str
    path: str
    query: str = field(repr=False)

    def url(self, suffix: str) -> str:
        # People paste the whole address of the call as often as its base.
        return self.origin + self.path.removesuffix(suffix) + suffix + (self.query and "?" + self.query)

    @property
    def public_name(self) -> str:
        """The address without its secrets."""
        query = urlencode([pair for pair in parse_qsl(self.query) if not _SECRET_PARAMETER.search(pair[0])])
        return self.origin + self.path + (query and "?" + query)


def read_endpoint(environ: Mapping[str, str], variables: str, default: str) -> Endpoint:
    """No message quotes the URL, which may hold a secret."""
    name = f"{variables}_BASE_URL"
    text = environ.get(name, "").strip() or default
    if not text.lower().startswith(("http://", "https://")):
        raise Misconfigured(f"{name} must start with http:// or https://, as in http://localhost:11434/v1")
    try:
        url = parse_url(text)
    except ValueError:
        raise Misconfigured(f"{name} is not a valid URL: check its host and port") from None
    if url["username"] or url["password"]:
        raise Misconfigured(f"{name} holds a user name or password: remove it, and put the key in {variables}_API_KEY")
    return Endpoint(url["origin"], url["hostname"], url["pathname"].rstrip("/"), url["search"][1:])


def read_header_value(environ: Mapping[str, str], name: str) -> str:
    """A variable that goes into a header, or "". The line break that ends a secret's file is not part of it."""
    value = environ.get(name, "").strip()
    if not _HEADER_VALUE.fullmatch(value):
        raise Misconfigured(
            f"{name} holds a space, a quotation mark or a non-ASCII character: set it to the bare value"
        )
    return value


def read_proxy(environ: Mapping[str, str], endpoint: Endpoint) -> str | None:
    """The proxy that the standard variables name for this endpoint. This machine's own servers never need one."""

    def read(name: str) -> str:
        return (environ.get(name) or environ.get(name.upper(), "")).strip()

    scheme, _, authority = endpoint.origin.partition("://")
    proxy = read(f"{scheme}_proxy") or read("all_proxy")
    exempt = ["localhost", "127.0.0.0/8", "::1", *read("no_proxy").lower().replace(",", " ").split()]
    if not proxy or any(entry in ("*", authority) or _covers(entry, endpoint.host) for entry in exempt):
        return None
    if "://" not in proxy:
        return f"http://{proxy}"
    if not proxy.lower().startswith(("http://", "https://")):
        raise Misconfigured(f"model calls need an HTTP proxy: set {scheme.upper()}_PROXY to one, or use NO_PROXY")
    return proxy


def _covers(entry: str, host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")) in ipaddress.ip_network(entry.strip("[]"), strict=False)
    except ValueError:
        return f".{host}".endswith("." + entry.lstrip("*."))


class Redactor:
    """Takes the secrets out of what an API says, as some repeat the request."""

    def __init__(self, key: str, endpoint: Endpoint) -> None:
        in_query = [value for name, value in parse_qsl(endpoint.query) if _SECRET_PARAMETER.search(name)]
        self._secrets = [secret for secret in (key, *in_query) if secret]
        # A placeholder such as `x` is no reason to take apart every word that holds it.
        patterns = [re.escape(secret) if len(secret) >= 8 else rf"\b{re.escape(secret)}\b" for secret in self._secrets]
        self._pattern = re.compile("|".join([*patterns, _KEY_LIKE]))

    def __call__(self, text: str) -> str:
        if "sk-" in text or any(secret in text for secret in self._secrets):
            return self._pattern.sub("[redacted]", text)
        return text
