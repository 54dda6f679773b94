"""A job's sources: URLs, files, folders, prefixes in buckets and lists of URLs, made into a listing of pages."""

import os
import re
import sqlite3
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path
from typing import Self

from storage.buckets import Address, Buckets, is_object
from storage.errors import SourceUnread, StoreUnavailable
from tasks.control.folders import Entry, Folder, bucket_folder, split_pattern
from tasks.control.inputs import InputRows
from tasks.control.url_lists import UrlList
from tasks.model.job import Job
from tasks.model.stored import Page, Row, Status, credential_row
from tasks.model.stored_run import Remark, remark
from tasks.state.archive import Archive
from traverse.base.content_types import readable_types
from traverse.errors import InvalidJob
from traverse.fetch import urls
from traverse.fetch.media import content_type_of_file, conversion_hint
from traverse.fetch.origins import include_problem
from traverse.fetch.outcomes import FetchError
from traverse.fetch.snapshot import Snapshot, page_id

_HAS_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")


class Sources:
    """Checked in full, and rid of repeats, before anything is stored. They are held on disk, so memory stays flat.

    `folder` is what paths are relative to. Without one, the job came from elsewhere and may name no file.
    Without `buckets`, it may name no bucket.
    """

    def __init__(self, job: Job, folder: Path | None, buckets: Buckets | None = None) -> None:
        self.buckets = buckets or Buckets()
        # What a schedule lists anew for each run.
        self.inboxes: list[Folder] = []
        self._job = job
        self._folder = folder
        self._digest = sha256(job.stored())
        self._scratch = sqlite3.connect("", check_same_thread=False)
        self._scratch.execute("CREATE TABLE sources (url TEXT UNIQUE, path BLOB)")
        self.inputs = InputRows(self._scratch)
        self.notes: dict[str, Remark] = {}
        self.listed = 0
        self.count = self._scratch.executemany("INSERT OR IGNORE INTO sources VALUES (?, ?)", self._read()).rowcount
        if not (self.listed or self.inboxes):
            raise InvalidJob("there is nothing to read: list URLs or files under sources, or in a sourcesFile")
        if job.crawl:
            seeds = (url for (url,) in self._scratch.execute("SELECT url FROM sources"))
            if problem := include_problem(job.crawl.include, job.crawl.origins, seeds):
                raise InvalidJob(f"crawl: {problem}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._scratch.close()

    @property
    def digest(self) -> str:
        """Tells one job, with its sources, from another."""
        return self._digest.hexdigest()

    def pages(self, archive: Archive) -> Iterator[Page]:
        """Stores each file as a snapshot on the way, so that a worker on another machine can read it."""
        for n, (url, path) in enumerate(self._scratch.execute("SELECT url, path FROM sources ORDER BY rowid")):
            if path:
                yield upload(archive, self._job, Page(n, url), Path(os.fsdecode(path)))
            elif is_object(url):
                yield Page(n, url)
            elif urls.holds_secret(url):
                page = Page(n, urls.redact(url))
                page.earlier = credential_row(page)
                yield page
            else:
                yield Page(n, url, seed=n if self._job.crawl else None)

    def spread(self, most: int) -> list[Entry]:
        """Up to `most` sources, evenly spaced through the list."""
        count = min(most, self.count)
        places = [(2 * step + 1) * self.count // (2 * count) + 1 for step in range(count)]
        rows = (self._scratch.execute("SELECT url, path FROM sources WHERE rowid = ?", (n,)).fetchone() for n in places)
        return [(url, path and Path(os.fsdecode(path))) for url, path in rows]

    def _read(self) -> Iterator[tuple[str, bytes | None]]:
        for url, path in self._entries():
            self.listed += 1
            stat = path and path.stat()
            self._digest.update(f"{url} {stat and (stat.st_size, stat.st_mtime_ns)}\n".encode())
            yield url, os.fsencode(path) if path else None

    def _entries(self) -> Iterator[Entry]:
        for place, source in enumerate(self._job.sources):
            url = urls.normalize_source(source)
            if urls.is_too_long(url or source):
                raise InvalidJob(f"sources[{place}] {urls.TOO_LONG}")
            if url:
                yield url, None
            elif is_object(source.strip()):
                yield from self._objects(source.strip(), f"sources[{place}]")
            elif _HAS_SCHEME.match(source.strip()) or self._folder is None:
                hint = "it must begin with http:// or https://, or be an s3:// address"
                raise InvalidJob(f"sources[{place}] is not a valid URL: {hint}")
            else:
                yield from self._files(source, f"sources[{place}]")
        if self._job.sources_file:
            yield from ((url, None) for url in self._listed(self._path(self._job.sources_file, "sourcesFile")))

    def _objects(self, source: str, key: str) -> Iterator[Entry]:
        address = Address.parse(source)
        if address is None:
            raise InvalidJob(f"{key} must look like s3://bucket/prefix, with no credential, `/./` or `/../`")
        try:
            yield from self._some_of(bucket_folder(address), f"there is no object at or below {address}")
        except InvalidJob as error:
            raise InvalidJob(f"{key}: {error}") from None
        except SourceUnread as error:
            kind = StoreUnavailable if error.reason == "network" else InvalidJob
            raise kind(f"{key}: {error}") from error

    def _files(self, source: str, key: str) -> Iterator[Entry]:
        try:
            path = self._path(source, key)
        except InvalidJob:
            # A name that exists is never a pattern, as `report [final].pdf` would be.
            root, pattern = split_pattern(Path(source.strip()))
            if not pattern:
                raise
            folder = Folder(self._path(str(root), key).as_uri(), pattern)
            yield from self._some_of(folder, f"{key}: no file in {self._folder} matches {urls.redact(source)}")
            return
        yield from self._entries_of(Folder(path.as_uri())) if path.is_dir() else [(path.as_uri(), path)]

    def _some_of(self, folder: Folder, if_empty: str) -> Iterator[Entry]:
        """A pattern or a prefix that finds nothing is most likely misspelt."""
        entries = self._entries_of(folder)
        first = next(entries, None)
        if first:
            yield first
            yield from entries
        elif folder not in self.inboxes:
            raise InvalidJob(if_empty)

    def _entries_of(self, folder: Folder) -> Iterator[Entry]:
        return folder.entries(self.buckets)

    def _listed(self, path: Path) -> Iterator[str]:
        listed = UrlList(path)
        for row in listed:
            if row.cells:
                self._digest.update(self.inputs.add(listed, row).encode())
            if row.url:
                yield row.url
            else:
                remark(self.notes, "input-without-url", "", f"line {row.line}")
        self._digest.update("".join(map(repr, self.inputs.columns)).encode())
        if listed.commented:
            remark(self.notes, "input-commented", "", f"line {listed.first_commented}", listed.commented)

    def _path(self, name: str, key: str) -> Path:
        if self._folder is None:
            raise InvalidJob(f"{key} names a file, which only the command line may: list the URLs under sources")
        if not name.strip():
            raise InvalidJob(f"{key} is empty: write a URL, a file or a folder")
        try:
            path = (self._folder / Path(name.strip()).expanduser()).resolve(strict=True)
        except (OSError, RuntimeError, ValueError):
            hint = "; a URL must begin with http:// or https://" if key != "sourcesFile" else ""
            raise InvalidJob(f"{key}: {urls.redact(name)} is not a file or folder in {self._folder}{hint}") from None
        return path


def upload(archive: Archive, job: Job, page: Page, path: Path) -> Page:
    """The page with its file stored as a snapshot, or with the row that says why not. Raises as `read_file` does."""
    read = read_file(path, page_id(job.name, page.url), job.fetch.max_bytes)
    if isinstance(read, FetchError):
        page.earlier = Row(page.n, page.url, Status.SKIPPED if read.skipped else Status.FAILED, read.kind, read.message)
    else:
        archive.put_snapshot(read)
        page.snapshot = read.info
    return page


def read_file(path: Path, source_id: str, max_bytes: int) -> Snapshot | FetchError:
    """A local file as a snapshot, or why it is not read. Raises `InvalidJob` if the system cannot read it."""
    content_type = content_type_of_file(path.name)
    try:
        if content_type is None:
            hint = conversion_hint(path.name)
            return FetchError("unsupported-media", f"by its name, the file is not {readable_types()}{hint}")
        if path.stat().st_size > max_bytes:
            return FetchError("too-large", f"the file has over {max_bytes:,} bytes: raise fetch.maxBytes")
        return Snapshot.capture(path.read_bytes(), source_id=source_id, url=path.as_uri(), content_type=content_type)
    except OSError as error:
        raise InvalidJob(f"cannot read {path} ({error.strerror}): mend that, or leave it out") from error
