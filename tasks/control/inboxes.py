"""The folders and prefixes that a schedule lists anew for each of its runs."""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import count
from pathlib import Path

from msgspec.structs import replace

from storage.buckets import Buckets
from storage.errors import SourceUnread
from tasks.control import submit
from tasks.control.folders import Entry, Folder
from tasks.control.sources import Sources, upload
from tasks.model.job import Job
from tasks.model.stored import Page, Row, Status
from tasks.model.stored_run import UNLISTED, Run, remark
from tasks.state.runs import Stores
from traverse.errors import InvalidJob


class ScheduledSources(Sources):
    """Leaves out the pages of `inboxes`, which may be empty. Only an embedded worker sees the local folders."""

    def __init__(self, job: Job, folder: Path | None, buckets: Buckets, *, embedded: bool) -> None:
        self._embedded = embedded
        # Whether a local folder's files are stored as they are now.
        self.has_fixed_folder = False
        super().__init__(job, folder, buckets)

    def _entries_of(self, folder: Folder) -> Iterator[Entry]:
        entries = folder.entries(self.buckets)
        if folder.is_local and not self._embedded:
            self.has_fixed_folder = True
            yield from entries
            return
        # One that cannot be listed is refused now, while someone is there to be told.
        next(entries, None)
        self.inboxes.append(folder)


def with_inboxes(
    stores: Stores, buckets: Buckets, run: Run, run_id: str, job: Job, inboxes: Sequence[Folder], *, embedded: bool
) -> Run:
    """A schedule's run under a new id, with the pages that it has, and then those in the inboxes now.

    An inbox that cannot be listed leaves a note, by which a diff knows that what is missing may still be there.
    Raises `SourceUnread` in an outage of a bucket. The caller holds `gc_lock.writing`.
    """
    listed = replace(run, id=run_id, notes=dict(run.notes))

    def entries() -> Iterator[Entry]:
        for inbox in inboxes:
            try:
                if inbox.is_local and not embedded:
                    raise InvalidJob("only an embedded worker lists a folder: add the schedule again")
                yield from inbox.entries(buckets)
            except (InvalidJob, SourceUnread) as error:
                if isinstance(error, SourceUnread) and error.reason == "network":
                    raise
                remark(listed.notes, UNLISTED, inbox.url, str(error))

    def pages(seen: sqlite3.Connection) -> Iterator[Page]:
        # The stored pages keep their numbers, to which the rows of a `sourcesFile` refer.
        for part in range(run.listing.parts):
            for page in stores.archive.sources(run, part):
                seen.execute("INSERT OR IGNORE INTO seen VALUES (?)", (page.url,))
                yield page
        numbers = count(run.listing.pages)
        for url, path in entries():
            if seen.execute("INSERT OR IGNORE INTO seen VALUES (?)", (url,)).rowcount:
                yield _page(stores, job, Page(next(numbers), url), path)
            else:
                listed.repeated_sources += 1

    with closing(sqlite3.connect("")) as scratch:
        scratch.execute("CREATE TABLE seen (url TEXT PRIMARY KEY) WITHOUT ROWID")
        # Under an id of its own, which a worker that has lost its claim cannot write to.
        listed.listing = submit.write_listing(stores, run_id, os.urandom(4).hex(), pages(scratch))
    return listed


def _page(stores: Stores, job: Job, page: Page, path: Path | None) -> Page:
    try:
        return upload(stores.archive, job, page, path) if path else page
    except InvalidJob as error:
        return replace(page, earlier=Row(page.n, page.url, Status.FAILED, "unreadable", str(error)))
