"""Prefixes in a real S3 server, folders and patterns as sources, and the schedules that list them anew."""

import gzip
import uuid

import pytest

from storage.buckets import Address, Buckets
from storage.errors import StoreUnavailable
from tasks.control import resume, submit
from tasks.control.inboxes import ScheduledSources
from tasks.control.sampling import Sampler
from tasks.control.sources import Sources
from tasks.control.trial import FirstSources
from tasks.housekeeping import schedules
from tasks.model.job import parse_job
from tasks.model.stored_run import Caps
from tasks.results import diff
from tasks.state import manifest
from tasks.state.objects import read_object
from tests.support.buckets import Hosted, action_of, error
from tests.support.shop import MODEL, SCHEMA
from tests.support.site import Response
from tests.tasks.simulation.world import ENVIRON, LEASE_MS, World
from traverse.errors import InvalidJob, Misconfigured
from worker.api.naming import default_name


def job(*sources, **keys):
    base = {"name": "inbox", "targetSchema": SCHEMA, "provider": MODEL, "schedule": {"cron": "@hourly"}}
    return parse_job(base | {"sources": list(sources)} | keys)


class Office(World):
    def __init__(self, folder):
        super().__init__(1, job("https://shop.example/"), {})
        self.faults_left = 0
        self.folder = folder
        self.allow("")
        for each in self.workers:
            each.worker.is_alone = True
            each.is_set = lambda: False

    def allow(self, allowed, store=None):
        self.buckets = Buckets(allowed, store)
        for each in self.workers:
            each.runtime.buckets = self.buckets

    def write(self, *names):
        for name in names:
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text("SKU: A-1")

    def run(self, *sources, buckets=None, **keys):
        self.job = job(*sources, **keys)
        self.pass_time(1000)
        with Sources(self.job, self.folder, buckets or self.buckets) as listed:
            return self.finish(submit.submit(self.stores, self.job, listed, ENVIRON).id)

    def schedule(self, *sources, embedded=True, **keys):
        self.job = job(*sources, **keys)
        with ScheduledSources(self.job, self.folder, self.buckets, embedded=embedded) as listed:
            schedules.add(self.stores, self.job, listed, ENVIRON)

    def fire(self):
        before = self.stores.archive.series("inbox")
        self.pass_time(3_600_000)
        schedules.fire_due(self.workers[0].runtime)
        after = self.stores.archive.series("inbox")
        return self.finish(after[-1]) if after != before else None

    def ends(self, run):
        rows = manifest.rows(self.ledger, self.stores.archive, run)
        return {row.url.rpartition("/inbox/")[2]: row.reason or "read" for row in rows}

    def changes(self, old, new):
        return {each["url"].rpartition("/")[2]: each["change"] for each in diff.diff(self.stores, old, new)}


@pytest.fixture
def office(tmp_path):
    return Office(tmp_path)


class Bucket:
    def __init__(self, server):
        self.name = uuid.uuid4().hex
        self.url = f"s3://{self.name}"
        self.inbox = f"{self.url}/inbox"
        self.client = server.client()
        self.client.create_bucket(Bucket=self.name)
        self.requests = []
        self.rule = lambda hit: None

    def put(self, *keys, body=b"SKU: A-1", **headers):
        for key in keys:
            self.client.put_object(Bucket=self.name, Key=key, Body=body, **headers)

    def answer(self, hit, _):
        self.requests.append(action_of(hit))
        return self.rule(hit)

    def refuse(self, ending, status, code):
        self.rule = lambda hit: error(status, code) if hit.path.endswith(ending) else None


@pytest.fixture
def bucket(s3_server, office, monkeypatch):
    bucket = Bucket(s3_server)
    monkeypatch.setattr("storage.s3_objects._ATTEMPTS", 1)
    with Hosted(s3_server, bucket.answer) as proxy:
        for name, value in (s3_server.variables | {"AWS_ENDPOINT_URL": proxy.url}).items():
            monkeypatch.setenv(name, value)
        office.allow(bucket.inbox)
        yield bucket


def listing(keys, more=""):
    items = "".join(f"<Contents><Key>{key}</Key><ETag>listed</ETag></Contents>" for key in keys)
    more = more or "<IsTruncated>false</IsTruncated>"
    return Response(200, {}, f"<ListBucketResult>{more}{items}</ListBucketResult>")


def test_a_prefix_is_read_with_its_odd_keys_and_without_its_neighbours(office, bucket):
    names = ["a b.txt", "a+b.txt", "50%25.txt", "no#1.txt", "why?.txt", "a..b.txt", "é.txt", "token=x/year=2031/c.txt"]
    bucket.put(*(f"inbox/{name}" for name in names), "inbox-old/a.txt", "inbox/.DS_Store")
    bucket.put("inbox/", "inbox/empty/", body=b"")

    ends = office.ends(office.run(bucket.inbox))

    assert {Address.of_url(f"s3://b/{url}").key: end for url, end in ends.items()} == dict.fromkeys(names, "read")


@pytest.mark.parametrize(
    ("source", "found"),
    [("inbox/a #1?.txt", 1), ("inbox/*.txt", 2), ("inbox/**/*.txt", 3), ("inbox/*?.txt", 1), ("inbox/", 4)],
)
def test_a_source_may_be_one_object_or_a_pattern(office, bucket, source, found):
    bucket.put("inbox/a #1?.txt", "inbox/B.TXT", "inbox/old/c.txt", "inbox/d.md")
    with Sources(job(f"{bucket.url}/{source}"), None, office.buckets) as sources:
        assert sources.count == found


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("s3://docs/inbox-old", "TRAVERSE_ALLOW_BUCKETS"),
        ("s3://docs/inbox*", "TRAVERSE_ALLOW_BUCKETS"),
        ("s3://docs", "TRAVERSE_ALLOW_BUCKETS"),
        ("s3://docs2/inbox", "TRAVERSE_ALLOW_BUCKETS"),
        ("s3://docs/inbox/../payroll", "must look like"),
        ("s3://key:secret@docs/inbox", "must look like"),
        ("s3://docs/inbox/traverse", "own store"),
        ("s3://docs/inbox//traverse/v1", "own store"),
    ],
)
def test_a_source_outside_the_allowed_prefixes_is_refused_without_a_request(bucket, source, message):
    with pytest.raises(InvalidJob, match=message):
        Sources(job(source), None, Buckets("s3://other, s3://docs/inbox", "s3://docs/inbox/traverse/"))
    assert bucket.requests == []


def test_a_malformed_list_of_prefixes_is_named():
    with pytest.raises(Misconfigured, match="TRAVERSE_ALLOW_BUCKETS"):
        Buckets("s3://docs/*")


def test_a_prefix_around_the_store_leaves_the_store_out(office, bucket):
    bucket.put("inbox/store/v1/a.txt", "inbox/stores.txt")
    office.allow(bucket.url, f"{bucket.inbox}/store")
    assert office.ends(office.run(bucket.url)) == {"stores.txt": "read"}


def test_a_worker_reads_only_what_its_own_setting_allows(office, bucket):
    bucket.put("inbox/a/1.txt", "inbox/ab/2.txt")
    office.allow(f"{bucket.inbox}/a")
    run = office.run(bucket.inbox, buckets=Buckets(bucket.url))
    assert office.ends(run) == {"a/1.txt": "read", "ab/2.txt": "not-allowed"}
    assert bucket.requests.count("GetObject") == 1


def test_only_a_changed_object_is_read_again(office, bucket):
    bucket.put("inbox/a.txt", "inbox/b.txt")
    first = office.run(bucket.inbox)
    bucket.put("inbox/b.txt", body=b"SKU: A-2")
    bucket.requests.clear()

    second = office.run(bucket.inbox)

    assert bucket.requests.count("GetObject") == 1
    assert office.changes(first, second) == {"b.txt": "changed"}
    assert office.ends(office.run(bucket.inbox, fetch={"mode": "replay"})) == {"a.txt": "read", "b.txt": "read"}


@pytest.mark.parametrize(
    ("status", "code", "reason"),
    [(403, "InvalidObjectState", "archived"), (403, "AccessDenied", "access-denied"), (503, "SlowDown", "network")],
)
def test_a_refused_object_fails_alone_until_the_run_is_resumed(office, bucket, status, code, reason):
    bucket.put("inbox/a.txt", "inbox/b.txt")
    bucket.refuse("a.txt", status, code)
    run = office.run(bucket.inbox)
    assert office.ends(run) == {"a.txt": reason, "b.txt": "read"}

    bucket.rule = lambda hit: None
    resume.resume(office.stores, run.id, Caps(), ENVIRON, LEASE_MS)
    assert office.ends(office.finish(run.id)) == {"a.txt": "read", "b.txt": "read"}


def test_objects_are_told_by_name_or_label_and_held_to_the_size_limit(office, bucket):
    bucket.put("inbox/large.txt", body=b"x" * 2000)
    bucket.put("inbox/bomb.txt", body=gzip.compress(b"x" * 2000), ContentEncoding="gzip")
    bucket.put("inbox/packed.txt", body=gzip.compress(b"SKU: A-1"), ContentEncoding="gzip")
    bucket.put("inbox/mislabelled.txt", ContentEncoding="gzip")
    bucket.put("inbox/3f9a", ContentType="text/html")
    bucket.put("inbox/tool.exe", "inbox/gone.txt")
    bucket.refuse("gone.txt", 404, "NoSuchKey")
    assert office.ends(office.run(bucket.inbox, fetch={"maxBytes": 1500})) == {
        "large.txt": "too-large",
        "bomb.txt": "too-large",
        "packed.txt": "read",
        "mislabelled.txt": "unreadable",
        "3f9a": "read",
        "tool.exe": "unsupported-media",
        "gone.txt": "http-404",
    }


@pytest.mark.parametrize(("etag", "end"), [("listed", "read"), ("of-another-key", "invalid-url")])
def test_a_key_with_dots_for_a_step_is_read_unless_the_server_resolves_them(office, bucket, etag, end):
    def server(hit):
        if action_of(hit) == "ListBucket":
            return listing(["inbox/../a.txt"])
        return Response(200, {"etag": etag, "content-type": "text/plain"}, "SKU: A-1")

    bucket.rule = server
    assert office.ends(office.run(bucket.inbox)) == {"../a.txt": end}


def test_a_crawl_reads_its_objects_and_follows_no_link_to_a_bucket(office, bucket):
    link = f"<p>SKU: A-1</p><a href='{bucket.inbox}/b.txt'>b</a><a href='b.txt'>b</a>"
    bucket.put("inbox/a.html", body=link.encode())
    bucket.put("inbox/b.txt")
    office.site["https://shop.example/"] = link
    run = office.run(f"{bucket.inbox}/a.html", "https://shop.example/", crawl={"sitemaps": False})
    assert [url for url in office.ends(run) if not url.startswith("https:")] == ["a.html"]


def test_an_object_that_is_not_selected_is_not_read(office, bucket):
    bucket.put("inbox/paid/a.txt", "inbox/b.txt")
    run = office.run(bucket.inbox, extract={"only": ["paid/*"]})
    assert office.ends(run) == {"paid/a.txt": "read", "b.txt": "not-selected"}
    assert bucket.requests.count("GetObject") == 1


def test_a_sample_and_a_trial_take_objects(office, bucket):
    bucket.put("inbox/a.exe", "inbox/b.txt")
    with Sources(job(bucket.inbox), None, office.buckets) as sources:
        sample = Sampler(job(bucket.inbox), None).sample(sources, 5)
    assert [page.text and page.text[1].text for page in sample.pages] == [None, "SKU: A-1"]
    with FirstSources(job(bucket.inbox), None, 1, office.buckets) as sources:
        assert sources.spread(5) == [(f"{bucket.inbox}/b.txt", None)]


def test_a_pdf_under_a_default_label_is_a_pdf(office, bucket):
    bucket.put("inbox/3f9a", body=b"%PDF-1.7\n", ContentType="text/plain")
    assert read_object(office.buckets, f"{bucket.inbox}/3f9a", "", 100).content_type == "pdf"


def test_unnamed_jobs_on_two_prefixes_are_two_series():
    assert default_name(job("s3://docs/a")) != default_name(job("s3://docs/b"))


def test_an_empty_prefix_is_an_error_for_a_run_but_not_for_a_schedule(office, bucket):
    with pytest.raises(InvalidJob, match="no object at or below"):
        office.run(bucket.inbox)
    office.schedule(bucket.inbox)
    empty = office.fire()
    bucket.put("inbox/a.txt")
    filled = office.fire()
    bucket.client.delete_object(Bucket=bucket.name, Key="inbox/a.txt")

    assert office.changes(empty, filled) == {"a.txt": "added"}
    assert office.changes(filled, office.fire()) == {"a.txt": "removed"}


def break_off(status, code):
    def rule(hit):
        if "continuation-token" in hit.path:
            return error(status, code)
        more = "<IsTruncated>true</IsTruncated><NextContinuationToken>2</NextContinuationToken>"
        return listing(["inbox/a.txt"], more) if action_of(hit) == "ListBucket" else None

    return rule


def test_a_listing_that_is_refused_half_way_removes_nothing(office, bucket):
    bucket.put("inbox/a.txt", "inbox/b.txt")
    office.schedule(bucket.inbox)
    whole = office.fire()
    bucket.rule = break_off(403, "AccessDenied")

    half = office.fire()

    assert "AccessDenied" in half.notes["source-unlisted"].detail
    assert office.changes(whole, half) == {"b.txt": "unknown"}


def test_an_outage_during_a_listing_puts_the_run_off(office, bucket):
    bucket.put("inbox/a.txt", "inbox/b.txt")
    office.schedule(bucket.inbox)
    bucket.rule = break_off(503, "SlowDown")
    with pytest.raises(StoreUnavailable, match="SlowDown"):
        office.run(bucket.inbox)
    assert office.fire() is None

    bucket.rule = lambda hit: None
    assert office.ends(office.fire()) == {"a.txt": "read", "b.txt": "read"}


@pytest.mark.parametrize(
    ("source", "found"),
    [
        ("inbox/*.txt", ["B.TXT", "a.txt", "c%20%5B1%5D.txt", "c%201.txt"]),
        ("inbox/**/d.*", ["2031/05/d.txt", "d.md"]),
        ("inbox/20??", ["2031/05/d.txt"]),
        ("*/[ad].*", ["a.txt", "d.md"]),
        ("inbox/c [1].txt", ["c%20%5B1%5D.txt"]),
    ],
)
def test_a_local_source_may_be_a_pattern(office, source, found):
    names = ["a.txt", "B.TXT", "c [1].txt", "c 1.txt", "d.md", "2031/05/d.txt", "._a.txt"]
    office.write(*(f"inbox/{name}" for name in names))
    assert office.ends(office.run(source)) == dict.fromkeys(found, "read")


def test_a_folder_around_the_store_leaves_the_store_out(office):
    office.write("inbox/a.txt", "inbox/store/v1/job.json")
    office.allow("", (office.folder / "inbox/store").as_uri())
    assert office.ends(office.run("inbox")) == {"a.txt": "read"}


def test_a_pattern_that_matches_nothing_is_named(office):
    office.write("inbox/a.txt")
    with pytest.raises(InvalidJob, match=r"sources\[1\]: no file in .* matches inbox/\*\.pdf"):
        office.run("inbox", "inbox/*.pdf")


@pytest.mark.parametrize("source", ["inbox", "inbox/*.txt"])
def test_an_embedded_schedule_lists_its_folder_anew(office, source):
    (office.folder / "inbox").mkdir()
    office.schedule(source)
    assert office.ends(office.fire()) == {}
    office.write("inbox/a.txt")
    filled = office.fire()
    assert office.ends(filled) == {"a.txt": "read"}

    (office.folder / "inbox").rename(office.folder / "unmounted")
    assert office.changes(filled, office.fire()) == {"a.txt": "unknown"}


def test_a_schedule_keeps_its_other_sources_beside_an_inbox(office):
    office.write("inbox/a.txt")
    office.site["https://shop.example/"] = "<p>SKU: A-1</p>"
    office.schedule("inbox", "inbox/*.txt", "https://shop.example/")
    run = office.fire()
    assert office.ends(run) == {"https://shop.example/": "read", "a.txt": "read"}
    assert run.repeated_sources == 1


def test_on_a_fleet_a_schedule_keeps_the_files_that_its_folder_had(office):
    office.write("inbox/a.txt")
    office.schedule("inbox", embedded=False)
    office.write("inbox/b.txt")
    assert office.ends(office.fire()) == {"a.txt": "read"}
