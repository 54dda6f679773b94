"""Content of any type to prepared text and its chunks."""

from traverse import utf16
from traverse.prepare.chunks import windows
from traverse.prepare.prepared import ContentType, PreparationFailed, PreparationMode, Prepared, PrepareOptions

_DEFAULTS = PrepareOptions()


def prepare(
    content: str | bytes,
    content_type: ContentType,
    options: PrepareOptions = _DEFAULTS,
    *,
    url: str | None = None,
    pdf_text_extractor: object = None,
    image_text_extractor: object = None,
) -> Prepared:
    if content_type == "pdf":
        raise PreparationFailed("a PDF needs a text extractor: install traverse-worker[pdf]")
    if content_type in ("png", "jpeg"):
        raise PreparationFailed("an image needs a text extractor: install traverse-worker[ocr]", unexpected=True)
    if not isinstance(content, str):
        raise PreparationFailed(f"{content_type} content must be a string", unexpected=True)
    mode: PreparationMode = "text"
    if content_type == "html":
        from markdownify import markdownify

        content, mode = markdownify(content, escape_asterisks=False, escape_underscores=False), "markdown"
    try:
        content.encode()
    except UnicodeEncodeError:
        raise PreparationFailed("the text holds an unpaired surrogate", unexpected=True) from None
    size, limit = max(options.chunk_size, 1), max(options.max_chunks, 1)
    spans = windows(utf16.length(content), size, min(max(options.chunk_overlap, 0), size - 1))
    return Prepared(content, mode, "traverse-worker-0", spans[:limit], spans[limit:])


def check_options(options: PrepareOptions) -> None:
    """Refuse a selector that is not CSS."""
    if options.keep or options.drop:
        from selectolax.lexbor import LexborHTMLParser, SelectolaxError

        from traverse.errors import InvalidJob

        for selector in (*options.keep, *options.drop):
            try:
                LexborHTMLParser("").css(selector)
            except SelectolaxError:
                raise InvalidJob(f"{selector!r} is not a CSS selector") from None
