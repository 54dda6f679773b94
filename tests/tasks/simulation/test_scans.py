"""A PDF whose scanned pages wait for the extra `ocr`."""

from tasks.control import resume
from tasks.model.stored import Status
from tasks.model.stored_run import Caps
from tasks.results.advice import advice
from tasks.state import manifest
from tests.support.pdfs import Sheet, build, lines
from tests.support.scans import PAGE_IMAGE, FakeOcr
from tests.tasks.simulation.test_selected_pages import Shop
from tests.tasks.simulation.world import ENVIRON, LEASE_MS
from traverse.prepare import documents
from traverse.prepare.pdf.extractor import PdfiumExtractor


def rows(shop, run):
    return list(manifest.rows_in_order(shop.stores.ledger, shop.stores.archive, run))


def test_installing_the_extra_and_resuming_completes_the_pdfs(tmp_path, monkeypatch):
    (tmp_path / "mixed.pdf").write_bytes(build(Sheet(lines("SKU: A-1")), Sheet([PAGE_IMAGE])))
    (tmp_path / "scan.pdf").write_bytes(build(Sheet([PAGE_IMAGE])))
    monkeypatch.setattr(documents, "_pdfium", PdfiumExtractor)
    shop = Shop()

    run = shop.run(tmp_path, sources=["mixed.pdf", "scan.pdf"], crawl=None, extract={})

    mixed, scan = rows(shop, run)
    assert (mixed.status, mixed.reason) == (Status.PARTIAL, "needs-ocr")
    assert scan.status is Status.FAILED
    for detail in (mixed.detail, scan.detail, advice(run)[0]["detail"]):
        assert "traverse-worker[ocr]" in detail

    monkeypatch.setattr(documents, "_pdfium", lambda: PdfiumExtractor(FakeOcr()))
    resume.resume(shop.stores, run.id, Caps(), ENVIRON, LEASE_MS)

    mixed, scan = rows(shop, shop.finish(run.id))
    assert mixed.status is scan.status is Status.SUCCESS
    assert mixed.extracted.proposals == 2


def test_a_damaged_page_is_named_in_the_detail(tmp_path):
    (tmp_path / "torn.pdf").write_bytes(build(Sheet(lines("SKU: A-1")), None))
    shop = Shop()

    run = shop.run(tmp_path, sources=["torn.pdf"], crawl=None, extract={})

    [row] = rows(shop, run)
    assert (row.status, row.reason) == (Status.PARTIAL, "text-unread")
    assert row.detail == "PDF page 2 has damage, and could not be read"
