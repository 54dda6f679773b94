"""Plain gets and puts, sent past boto3's client, which would cost more than all else in a page.

libcurl signs and sends each one without the interpreter lock, for which a worker's threads would otherwise contend.
"""

import os
import re
import time
from io import BytesIO
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import pycurl
from boto3.session import Session
from botocore.credentials import ReadOnlyCredentials
from botocore.utils import get_environ_proxies

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

_REGION = re.compile(rb"AWS4-HMAC-SHA256 Credential=[^/]+/\d+/([^/]+)/s3/")
_REST_S = 30
# Over HTTPS each holds its own copy of the certificates.
_CONNECTIONS = 48
_OPTIONS = {
    pycurl.PROXY: "",
    pycurl.NOSIGNAL: True,
    pycurl.CONNECTTIMEOUT: 3,
    pycurl.LOW_SPEED_LIMIT: 1,
    pycurl.LOW_SPEED_TIME: 10,
    # Or libcurl would trust the folder that it was built with, too.
    pycurl.CAPATH: None,
}


class NeedsBoto3(Exception):
    """The client must make this request. It knows about retries, redirects and what each error means."""


class _Handle:
    """One connection. It keeps its options from request to request, and nothing of a request's data."""

    def __init__(self, ca_bundle: str) -> None:
        self._curl = pycurl.Curl()
        self._ca_bundle = os.fsencode(ca_bundle)
        self._set_up_for: tuple[str, ReadOnlyCredentials] | None = None

    def set_up(self, region: str, keys: ReadOnlyCredentials) -> None:
        if self._set_up_for == (region, keys):
            return
        self._set_up_for = None
        options: dict[int, Any] = {
            **_OPTIONS,
            pycurl.CAINFO: self._ca_bundle,
            pycurl.AWS_SIGV4: f"aws:amz:{region}:s3",
            pycurl.USERNAME: keys.access_key,
            pycurl.PASSWORD: keys.secret_key,
        }
        for option, value in options.items():
            self._curl.setopt(option, value)
        self._set_up_for = region, keys

    def send(self, url: str, headers: list[str], data: bytes | None) -> tuple[int, bytes]:
        curl = self._curl
        received = BytesIO()
        try:
            curl.setopt(pycurl.URL, url)
            curl.setopt(pycurl.HTTPHEADER, headers)
            curl.setopt(pycurl.WRITEFUNCTION, received.write)
            if data is None:
                curl.setopt(pycurl.CUSTOMREQUEST, None)
                curl.setopt(pycurl.HTTPGET, True)
            else:
                curl.setopt(pycurl.CUSTOMREQUEST, "PUT")
                curl.setopt(pycurl.POSTFIELDS, data)
            curl.perform()
            return curl.getinfo(pycurl.RESPONSE_CODE), received.getvalue()
        finally:
            received.close()
            if data:
                curl.setopt(pycurl.POSTFIELDS, b"")


class CurlClient:
    """Opens once the client has shown, by a request of its own, where the bucket is."""

    def __init__(self, session: Session, client: "S3Client", ca_bundle: str) -> None:
        self._session = session
        # Last in, first out keeps a light load on few connections. A thread takes a turn before it takes one.
        self._idle = [_Handle(ca_bundle) for _ in range(_CONNECTIONS)]
        self._turns: SimpleQueue[None] = SimpleQueue()
        for _ in self._idle:
            self._turns.put(None)
        self._route: tuple[str, str] | None = None
        self._opens_at = 0.0
        for operation in ("GetObject", "PutObject"):
            client.meta.events.register(f"before-send.s3.{operation}", self._learn)

    def get(self, key: str) -> bytes | None:
        status, body = self._send(key, None)
        if status == 404 and b"<Code>NoSuchKey</Code>" in body:
            return None
        self._expect_success(status, body)
        return body

    def put(self, key: str, data: bytes, md5: str) -> None:
        self._expect_success(*self._send(key, data, f"Content-MD5: {md5}"))

    def _send(self, key: str, data: bytes | None, *own_headers: str) -> tuple[int, bytes]:
        credentials = self._session.get_credentials()
        # libcurl would resolve a dot segment, which to S3 is a name like any other.
        if not (self._route and credentials) or time.monotonic() < self._opens_at or "./" in f"{key}/":
            raise NeedsBoto3
        (base, region) = self._route
        keys = credentials.get_frozen_credentials()
        # A header with no value takes away libcurl's own.
        headers = ["Content-Type:", "Expect:", *own_headers]
        if keys.token:
            headers.append(f"x-amz-security-token: {keys.token}")
        self._turns.get()
        handle = self._idle.pop()
        try:
            handle.set_up(region, keys)
            return handle.send(base + quote(key), headers, data)
        except (pycurl.error, UnicodeError):
            return 0, b""
        finally:
            self._idle.append(handle)
            self._turns.put(None)

    def _expect_success(self, status: int, body: bytes) -> None:
        if status == 200:
            return
        # An answer that is about one key is no reason to stop using libcurl.
        if status != 429 and b"<Code>InvalidObjectState</Code>" not in body:
            self._opens_at = time.monotonic() + _REST_S
        raise NeedsBoto3

    def _learn(self, request: Any, **_: object) -> None:
        try:
            path = quote(request.context["input_params"]["Key"])
            region = _REGION.match(request.headers.get("Authorization") or b"")
        except (AttributeError, LookupError, TypeError):
            # botocore does not promise this shape. Without it libcurl is not used, and the client does all the work.
            return
        # Only the client honours the operator's proxy.
        if region and request.url.endswith(path) and not get_environ_proxies(request.url):
            self._route = request.url.removesuffix(path), region[1].decode()
