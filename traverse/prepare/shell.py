"""Pages whose content a script has yet to write."""

import re

from traverse.prepare.content import prepare


def needs_rendering(html: str) -> bool:
    return bool(re.search(r'id="(root|__next|app)">\s*</div>', html)) and len(prepare(html, "html").text) < 600
