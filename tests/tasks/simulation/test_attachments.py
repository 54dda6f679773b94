"""A mail with an attachment that is not read."""

from tasks.control import resume
from tasks.model.stored import Status
from tasks.model.stored_run import Caps
from tests.support.mails import mail
from tests.support.pdfs import pdf
from tests.tasks.simulation.test_scans import rows
from tests.tasks.simulation.test_selected_pages import Shop
from tests.tasks.simulation.world import ENVIRON, LEASE_MS
from traverse.prepare import documents


def test_a_lost_attachment_makes_the_mail_partial_and_is_named(tmp_path):
    (tmp_path / "a.eml").write_bytes(bytes(mail("SKU: A-1", {"plans.zip": b"PK\3\4\0"})))
    shop = Shop()

    (row,) = rows(shop, shop.run(tmp_path, sources=["a.eml"], crawl=None, extract={}))

    assert row.status is Status.PARTIAL
    assert row.reason == "attachment-unread"
    assert "plans.zip" in row.detail
    assert row.extracted.proposals == 1
    assert not row.retry


def test_installing_the_extra_and_resuming_reads_the_attachment(tmp_path, monkeypatch):
    (tmp_path / "a.eml").write_bytes(bytes(mail("SKU: A-1", {"a.pdf": pdf("SKU: A-2")})))
    shop = Shop()
    with monkeypatch.context() as without_extra:
        without_extra.setattr(documents, "_pdfium", lambda: None)
        run = shop.run(tmp_path, sources=["a.eml"], crawl=None, extract={})
    assert "traverse-worker[pdf]" in rows(shop, run)[0].detail

    resume.resume(shop.stores, run.id, Caps(), ENVIRON, LEASE_MS)

    (row,) = rows(shop, shop.finish(run.id))
    assert row.status is Status.SUCCESS
    assert row.extracted.proposals == 2
