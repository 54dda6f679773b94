"""The real commands on a bucket that behaves as hosted ones do. No refusal hangs a run."""

import pytest

from tasks.housekeeping.schedules import TIMERS, Timer
from tasks.runtime.webhook_outbox import OUTBOX
from tests.support import buckets
from tests.support.buckets import Hosted, archived, deny, missing_key
from tests.support.model_server import ModelServer
from tests.support.services import until
from tests.support.shop import MODEL, RULES, SCHEMA, item_urls, read_skus, shop, skus, values
from tests.support.site import Response, Site, redirect


@pytest.fixture
def bucket(fleet, s3_server):
    with Hosted(s3_server) as hosted:
        fleet.env["AWS_ENDPOINT_URL"] = hosted.url
        yield hosted


@pytest.fixture
def site():
    with Site(shop(3)) as served:
        yield served


def job(site, *others, provider=RULES):
    sources = [*item_urls(site, 3), *(site.url + path for path in others)]
    return {"name": "shop", "sources": sources, "targetSchema": SCHEMA, "provider": provider}


def test_a_worker_does_not_start_without_a_permission_and_names_it(fleet, bucket):
    bucket.rules = [deny("DeleteObject")]

    assert "allow s3:DeleteObject" in fleet.command("worker", expect=1, timeout=60).stderr


@pytest.mark.long
def test_a_run_with_a_dead_link_and_twin_pages_finishes_with_every_vendors_ways_at_once(fleet, bucket, site):
    bucket.rules = [buckets.one_write_a_second(), missing_key("DeleteObject", 404, "NoSuchKey"), buckets.object_lock]
    twins = {f"/twin/{n}": "<p>SKU: T</p>" for n in range(4)}
    site.pages |= twins
    fleet.workers(2)

    run = fleet.run(**job(site, "/dead", *twins))

    assert run["pages"]["success"] == 7
    assert list(run["reasons"]) == ["failed/http-404"]


@pytest.mark.long
def test_a_refused_delete_fails_only_its_page_and_gc_names_it(fleet, bucket, site):
    fleet.workers()
    bucket.rules = [deny("DeleteObject")]

    run = fleet.run(**job(site, "/dead"), expect=3)

    assert run["stop"] is None
    assert run["pages"]["success"] == 3
    assert "s3:DeleteObject" in run["reasons"]["failed/store-refused"]["detail"]
    assert "s3:DeleteObject" in fleet.command("gc", "--keep-last", 0, "--keep-days", 0, expect=1).stderr


@pytest.mark.long
def test_archived_answers_snapshots_and_text_are_made_again(fleet, bucket, site):
    def revalidated(hit):
        return Response(304) if "if-none-match" in hit.headers else Response(200, {"etag": '"1"'}, "<p>SKU: E</p>")

    site.pages["/etag"] = revalidated
    (worker,) = fleet.workers()
    first = fleet.run(**job(site, "/etag"))
    # A new worker has nothing in memory.
    worker.terminate()
    worker.wait()
    bucket.rules = [archived(bucket, "/answers/", "/bodies/", "/text/", f"/{first['id']}/envelopes/")]
    fleet.workers()

    second = fleet.run(**job(site, "/etag"))
    bucket.rules.append(archived(bucket, "/snapshots/"))
    third = fleet.run(**job(site))

    assert values(fleet.results(second)) == [*skus(3), "E"]
    assert second["reusedAnswers"] == 0
    assert values(fleet.results(third)) == skus(3)
    assert "is archived" in fleet.command("export", first["id"], expect=1).stderr
    assert fleet.json("gc", "--keep-last", 1, "--keep-days", 0)["runs"] == [second["id"], first["id"]]
    assert sum("/snapshots/" in path for path in bucket.stored) == 3


@pytest.mark.long
def test_a_run_whose_writes_are_all_refused_stops_with_its_spend_and_resumes(fleet, bucket, site):
    def answer_and_revoke(chunk):
        bucket.rules = [deny("PutObject")]
        return read_skus(chunk)

    with ModelServer(answer_and_revoke) as model:
        fleet.env |= model.environ
        fleet.workers()
        run = fleet.run(**job(site, provider=MODEL), expect=3)

        assert run["state"] == "finished"
        assert run["stop"] == "store-refused"
        assert run["lost"] is False
        assert "s3:PutObject" in run["stopDetail"]
        assert run["spend"]["providerCalls"] == len(model.requests)
        assert len(fleet.export(run, "pages")) == 3
        fleet.command("cancel", run["id"])
        assert "s3:PutObject" in fleet.command("resume", run["id"], expect=1).stderr

        model.answer = read_skus
        bucket.rules = []
        resumed = fleet.json("resume", run["id"])

        assert values(fleet.results(run)) == skus(3)
        assert resumed["spend"]["providerCalls"] == len(model.requests)
        assert resumed["stop"] is None


@pytest.mark.parametrize(
    "refusal",
    [("GetObject", "/job.json"), ("GetObject", "/sources/"), ("PutObject", "/manifest/")],
    ids=["job", "sources", "manifest"],
)
@pytest.mark.long
def test_a_run_whose_coordinator_is_refused_ends_and_loses_nothing(fleet, bucket, site, refusal):
    fleet.workers()
    bucket.rules = [deny(*refusal)]

    run = fleet.run(**job(site), expect=3)
    bucket.rules = []
    fleet.command("gc", "--keep-days", 0)
    fleet.json("resume", run["id"])

    assert run["stop"] == "store-refused"
    assert (refusal[1] in run["stopDetail"]) is True
    assert values(fleet.results(run)) == skus(3)
    assert sum("/item/" in path for path in site.paths) == 3


@pytest.mark.long
def test_gc_takes_an_unsaved_run_out_of_the_ledger(fleet, bucket, site):
    fleet.workers()
    bucket.rules = [deny("PutObject", "/manifest/")]
    run = fleet.run(**job(site), expect=3)

    fleet.command("gc", "--keep-last", 0, "--keep-days", 0)

    assert "there is no run" in fleet.command("status", run["id"], expect=2).stderr


@pytest.mark.long
def test_a_text_that_the_calling_worker_may_not_read_fails_its_page_at_no_cost(fleet, bucket, site):
    fleet.workers(1, "--stages", "fetch,prepare")
    fleet.workers(1, "--stages", "call,assemble")
    bucket.rules = [deny("GetObject", "/text/")]

    run = fleet.run(**job(site), expect=3)

    assert run["reasons"]["failed/store-refused"]["count"] == 3
    assert run["spend"]["providerCalls"] == 0


@pytest.mark.long
def test_resume_fetches_a_page_again_whose_snapshot_was_archived_meanwhile(fleet, bucket, site):
    fleet.workers(1, "--stages", "fetch")
    fleet.workers(1, "--stages", "prepare,call,assemble")
    bucket.rules = [deny("GetObject", "/bodies/")]
    site.pages |= {"/moved": redirect("/new"), "/new": "<p>SKU: N</p>"}
    run = fleet.run(**job(site, "/moved"), expect=3)
    bucket.rules = [archived(bucket, "/bodies/")]

    fleet.json("resume", run["id"])

    assert values(fleet.results(run)) == [*skus(3), "N"]


@pytest.mark.long
def test_a_webhook_whose_comparison_is_refused_is_given_up(fleet, bucket, site):
    site.pages["/hook"] = "thanks"
    fleet.env["TRAVERSE_WEBHOOK_SECRET"] = "whsec_" + "A" * 32
    fleet.workers()
    fleet.run(**job(site))
    bucket.rules = [archived(bucket, "/manifest/")]

    fleet.run(**job(site), webhook={"url": f"{site.url}/hook"})

    until(lambda: "due_work.abandoned" in fleet.log() and not OUTBOX.all(fleet.stores.ledger), 30)
    assert site.paths.count("/hook") == 1


def test_a_schedule_that_is_refused_is_kept_and_put_off(fleet, bucket, site):
    fleet.command("schedule", "add", fleet.job(**job(site), schedule={"cron": "0 3 1 1 *", "timezone": "UTC"}))
    ledger = fleet.stores.ledger
    ledger.commit(TIMERS.set("shop", Timer(name="shop", fire_at=1, at=1), 1))
    bucket.rules = [archived(bucket, "/job.json")]

    fleet.workers()

    until(lambda: TIMERS.get(ledger, "shop").at > ledger.now(), 30)
    assert fleet.log().count("schedule.refused") == 1
