"""The prepare stage: from a snapshot to stored prepared text, and for each chunk a stored answer or a price."""

from dataclasses import replace

from storage import keys
from storage.ledger import put
from tasks import parsing, tables
from tasks.archive import Damaged
from tasks.isolation import ChildFailed
from tasks.records import Dropped, Outline, Prepared, Unit
from tasks.runs import Spend, Status
from tasks.runtime import Context, Done
from traverse.prepare.documents import MissingExtractor
from traverse.prepare.prepared import PreparationFailed
from traverse.providers.registry import token_bounds


def prepare(context: Context, unit: Unit) -> Done:
    page, job = unit.page, context.job
    assert page.snapshot
    try:
        snapshot = context.archive.snapshot(page.snapshot)
        prepared = context.runtime.isolate(parsing.prepare_snapshot, snapshot, job.extract.preparation)
    except Damaged as error:
        # Left in place, the record would have the site answer "not modified" for bytes that are gone.
        context.archive.blobs.delete([keys.latest_snapshot(page.url)])
        return Done(Dropped(Status.FAILED, "snapshot-damaged", str(error), retry=True, refetch=True))
    except PreparationFailed as error:
        return Done(Dropped(Status.FAILED, "preparation-failed", str(error), retry=isinstance(error, MissingExtractor)))
    except ChildFailed as error:
        if not error.timed_out:
            raise
        return Done(Dropped(Status.FAILED, "preparation-failed", str(error)))

    requests = context.requests(page.snapshot.content_type, prepared, range(len(prepared.chunks)))
    answers = [context.request_key(request) for request in requests]
    outline = Outline(replace(prepared, text=""), context.archive.put_text(prepared.text), page.snapshot, answers)
    writes = [put(context.names.parts, str(page.n), tables.encode(outline))]
    estimates: list[Spend | None] = []
    saved = Spend()
    for request, key in zip(requests, answers, strict=True):
        if stored := context.stored_answer(key):
            writes.append(context.pin(page.n, request.chunk_index, stored, reused=True))
            saved += job.spend(1, stored.tokens - stored.output_tokens, stored.output_tokens)
        estimates.append(None if stored else job.spend(1, *token_bounds(job.provider, request)))
    return Done(Prepared(estimates, saved), writes)
