"""Starting a trial: a run of a job's first few pages, outside its series."""

from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path

from storage.buckets import Buckets, is_object
from tasks.control import submit
from tasks.control.folders import Entry
from tasks.control.sources import Sources
from tasks.control.url_lists import UrlList
from tasks.model.job import Job
from tasks.model.stored_run import TRIAL_SPARE_PAGES, Run
from tasks.state import gc_lock
from tasks.state.runs import Stores
from traverse.fetch.media import content_type_of_file


class FirstSources(Sources):
    """The sources that a trial of `pages` pages may need. The rest of a list or a folder is not even read."""

    def __init__(self, job: Job, folder: Path | None, pages: int, buckets: Buckets | None = None) -> None:
        self.wanted = pages
        super().__init__(job, folder, buckets)

    def _entries(self) -> Iterator[Entry]:
        taken: set[str] = set()
        for url, path in super()._entries():
            if url in taken or not self._is_useful(url, path):
                continue
            taken.add(url)
            yield url, path
            # A URL may be dead, but a file is there.
            if len(taken) >= self.wanted + (0 if path else TRIAL_SPARE_PAGES):
                return
        if not taken:
            # Their rows will say why nothing was read.
            yield from islice(super()._entries(), self.wanted)

    def _listed(self, path: Path) -> Iterator[str]:
        """Without the list's other columns, which would keep every row that was passed over."""
        return (row.url for row in UrlList(path) if row.url)

    def _is_useful(self, url: str, path: Path | None) -> bool:
        if path:
            return content_type_of_file(path.name) is not None and self._job.extract.selects(url)
        if is_object(url):
            # Without an ending, only the object itself says what it is.
            may_be_read = content_type_of_file(url) is not None or not Path(url).suffix
            return may_be_read and self._job.extract.selects(url)
        return self._job.crawl is not None or self._job.extract.selects(url)


def start_trial(stores: Stores, job: Job, sources: FirstSources, environ: Mapping[str, str]) -> Run:
    """Starts a trial, and returns it. Raises as `submit.check_provider` does."""
    # A trial shows what the model makes of the schema. A run with templates takes such answers first.
    job = job.model_copy(update={"webhook": None, "schedule": None, "templates": False})
    with gc_lock.writing(stores.ledger):
        run = submit.define(stores, submit.new_run_id(stores.ledger.now()), job, sources, environ)
        run.trial_pages = sources.wanted
        # `traverse run` continues an unfinished run that has its job's digest.
        run.job_digest = f"trial:{run.job_digest}"
        stores.ledger.commit(submit.start_changes(stores, run, job))
    return run
