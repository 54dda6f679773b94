def longest_pages(folder, count):
    """Those with the most paragraphs."""
    return sorted(folder.glob("*.html"), key=lambda path: path.read_bytes().count(b"<p>"))[-count:]


def insert_paragraph(file):
    parts = file.read_bytes().split(b"<p>")
    parts.insert(len(parts) // 2, b"A paragraph that is new in this edition.</p>")
    file.write_bytes(b"<p>".join(parts))
