"""Blobs in an S3-compatible bucket. Endpoint, region and keys come from the standard AWS variables."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError, ParamValidationError

from storage.blobs import Listed
from storage.errors import StoreFull, StoreUnavailable
from storage.s3_lane import Closed, Lane
from traverse.errors import Misconfigured

_REFUSED = {"AccessDenied", "InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken", "InvalidToken"}
_FULL = {"XMinioStorageFull", "QuotaExceeded", "InsufficientStorage"}


class S3Blobs:
    def __init__(self, bucket: str, prefix: str, connections: int) -> None:
        self._bucket = bucket
        self._prefix = f"{prefix}/" if prefix else ""
        config = Config(
            max_pool_connections=connections,
            connect_timeout=3,
            read_timeout=15,
            retries={"mode": "standard", "total_max_attempts": 2},
            # Several S3-compatible stores refuse boto3's default checksums.
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
        )
        try:
            session = boto3.session.Session()
            self._s3 = session.client("s3", config=config)
        except (BotoCoreError, ValueError) as error:
            raise Misconfigured(f"cannot set up the S3 client ({error}): check the AWS_* variables") from error
        self._lane = Lane(session, self._s3)

    def get(self, key: str) -> bytes | None:
        with self._translated():
            with suppress(Closed):
                return self._lane.get(self._prefix + key)
            try:
                return self._s3.get_object(Bucket=self._bucket, Key=self._prefix + key)["Body"].read()
            except self._s3.exceptions.NoSuchKey:
                return None

    def put(self, key: str, data: bytes) -> None:
        with self._translated():
            try:
                self._lane.put(self._prefix + key, data)
            except Closed:
                self._s3.put_object(Bucket=self._bucket, Key=self._prefix + key, Body=data)

    def list(self, folder: str) -> Iterator[Listed]:
        with self._translated():
            pages = self._s3.get_paginator("list_objects_v2").paginate(
                Bucket=self._bucket, Prefix=self._prefix + folder
            )
            for page in pages:
                for item in page.get("Contents", ()):
                    modified = int(item["LastModified"].timestamp() * 1000)
                    yield Listed(item["Key"].removeprefix(self._prefix), item["Size"], modified)

    def delete(self, keys: Sequence[str]) -> None:
        # One by one: the bulk call demands a checksum that not every store agrees on.
        with self._translated():
            for key in keys:
                self._s3.delete_object(Bucket=self._bucket, Key=self._prefix + key)

    @contextmanager
    def _translated(self) -> Iterator[None]:
        bucket = f"the bucket {self._bucket}"
        try:
            yield
        except NoCredentialsError as error:
            raise StoreUnavailable(f"no keys for {bucket}: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY") from error
        except ParamValidationError as error:
            raise Misconfigured(f"{self._bucket!r} is not a bucket name: correct TRAVERSE_STORE_URL") from error
        except ClientError as error:
            code = error.response.get("Error", {}).get("Code", "")
            if code in _FULL:
                raise StoreFull(f"{bucket} is full ({code}): free some space") from error
            if code == "NoSuchBucket":
                message = f"{bucket} does not exist: create it, or correct TRAVERSE_STORE_URL"
            elif code in _REFUSED:
                message = f"{bucket} refuses us ({code}): check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and its policy"
            else:
                message = f"{bucket} answered with the error {code}: check the server and AWS_ENDPOINT_URL"
            raise StoreUnavailable(message) from error
        except BotoCoreError as error:
            place = self._s3.meta.endpoint_url.rpartition("@")[2]
            message = (
                f"cannot reach {bucket} at {place} ({type(error).__name__}): start it, or correct AWS_ENDPOINT_URL"
            )
            raise StoreUnavailable(message) from error
