"""Which of Traverse's content types a response or a file holds."""

import re
from functools import lru_cache
from pathlib import PurePath

from traverse.base.content_types import CONTENT_TYPES, ContentType

_BY_ENDING = {ending: name for name, row in CONTENT_TYPES.items() for ending in row.endings.split()}
_IMAGES = {
    name: re.compile(row.magic, re.DOTALL)
    for name, row in CONTENT_TYPES.items()
    if row.mode == "image-ocr" and row.magic
}
_UNLABELLED = re.compile(r"|.*/(?:octet-stream|(?:x-|force-)?download|unknown)")
# A download script may print blank lines or a byte order mark first. A text that speaks of `%PDF-1.4` goes on in words.
_PDF_START = re.compile(rb"(?:\s|\xef\xbb\xbf){0,300}+%PDF-\d\.\d[ \t]*+[\r\n%]")
# Servers give these labels to new Office files too, and Excel's to CSV.
_VAGUE = re.compile(r"application/(?:(?:x-)?zip(?:-compressed)?|(?:x-|vnd\.)?ms-?(?:word|excel|powerpoint|office))")
_OFFICE_FOLDERS: dict[bytes, ContentType] = {b"word": "docx", b"xl": "xlsx", b"ppt": "pptx"}
_OFFICE_ENTRY = re.compile(rb"PK\x01\x02.{42}(word|xl|ppt)/", re.DOTALL)
# By the endings and media types of formats that an office program can convert to one that we read.
_CONVERTIBLE = {
    ".docx": r"\.(?:doc|dot|odt|rtf)$|/msword$|/rtf$|opendocument\.text$",
    ".xlsx": r"\.(?:xls|xlsb|ods)$|ms-excel|opendocument\.spreadsheet$",
    ".pptx": r"\.(?:ppt|pps|odp)$|ms-powerpoint|opendocument\.presentation$",
}
_SITEMAP_NAME = re.compile(r"(?:\.xml|\.xml\.gz|\.rss|\.atom|sitemap[^/]{0,99}\.(?:txt|gz))$", re.IGNORECASE)
_PARAMETER = re.compile(r';\s*([^=;\s]*)\s*(?:=\s*("[^"]*"|[^;]*))?')


def media_type(header: str) -> str:
    """A `Content-Type` header without its parameters, in lower case."""
    return header.partition(";")[0].strip().lower()


@lru_cache(64)
def declared_charset(header: str) -> str | None:
    """The first `charset` parameter of a `Content-Type` header."""
    values = (str(value) for name, value in _PARAMETER.findall(header) if name.lower() == "charset")
    return next(values, "").strip().strip("\"'").strip().lower() or None


@lru_cache(64)
def content_type_of_header(header: str) -> ContentType | None:
    """The content type that a `Content-Type` header states, or None if Traverse does not read it."""
    stated = media_type(header)
    # A parameter can name the type too, as in `application/octet-stream; name="a.pdf"`.
    for text in (stated, header.lower()):
        for name, row in CONTENT_TYPES.items():
            if name != "text" and re.search(row.media_types, text):
                return name
    # Plain text comes last, since its pattern also covers text/html and the like.
    return "text" if re.search(CONTENT_TYPES["text"].media_types, stated) else None


def content_type_of_text(url: str) -> ContentType:
    """What a response labelled as plain text holds. Servers label so the kinds of text that they do not know."""
    by_ending = content_type_of_file(url.partition("?")[0])
    return by_ending if by_ending in ("json", "transcript", "mail") else "text"


def content_type_of_body(stated: ContentType, body: bytes) -> ContentType:
    """The stated type, unless the body is plainly a document or an image, sent under a server's default label."""
    if _PDF_START.match(body):
        return "pdf"
    if stated in _OFFICE_FOLDERS.values() or _is_office(body):
        # The file's own directory comes last, after that of any file embedded in it.
        folders = _OFFICE_ENTRY.findall(body[-(2**20) :])
        return _OFFICE_FOLDERS[folders[-1]] if folders else stated
    if stated not in ("html", "text"):
        return stated
    for name, magic in _IMAGES.items():
        if magic.match(body):
            return name
    return stated


def _is_office(start: bytes) -> bool:
    return re.match(CONTENT_TYPES["docx"].magic or b"", start, re.DOTALL) is not None


def conversion_hint(*names: str) -> str:
    """The end of a message about an unreadable file with these names or media types: how to convert it, if known."""
    for name in names:
        for ending, pattern in _CONVERTIBLE.items():
            if re.search(pattern, name.lower()):
                return f"; open it and save it as {ending}"
    return ""


def content_type_of_file(name: str) -> ContentType | None:
    """The content type that a file's name implies, or None if Traverse does not read such files."""
    return _BY_ENDING.get(PurePath(name).suffix.lower())


def is_download_only(name: str) -> bool:
    """Whether a file's name, or a URL's path, implies a type that a browser has no page to render for."""
    content_type = content_type_of_file(name)
    return content_type is not None and CONTENT_TYPES[content_type].download_only


def is_named_as_sitemap(url: str) -> bool:
    """Whether a source is to be fetched as a sitemap is: with no browser, and whatever its media type."""
    return _SITEMAP_NAME.search(url.partition("?")[0]) is not None


def is_unlabelled(header: str) -> bool:
    """Whether the header says nothing about the content, as with many downloads."""
    stated = media_type(header)
    return bool(_UNLABELLED.fullmatch(stated) or _VAGUE.fullmatch(stated))


def content_type_of_unlabelled(header: str, url: str, start: bytes) -> ContentType | None:
    """What the first bytes or the URL reveal. Without any header, whatever is not binary is text."""
    by_ending = content_type_of_file(url.partition("?")[0])
    by_magic = [name for name, row in CONTENT_TYPES.items() if row.magic and re.match(row.magic, start, re.DOTALL)]
    if len(by_magic) == 1:
        return by_magic[0]
    # An encrypted Office file is no ZIP file, and preparation says what is wrong with it.
    if by_ending in by_magic or by_ending in _OFFICE_FOLDERS.values():
        return by_ending
    if _is_office(start):
        # `content_type_of_body` tells which kind it is.
        return "docx"
    if b"\0" in start[:1024] and not start.startswith((b"\xff\xfe", b"\xfe\xff")):
        return None
    return by_ending if header else "text"
