"""Pages and their manifest rows. They are kept in the bucket, so their fields are a storage format."""

from enum import StrEnum
from operator import add
from typing import Any
from urllib.parse import parse_qs, urlsplit

from msgspec import Struct
from msgspec.structs import astuple

from traverse.fetch.media import is_named_as_sitemap
from traverse.fetch.outcomes import Progress, RenderEscalation
from traverse.fetch.snapshot import SnapshotInfo

# Money is counted in whole millionths of a millionth, so that a price per million tokens is a whole number a token.
MONEY_UNIT = 10**12
# How many dropped values a page's row, and a run's totals, keep for people to read. All are counted.
DROPS_KEPT = 10
# Why a trial skips the pages that it turned out not to need.
NOT_TRIED = "not-tried"
# The reason of a page that `extract.only` leaves out.
NOT_SELECTED = "not-selected"
# The reason of a seed that is a sitemap or a feed, and so is read only for its links.
SITEMAP = "sitemap"
# The reason of a page that the run has under another URL.
DUPLICATE = "duplicate"


class Stored(Struct, rename="camel", omit_defaults=True):
    """The base of records in the bucket, whose keys are in camel case."""


class Spend(Struct, rename="camel", omit_defaults=True, frozen=True):
    """Provider calls, tokens, and their cost in `MONEY_UNIT`s."""

    calls: int = 0
    tokens: int = 0
    cost: int = 0

    def __add__(self, other: "Spend") -> "Spend":
        return Spend(self.calls + other.calls, self.tokens + other.tokens, self.cost + other.cost)

    def __sub__(self, other: "Spend") -> "Spend":
        return Spend(self.calls - other.calls, self.tokens - other.tokens, self.cost - other.cost)


class Status(StrEnum):
    SUCCESS = "success"  # All its text was read and answered.
    PARTIAL = "partial"  # It has an envelope, but some text went unread.
    FAILED = "failed"  # It could not be fetched or prepared, or nothing was answered.
    SKIPPED = "skipped"  # It was left out on purpose, or the run stopped first.


class Drop(Stored):
    """A value that was lost in grounding, shortened if it is long."""

    # Empty if the proposal named none.
    field: str
    value: Any
    excerpt: str
    reason: str
    # Only in a run's totals.
    url: str | None = None


class FieldCounts(Struct, array_like=True, frozen=True):
    """How one field fared, on a page or in a run. It is stored as an array, so a new count goes last."""

    # Pages that were read: with a value, without one, and with different values for the page or for one item.
    filled: int = 0
    empty: int = 0
    conflicting: int = 0
    # Values.
    unsupported: int = 0
    dropped: int = 0
    # For a required field of a list.
    items_lacking: int = 0
    # Values.
    unchecked: int = 0

    def __add__(self, other: "FieldCounts") -> "FieldCounts":
        return FieldCounts(*map(add, astuple(self), astuple(other)))


class Extracted(Stored):
    """Where a page's envelope is, and what a summary needs to know of it."""

    pack: str
    line: int
    # Both are empty if preparation failed.
    text_digest: str
    artifact_ref: str
    # The keys of its chunks' answers.
    answers: list[str]
    # Equal for two pages whose proposals have the same paths and values.
    values_digest: str
    # A value that two chunks gave counts once.
    proposals: int = 0
    # How many of the envelope's proposals, in order, each chunk gave. Array indices restart in every chunk.
    per_chunk: list[int] = []
    unsupported: int = 0
    lacks_required: list[str] = []
    # For each of the envelope's proposals, as `tasks.model.checks` writes them. Older rows have none.
    checks: str = ""
    dropped: int = 0
    drops: list[Drop] = []
    fields: dict[str, FieldCounts] = {}
    # None of its text got an answer.
    is_unread: bool = False
    # Older rows have none.
    title: str = ""
    # Its values as a JSON list, so that a search need not read the envelope. Empty if they are long, and in older rows.
    short_values: str = ""
    # The line of the pack that has a copy of its answers, or 0.
    answers_line: int = 0


class Kept(Stored):
    """The part of an `Extracted` that a rerun of the page can use."""

    pack: str
    text_digest: str
    answers_line: int = 0


class Row(Stored):
    """How one page ended."""

    n: int
    url: str
    status: Status
    reason: str | None = None
    detail: str | None = None
    # `resume` could do better.
    retry: bool = False
    depth: int = 0
    seed: int | None = None
    sitemaps: list[str] = []
    snapshot: SnapshotInfo | None = None
    render: RenderEscalation | None = None
    extracted: Extracted | None = None
    spend: Spend = Spend()
    reused: int = 0
    saved: Spend = Spend()
    # The template that answered some or all of its fields, and what that likely saved.
    template: str | None = None
    template_saved: Spend = Spend()
    # Equal for pages with the same text and canonical URL. Older rows have none.
    content_key: str = ""
    # As in `Latest`. Older rows have none.
    variant: str = ""

    @property
    def final_url(self) -> str:
        """Its URL after redirects."""
        return self.snapshot.url if self.snapshot else self.url

    @property
    def prepared(self) -> Extracted | None:
        """`extracted`, unless that is only the envelope of a failed preparation."""
        return self.extracted if self.extracted and self.extracted.text_digest else None

    @property
    def was_read(self) -> bool:
        """Whether some of its text got an answer."""
        return self.status in (Status.SUCCESS, Status.PARTIAL) and bool(self.prepared and not self.prepared.is_unread)

    @property
    def lacks_required(self) -> list[str]:
        """The required fields that it, or one of its items, lacks. Older rows name some even if it was never read."""
        if not (self.prepared and self.was_read):
            return []
        # Those rows have no `fields` or `is_unread`, but a page that was stopped before its first call has no answer.
        has_answer = self.prepared.fields or self.prepared.proposals or self.spend.calls or self.reused
        return self.prepared.lacks_required if has_answer or self.status is Status.SUCCESS else []

    @property
    def body_hashes(self) -> list[str]:
        """Of its snapshot, and of the shell that was fetched before it was rendered."""
        shell = self.render and self.render.first_snapshot_ref
        hashes = [self.snapshot.body_hash] if self.snapshot else []
        if shell:
            hashes += parse_qs(urlsplit(shell).query)["sha256"]
        return list(dict.fromkeys(hashes))


class Plain(Struct, omit_defaults=True):
    """A JavaScript shell, which stands in for its page if rendering fails."""

    snapshot: SnapshotInfo
    sitemaps: list[str]


class Record(Struct, omit_defaults=True):
    """The base of records in the ledger."""


class Page(Record):
    """An admitted URL. `n` numbers it within its run."""

    n: int
    url: str
    depth: int = 0
    # In a crawl: the seed's `n`, and the page's place in its site's order while its links are yet to be admitted.
    seed: int | None = None
    turn: int | None = None
    # A sitemap travels like a page, but is only read for its links.
    is_sitemap: bool = False
    # On a seed: the sitemaps that its site names.
    sitemaps: list[str] = []
    snapshot: SnapshotInfo | None = None
    # How far a fetch had come when it had to wait.
    progress: Progress | None = None
    # How often it has been queued again after an outage of its host.
    chances: int = 0
    plain: Plain | None = None
    render: RenderEscalation | None = None
    # How the page ended before the run was resumed.
    earlier: Row | None = None
    # Its place in its host's line, from when it starts until it is prepared. See `tasks.coordinator.duplicates`.
    place: int | None = None
    content_key: str = ""
    # Of its snapshot, as in `Latest`.
    variant: str = ""
    # The site said "not modified", but the store has lost the bytes.
    needs_body: bool = False

    @property
    def is_fetched_as_sitemap(self) -> bool:
        """Whether it is a sitemap, or a seed with the name of one."""
        return self.is_sitemap or (self.n == self.seed and is_named_as_sitemap(self.url))


def credential_row(page: Page) -> Row:
    """How a URL that carries a credential ends, unfetched. `page.url` is already without it."""
    detail = "no envelope may hold this URL's credential; have the operator send it as a secret header instead"
    return Row(page.n, page.url, Status.SKIPPED, "credential-in-url", detail, depth=page.depth, seed=page.seed)
