"""Kombu's Redis transport, for messages that are only doorbells."""

from urllib.parse import quote, urlencode, urlsplit

from kombu.transport import redis
from redis.connection import parse_url


class Channel(redis.Channel):
    # Leases bring back unfinished work. Kombu would too, and with Redis down it would dump messages into files.
    do_restore = False


class Transport(redis.Transport):
    Channel = Channel


def broker_url(url: str) -> str:
    """The ledger's URL as kombu spells it, which knows fewer forms and options than redis-py."""
    parts, given = urlsplit(url), parse_url(url)  # type: ignore[no-untyped-call]
    login = ":".join(quote(given.get(name, ""), safe="") for name in ("username", "password"))
    if "path" in given:
        return f"redis+socket://{login}@{quote(given['path'])}?virtual_host={given.get('db', 0)}"
    tls = urlencode({name: value for name, value in given.items() if name.startswith("ssl_")})
    return f"{parts.scheme}://{login}@{parts.netloc.rpartition('@')[2]}/{given.get('db', 0)}?{tls}"
