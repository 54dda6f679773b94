"""Bytes to text, as a browser reads them."""

from w3lib.encoding import html_encoding, html_to_unicode


def decode(body: bytes, declared_charset: str | None, *, html: bool) -> str:
    """A byte-order mark wins, then the declared charset, then an HTML page's `<meta>`, then what the bytes suggest."""
    header = f"charset={declared_charset}" if declared_charset else None
    # w3lib panics on a body that ends in `<meta`, and `except Exception` misses a panic; a closing bracket avoids it.
    # Other text may quote a `<meta>` tag, which declares nothing there.
    evidence = body + b">" if html else body.replace(b"<", b" ")
    return html_to_unicode(f"charset={html_encoding(header, evidence)}", body)[1]
