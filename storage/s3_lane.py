"""Plain gets and puts, signed by botocore but sent past its client, which would cost more than all else in a page."""

import os
import re
import time
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from boto3.session import Session
from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.utils import get_environ_proxies

from traverse.http import HttpError, Pool

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

_REGION = re.compile(rb"AWS4-HMAC-SHA256 Credential=[^/]+/\d+/([^/]+)/s3/")
_REST_S = 30
_LARGEST = 8 * 2**20


class Closed(Exception):
    """The client must make this request. It knows about retries, redirects and what each error means."""


class Lane:
    """Opens once the client has shown, by a request of its own, where the bucket is."""

    def __init__(self, session: Session, client: "S3Client") -> None:
        self._session = session
        self._pool = Pool()
        self._route: tuple[str, str] | None = None
        self._opens_at = 0.0
        for operation in ("GetObject", "PutObject"):
            client.meta.events.register(f"before-send.s3.{operation}", self._learn)

    def get(self, key: str) -> bytes | None:
        status, body = self._send("GET", key, None)
        if status == 404 and b"<Code>NoSuchKey</Code>" in body:
            return None
        self._expect_success(status)
        return body

    def put(self, key: str, data: bytes) -> None:
        self._expect_success(self._send("PUT", key, data)[0])

    def _send(self, method: str, key: str, data: bytes | None) -> tuple[int, bytes]:
        credentials = self._session.get_credentials()
        if not (self._route and credentials) or time.monotonic() < self._opens_at or len(data or b"") > _LARGEST:
            raise Closed
        base, region = self._route
        request = AWSRequest(method, base + quote(key), {"accept-encoding": "identity"}, data)
        S3SigV4Auth(credentials.get_frozen_credentials(), "s3", region).add_auth(request)
        try:
            with self._pool.open(
                method, base + quote(key), headers=dict(request.headers), body=data, timeout_s=30
            ) as reply:
                if int(reply.headers.get("content-length", 0)) > _LARGEST:
                    raise Closed
                return reply.status, reply.read(_LARGEST)
        except HttpError:
            return 0, b""

    def _expect_success(self, status: int) -> None:
        if status != 200:
            self._opens_at = time.monotonic() + _REST_S
            raise Closed

    def _learn(self, request: Any, **_: object) -> None:
        path = quote(request.context["input_params"]["Key"])
        region = _REGION.match(request.headers.get("Authorization") or b"")
        # Only the client honours the operator's proxy and certificates.
        has_own_trust = request.url.startswith("https:") and os.environ.get("AWS_CA_BUNDLE")
        if region and request.url.endswith(path) and not (has_own_trust or get_environ_proxies(request.url)):
            self._route = request.url.removesuffix(path), region[1].decode()
