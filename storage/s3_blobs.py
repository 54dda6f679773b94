"""Blobs in an S3-compatible bucket. Endpoint, region and keys come from the standard AWS variables."""

import random
import time
from base64 import b64encode
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from hashlib import md5
from typing import TYPE_CHECKING, NamedTuple

import boto3
import botocore.session
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from storage import s3_errors
from storage.listed import Listed
from storage.s3_curl import CurlClient, NeedsBoto3
from traverse.errors import Misconfigured, TraverseError
from traverse.net import tls

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

# R2 and Google Cloud Storage take one write a second to a key, and answer the others with this status.
_TOO_SOON = 429
_WRITE_ATTEMPTS = 8
_ERRORS = (ClientError, BotoCoreError)


class Connection(NamedTuple):
    session: boto3.session.Session
    client: "S3Client"
    ca_bundle: str
    has_own_bundle: bool


def connect(connections: int, attempts: int = 2) -> Connection:
    """A client that follows the AWS variables. Raises `Misconfigured` if they are wrong."""
    config = Config(
        max_pool_connections=connections,
        connect_timeout=3,
        read_timeout=15,
        retries={"mode": "standard", "total_max_attempts": attempts},
        # Several S3-compatible stores refuse boto3's default checksums.
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
    )
    try:
        core = botocore.session.get_session()
        own_bundle = core.get_config_variable("ca_bundle")
        bundle = own_bundle or tls.ca_file()
        # On the session, it also holds for the client that renews temporary keys.
        core.set_config_variable("ca_bundle", bundle)
        session = boto3.session.Session(botocore_session=core)
        return Connection(session, session.client("s3", config=config), bundle, bool(own_bundle))
    except (BotoCoreError, ValueError) as error:
        raise Misconfigured(f"cannot set up the S3 client ({error}): check the AWS_* variables") from error


class S3Blobs:
    def __init__(self, bucket: str, prefix: str, connections: int) -> None:
        self._bucket = bucket
        self._prefix = f"{prefix}/" if prefix else ""
        connection = connect(connections)
        self._s3 = connection.client
        self._has_own_bundle = connection.has_own_bundle
        self._curl = CurlClient(connection.session, self._s3, connection.ca_bundle)

    def get(self, key: str) -> bytes | None:
        try:
            return self._get(self._prefix + key)
        except _ERRORS as error:
            raise self._translated(error, "GetObject", key) from error

    def put(self, key: str, data: bytes) -> None:
        try:
            _in_turn(partial(self._put, self._prefix + key, data))
        except _ERRORS as error:
            raise self._translated(error, "PutObject", key) from error

    def list(self, folder: str) -> Iterator[Listed]:
        try:
            pages = self._s3.get_paginator("list_objects_v2").paginate(
                Bucket=self._bucket, Prefix=self._prefix + folder
            )
            for page in pages:
                for item in page.get("Contents", ()):
                    modified = int(item["LastModified"].timestamp() * 1000)
                    yield Listed(item["Key"].removeprefix(self._prefix), item["Size"], modified)
        except _ERRORS as error:
            raise self._translated(error, "ListBucket", folder) from error

    def delete(self, keys: Sequence[str]) -> None:
        # One by one: the bulk call demands a checksum that not every store agrees on.
        for key in keys:
            try:
                _in_turn(partial(self._delete, self._prefix + key))
            except _ERRORS as error:
                raise self._translated(error, "DeleteObject", key) from error

    def _get(self, path: str) -> bytes | None:
        with suppress(NeedsBoto3):
            return self._curl.get(path)
        try:
            return self._s3.get_object(Bucket=self._bucket, Key=path)["Body"].read()
        except self._s3.exceptions.NoSuchKey:
            return None

    def _put(self, path: str, data: bytes) -> None:
        # Object Lock demands a checksum, and this is the one that every store knows.
        checksum = b64encode(md5(data, usedforsecurity=False).digest()).decode()
        with suppress(NeedsBoto3):
            return self._curl.put(path, data, checksum)
        try:
            self._s3.put_object(Bucket=self._bucket, Key=path, Body=data, ContentMD5=checksum)
        except ClientError as error:
            # Pages with the same content share a key, and need not queue to write the same bytes.
            if s3_errors.status_of(error) != _TOO_SOON or not self._holds(path, data):
                raise

    def _holds(self, path: str, data: bytes) -> bool:
        try:
            return self._get(path) == data
        except ClientError:
            return False

    def _delete(self, path: str) -> None:
        # Google Cloud Storage takes deleting a missing key for an error.
        with suppress(self._s3.exceptions.NoSuchKey):
            self._s3.delete_object(Bucket=self._bucket, Key=path)

    def _translated(self, error: ClientError | BotoCoreError, action: str, key: str) -> TraverseError:
        if isinstance(error, ClientError):
            return s3_errors.from_answer(error, self._bucket, action, self._prefix + key)
        endpoint = self._s3.meta.endpoint_url
        return s3_errors.from_failure(error, self._bucket, endpoint, has_own_bundle=self._has_own_bundle)


def _in_turn(write: Callable[[], None]) -> None:
    """Repeats a write that came too soon after another to the same key."""
    for _ in range(_WRITE_ATTEMPTS - 1):
        try:
            return write()
        except ClientError as error:
            if s3_errors.status_of(error) != _TOO_SOON:
                raise
        time.sleep(random.uniform(1, 1.5))
    return write()
