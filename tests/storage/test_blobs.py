"""One suite for both blob stores."""

import errno
import os
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import boto3
import pytest

from storage.blobs import open_blobs
from storage.errors import StoreFull


@pytest.fixture(params=["folder", "s3"])
def blobs(request, tmp_path, monkeypatch):
    if request.param == "folder":
        return open_blobs((tmp_path / "a folder").as_uri())
    server = request.getfixturevalue("s3_server")
    for name, value in server.variables.items():
        monkeypatch.setenv(name, value)
    return open_blobs(server.fresh_url())


@pytest.mark.parametrize("data", [b"", bytes(range(256)), b"x" * 3_000_000], ids=["empty", "binary", "large"])
def test_a_blob_reads_back_as_last_written(blobs, data):
    blobs.put("v1/a/b", b"earlier")
    blobs.put("v1/a/b", data)

    assert blobs.get("v1/a/b") == data
    assert blobs.get("v1/a/c") is None


def test_listing_gives_everything_below_a_folder_in_key_order(blobs):
    for key in ["v1/a/z", "v1/a/b/c", "v1/a/b-c", "v1/ab/c"]:
        blobs.put(key, b"12345")

    listed = list(blobs.list("v1/a/"))

    assert [(item.key, item.size) for item in listed] == [("v1/a/b-c", 5), ("v1/a/b/c", 5), ("v1/a/z", 5)]
    assert listed[0].modified_ms == pytest.approx(time.time() * 1000, abs=60_000)
    assert list(blobs.list("v1/none/")) == []


def test_deleting_is_safe_to_repeat(blobs):
    blobs.put("v1/a", b"1")
    blobs.put("v1/b", b"2")

    blobs.delete(["v1/a", "v1/a", "v1/never"])

    assert blobs.get("v1/a") is None
    assert blobs.get("v1/b") == b"2"


def test_a_full_disk_is_named_and_leaves_no_half_written_blob(tmp_path, monkeypatch):
    blobs = open_blobs(tmp_path.as_uri())
    blobs.put("a", b"whole")
    write = os.write

    def fill_up(descriptor, data):
        write(descriptor, data[:2])
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patched, pytest.raises(StoreFull, match="is full"):
        patched.setattr(os, "write", fill_up)
        blobs.put("a", b"other")

    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("a", b"whole")]


@pytest.mark.parametrize("blobs", ["s3"], indirect=True)
def test_only_the_first_request_needs_the_s3_client(blobs):
    asked = []
    blobs._s3.meta.events.register("before-call.s3", lambda model, **_: asked.append(model.name))
    key = "v1/a b+é~&=%41/c"

    blobs.put("v1/first", b"")
    for data in (b"", b"a\0b", b"x" * 9_000_000):
        blobs.put(key, data)
        assert blobs.get(key) == data
        assert blobs.get("v1/none") is None
        assert asked == ["PutObject"]
    assert [item.key for item in blobs.list("v1/")] == [key, "v1/first"]


def test_temporary_keys_sign_requests_without_the_s3_client(s3_server, monkeypatch):
    for name, value in s3_server.variables.items():
        monkeypatch.setenv(name, value)
    url = s3_server.fresh_url()
    asked = []
    role = {"RoleArn": "arn:aws:iam::000000000000:role/worker", "RoleSessionName": "worker"}
    keys = boto3.session.Session().client("sts").assume_role(**role)["Credentials"]
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", keys["AccessKeyId"])
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", keys["SecretAccessKey"])
    monkeypatch.setenv("AWS_SESSION_TOKEN", keys["SessionToken"])
    blobs = open_blobs(url)
    blobs._s3.meta.events.register("before-call.s3", lambda model, **_: asked.append(model.name))

    blobs.put("v1/first", b"")
    blobs.put("v1/second", b"2")

    assert blobs.get("v1/second") == b"2"
    assert asked == ["PutObject"]


@pytest.mark.parametrize("blobs", ["s3"], indirect=True)
def test_a_connection_that_is_in_use_signs_with_renewed_keys(blobs, s3_server):
    blobs.put("v1/a", b"1")
    assert blobs.get("v1/a") == b"1"
    role = {"RoleArn": "arn:aws:iam::000000000000:role/worker", "RoleSessionName": "worker"}
    keys = s3_server.client("sts").assume_role(**role)["Credentials"]
    asked = []
    blobs._s3.meta.events.register("before-call.s3", lambda model, **_: asked.append(model.name))

    held = blobs._curl._session.get_credentials()
    held.access_key, held.secret_key, held.token = keys["AccessKeyId"], keys["SecretAccessKey"], keys["SessionToken"]
    blobs.put("v1/a", b"2")

    assert blobs.get("v1/a") == b"2"
    assert asked == []


def test_an_idle_store_keeps_nothing_of_what_went_through_it(blobs):
    blobs.put("v1/first", b"")
    tracemalloc.start()
    try:
        blobs.put("v1/a", b"x" * 5_000_000)
        after_put, _ = tracemalloc.get_traced_memory()
        assert len(blobs.get("v1/a")) == 5_000_000
        after_get, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert max(after_put, after_get) < 1_000_000


def test_more_threads_than_connections_each_get_their_own_blob(blobs):
    def write_and_read(n):
        blobs.put(f"v1/{n}", b"%d" % n)
        return blobs.get(f"v1/{n}")

    with ThreadPoolExecutor(100) as threads:
        assert list(threads.map(write_and_read, range(100))) == [b"%d" % n for n in range(100)]
