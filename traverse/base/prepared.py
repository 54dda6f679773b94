"""What preparation takes and gives."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from traverse.base.content_types import PreparationMode
from traverse.base.elements import ElementMap
from traverse.base.notices import Notice
from traverse.errors import TraverseError

# Ends a context that the chunk does not directly continue.
OMISSION = "…"


class Span(NamedTuple):
    """A range of the prepared text, in UTF-16 units. The end is exclusive."""

    start: int
    end: int


class Caption(NamedTuple):
    """The text from `start` to `end` is a title, a heading or a header for all from `since` to `until`."""

    since: int
    until: int
    start: int
    end: int
    # The index in the outline of the caption above this one, or -1.
    parent: int = -1
    # Every line that it applies to is a row of its table or an item of its list.
    continued: bool = False


class Loss(NamedTuple):
    """Something that was not read. `span` is where it belongs, or for a part of a mail the line that names it."""

    span: Span
    message: str
    # Whether installing an extra would mend it.
    needs_extra: bool = False


class Selected(NamedTuple):
    """A value that a `css` or `jsonLd` rule found."""

    path: str
    # Which of the field's rules, from 1.
    rule: int
    excerpt: Span
    position: int
    value: str
    # Its item's number on the page, where the elements show the items of a list.
    item: int | None
    # What a chunk must hold to propose it: the excerpt, or those of its whole item.
    extent: Span


class Landmarks(NamedTuple):
    """What an outline is found from, besides the text."""

    title: Span | None
    # The start and size of each heading.
    headings: list[tuple[int, float]]
    # The starts of table rows that have no marks.
    rows: list[int]


# This and `Prepared` pass between processes for every page. With slots, pickling them takes several times as long.
@dataclass(frozen=True)
class PrepareOptions:
    prep: Literal["markdown", "text"] = "markdown"
    links: bool = True
    prune: bool = True
    keep: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    structured_data: bool = False
    chunk_size: int = 12_000
    chunk_overlap: int = 200
    # None sends every chunk.
    max_chunks: int | None = 40
    # `windows` cuts all but HTML at fixed distances, even in a word.
    chunking: Literal["lines", "windows"] = "lines"
    # Parameters to leave out of an HTML page's URLs, besides the well-known session ids and click ids.
    ignore_params: tuple[str, ...] = ()
    # Append the short facts about an HTML page's main subject that its text lacks.
    facts: bool = False
    # A text up to this long is one chunk, even if it is longer than `chunk_size`.
    max_whole_chars: int = 0


DEFAULT_OPTIONS = PrepareOptions()


@dataclass(frozen=True)
class Prepared:
    text: str
    mode: PreparationMode
    version: str
    chunks: list[Span]
    # Chunks beyond `max_chunks`: part of the text, but never sent.
    capped: list[Span] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    pdf_page_offsets: list[int] | None = None
    pdf_layout: dict[str, Any] | None = None
    embedded_state: dict[str, Any] | None = None
    # The language tag that the content declares, such as `de-CH`.
    language: str | None = None
    # The items of several lines that an HTML page's markup shows.
    cards: list[Span] = field(default_factory=list)
    outline: list[Caption] = field(default_factory=list)
    # In place of the outline, for a page of one chunk, which needs one only if it is asked about in pieces.
    landmarks: Landmarks | None = None
    # Whether it was cut by the rules of `chunking: lines`, so that a later cut must spare words too.
    whole_words: bool = False
    # The selectors of `keep` that match an element of an HTML page.
    matched_keep: list[str] = field(default_factory=list)
    # Whether OCR gave some of the text, in a mode that does not say so itself.
    has_ocr_text: bool = False
    # Where the scanned pages stand that were not read for want of OCR.
    unread_scans: list[Span] = field(default_factory=list)
    lost_attachments: list[Loss] = field(default_factory=list)
    # What is damaged, illegible or otherwise missing from the text.
    lost_text: list[Loss] = field(default_factory=list)
    # None unless the page is HTML and the job has rules that read markup.
    selected: list[Selected] | None = None
    # Only for HTML that was prepared with `mapped`. It must be taken out before this is stored or sent.
    elements: ElementMap | None = field(default=None, compare=False)


class PreparationFailed(TraverseError):
    """No prepared text came of the content. `unexpected` selects the envelope's failure category."""

    def __init__(self, message: str, unexpected: bool = False) -> None:
        super().__init__(message, unexpected)
        self.message = message
        self.unexpected = unexpected

    def __str__(self) -> str:
        return self.message


class MissingExtractor(PreparationFailed):
    """Unlike other failures of preparation, this one is fixed by installing something."""
