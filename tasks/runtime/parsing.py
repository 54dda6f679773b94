"""The work that parses a page. It runs in child processes, which import this module and little else."""

from dataclasses import replace

from traverse.base.prepared import Prepared, PrepareOptions
from traverse.fetch import urls
from traverse.fetch.canonical import Content, content_of
from traverse.fetch.snapshot import Snapshot
from traverse.prepare.content import prepare
from traverse.prepare.documents import installed_extractors


def warm_up() -> None:
    """Load the parsers, so that the first page does not wait for them."""
    prepare("<p>", "html")


def prepare_snapshot(snapshot: Snapshot, options: PrepareOptions, *, mapped: bool = False) -> Prepared:
    """The snapshot's prepared text and chunks. Raises `PreparationFailed` if it cannot be read."""
    if snapshot.is_binary:
        return prepare(snapshot.data, snapshot.content_type, options, **installed_extractors())
    url = snapshot.url if urls.normalize(snapshot.url) else None
    prepared = prepare(snapshot.body, snapshot.content_type, options, url=url, mapped=mapped)
    # Embedded state never reaches an envelope, so it is not sent back to the parent process.
    return prepared if prepared.embedded_state is None else replace(prepared, embedded_state=None)


def prepare_page(snapshot: Snapshot, options: PrepareOptions) -> tuple[Prepared, Content | None]:
    """As `prepare_snapshot`, with what the page's duplicates share. A local file has none."""
    prepared = prepare_snapshot(snapshot, options)
    return prepared, content_of(snapshot, prepared.text, options) if urls.normalize(snapshot.url) else None


def is_shell(snapshot: Snapshot, options: PrepareOptions) -> bool:
    """Whether the page is an empty JavaScript shell, which needs rendering."""
    # Imported here because it loads all of preparation, which the parent process does not need.
    from traverse.prepare.shell import needs_rendering

    return needs_rendering(snapshot.body, options, url=snapshot.url)
