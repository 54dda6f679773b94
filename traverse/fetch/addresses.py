"""The address guard: which addresses a job may reach. Nothing here touches the network."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

from ada_url import parse_url

from traverse.errors import Misconfigured
from traverse.net.errors import HttpError

_NAT64 = IPv6Network("64:ff9b::/96")
_GLOBAL_UNICAST = IPv6Network("2000::/3")
# Some Python releases call these global. The last is a cloud's own service for its machines.
_ALSO_PRIVATE = [ip_network(text) for text in ("192.0.0.0/24", "192.88.99.0/24", "3fff::/20", "168.63.129.16/32")]
_ENTRY = re.compile(r"(?P<wildcard>\*\.)?(?P<host>\[[0-9a-fA-F:.]+\]|[\w.-]+)(?::(?P<port>\d{1,5}))?")


class AddressRefused(HttpError):
    """The host is not public, and the operator has not allowed it."""


@lru_cache(1024)
def is_public(address: str) -> bool:
    """Whether an IP address is on the public internet. Raises `ValueError` if it is no address."""
    ip = _parse(address)
    if isinstance(ip, IPv6Address):
        # These prefixes lead on to the IPv4 address inside them.
        inner = IPv4Address(int(ip) & 0xFFFFFFFF) if ip in _NAT64 else ip.sixtofour
        if inner:
            return is_public(str(inner))
        if ip not in _GLOBAL_UNICAST:
            return False
    return ip.is_global and not ip.is_multicast and not any(ip in network for network in _ALSO_PRIVATE)


@lru_cache(1024)
def _parse(address: str) -> IPv4Address | IPv6Address:
    ip = ip_address(address.strip("[]"))
    if isinstance(ip, IPv6Address) and ip.ipv4_mapped:
        return ip.ipv4_mapped
    return ip


class AddressGuard:
    """Permits public addresses and `allow_hosts`: networks, or names, `*.suffix` and addresses, each with any port."""

    def __init__(self, allow_hosts: Sequence[str] = ()) -> None:
        self._names: list[tuple[str, int | None]] = []
        self._networks: list[tuple[IPv4Network | IPv6Network, int | None]] = []
        for number, entry in enumerate(allow_hosts, 1):
            try:
                if entry.strip():
                    self._add(entry.strip())
            except ValueError:
                raise Misconfigured(
                    f"entry {number} of TRAVERSE_ALLOW_HOSTS is not a host or a network: "
                    "write it like intranet.example, localhost:8080 or 10.0.0.0/8"
                ) from None

    def _add(self, entry: str) -> None:
        with suppress(ValueError):
            self._networks.append((ip_network(entry, strict=False), None))
            return
        match = _ENTRY.fullmatch(entry)
        if not match:
            raise ValueError
        name = parse_url(f"http://{match['host']}:{match['port'] or ''}", ("hostname",))["hostname"]
        port = int(match["port"]) if match["port"] else None
        try:
            self._networks.append((ip_network(name.strip("[]")), port))
        except ValueError:
            self._names.append((("." if match["wildcard"] else "") + name.rstrip("."), port))

    def allows_name(self, host: str, port: int) -> bool:
        """Whether the operator allowed this host by name, whatever it resolves to."""
        host = host.rstrip(".")
        return any(
            only in (None, port) and (host.endswith(name) if name.startswith(".") else host == name)
            for name, only in self._names
        )

    def permits(self, address: str, port: int) -> bool:
        """Whether this IP address is public, or in a network that the operator allowed."""
        ip = _parse(address)
        return any(only in (None, port) and ip in network for network, only in self._networks) or is_public(address)

    def vet(self, host: str, port: int, addresses: list[str]) -> list[str]:
        """Those of a host's addresses that may be connected to. Raises `AddressRefused` if there are none."""
        if self.allows_name(host, port):
            return addresses
        permitted = [address for address in addresses if self.permits(address, port)]
        if not permitted:
            raise AddressRefused(
                f"{host} is a private, loopback or link-local address: to reach it, add it to TRAVERSE_ALLOW_HOSTS"
            )
        return permitted
