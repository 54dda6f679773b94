"""Removing what is not the page's content. When in doubt text stays: a value that is dropped can never be extracted."""

import re
from collections import Counter
from collections.abc import Callable

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from traverse.errors import InvalidJob
from traverse.notices import Code, Notice
from traverse.prepare.prepared import PrepareOptions
from traverse.prepare.walk import BLOCK_GAPS

_NEVER_SHOWN = "title,template,iframe,noembed,noframes,datalist,rp,desc,metadata,annotation,annotation-xml"
_MAYBE_HIDDEN = '[hidden],[style*="none" i],[style*="hidden" i]'
_HIDING_STYLE = re.compile(r"(?:^|;)\s*(?:display\s*:\s*none|visibility\s*:\s*hidden)", re.IGNORECASE)
_CONTROL_ATTRIBUTES = ("aria-controls", "data-target", "data-bs-target", "popovertarget", "commandfor", "onclick")
_CONTROLS = ",".join(f"[{name}]" for name in _CONTROL_ATTRIBUTES) + ',a[href^="#"],a[href^="javascript:"]'
_ID = re.compile(r"[\w:.-]+")
_PANEL = re.compile(r"faq|answer|accordion|collaps|expand|spoiler|read-?more|(?<![a-z])tabs?(?![a-z])", re.IGNORECASE)
_NAVIGATION = "nav,[role=navigation],[role=menubar]"
_FOOTER_LISTS = ":is(footer,[role=contentinfo]) ul:not(main *,article *)"
_CONSENT = "#onetrust-consent-sdk,#CybotCookiebotDialog,#cookie-law-info-bar,#cookie-notice,#cookie-banner,.cc-window"
_BREADCRUMBS = '[class*="breadcrumb" i],[aria-label*="breadcrumb" i],[id*="breadcrumb" i]'
_CONTENT_SIGNS = f'main,article,h1,address,a[href^="tel:"],a[href^="mailto:"],{_BREADCRUMBS}'
_FIGURE = re.compile(r"\d{3}|\d[.,:]\d")
_MAX_HIDDEN_WRAPPERS = 8


def check_selectors(selectors: tuple[str, ...]) -> None:
    tree = LexborHTMLParser("")
    for selector in selectors:
        try:
            tree.css(selector)
        except (SelectolaxError, UnicodeError):
            raise InvalidJob(
                f"{selector!r} is not a CSS selector; write one such as 'nav', '.price' or '#main table'"
            ) from None


class Pruner:
    def __init__(self, tree: LexborHTMLParser, body: LexborNode, options: PrepareOptions) -> None:
        self._body, self._prune = body, options.prune
        self._removed: Counter[str] = Counter()
        self._dropped = [node for selector in options.drop for node in tree.css(selector)]
        # Elements that are kept or already gone.
        self._settled: set[int] = set()
        # Elements that must stay themselves, though their other children may go.
        self._holders: set[int] = set()
        kept = [node for selector in options.keep for node in tree.css(selector)]
        for node in kept:
            self._settle(node)
        for holder in (*kept, body):
            ancestor: LexborNode | None = holder
            while ancestor is not None and ancestor.mem_id not in self._holders:
                self._holders.add(ancestor.mem_id)
                ancestor = ancestor.parent
        tree.strip_tags(["script", "style"])

    def remove_dropped(self) -> None:
        for node in self._dropped:
            self._remove(node, "text under a drop selector")

    def remove_unread(self) -> None:
        """Remove what a browser never shows and, unless pruning is off, hidden text and page chrome."""
        for node in self._body.css(_NEVER_SHOWN):
            node.decompose(recursive=False)
        if not self._prune:
            return
        if hidden := [node for node in self._body.css(_MAYBE_HIDDEN) if _is_hidden(node)]:
            revealed = _revealed_in(self._body)
            for node in hidden:
                if node.mem_id not in self._settled and not revealed(node):
                    self._remove(node, "hidden text")
        self._remove_menus(self._body.css(_NAVIGATION), "navigation")
        self._remove_menus(self._body.css(_FOOTER_LISTS), "footer links")
        for node in self._body.css(_CONSENT):
            self._remove(node, "cookie notices")

    def notices(self) -> list[Notice]:
        if not (removed := +self._removed):
            return []
        amounts = ", ".join(f"{length:,} characters of {what}" for what, length in removed.items())
        return [Notice(Code.NAVIGATION_PRUNED, f"pruned {amounts}; the options keep, drop and prune change that")]

    def _settle(self, node: LexborNode) -> None:
        if node.mem_id not in self._settled:
            self._settled.update(part.mem_id for part in node.traverse())

    def _remove(self, root: LexborNode, what: str) -> None:
        pending = [root]
        while pending:
            node = pending.pop()
            if node.mem_id in self._settled:
                continue
            if node.mem_id in self._holders:
                pending += node.iter(include_text=True)
                continue
            self._removed[what] += _weight(node)
            self._settle(node)
            # A block stays as an empty one, so that its neighbours do not fuse and a table keeps its columns.
            for gone in list(node.iter(include_text=True)) if node.tag in BLOCK_GAPS else [node]:
                gone.decompose(recursive=False)

    def _remove_menus(self, candidates: list[LexborNode], what: str) -> None:
        """Only the outermost are judged, which reads no part of the page twice."""
        seen: set[int] = set()
        for node in candidates:
            if node.mem_id not in seen:
                seen.update(part.mem_id for part in node.css("nav,ul,[role]"))
                if _is_menu(node):
                    self._remove(node, what)


def _weight(node: LexborNode) -> int:
    return len("".join(node.text().split()))


def _is_menu(node: LexborNode) -> bool:
    """Links, and hardly anything else. A mislabelled or unclosed `nav` can hold a whole page."""
    if node.css_first(_CONTENT_SIGNS) is not None:
        return False
    loose, pending = [], [node]
    while pending:
        for child in pending.pop().iter(include_text=True, skip_empty=True):
            if child.is_text_node:
                loose.append(child.text_content or "")
            elif child.tag not in ("a", "button"):
                pending.append(child)
    words = " ".join(loose).split()
    allowed = 0 if node.tag == "ul" else max(40, _weight(node) // 4)
    return sum(map(len, words)) <= allowed and not _FIGURE.search(" ".join(words))


def _is_hidden(node: LexborNode) -> bool:
    attributes = node.attributes
    if "hidden" in attributes:
        return attributes["hidden"] != "until-found"
    return bool(_HIDING_STYLE.search(attributes.get("style") or ""))


def _revealed_in(body: LexborNode) -> Callable[[LexborNode], bool]:
    """A test for hidden elements that a click, or the page's own start-up, will show."""
    targets: set[str] = set()
    for control in body.css(_CONTROLS):
        attributes = control.attributes
        for name in (*_CONTROL_ATTRIBUTES, "href"):
            if value := attributes.get(name):
                targets.update(_ID.findall(value))
    page_weight = _weight(body)
    wrappers = 0

    def revealed(node: LexborNode) -> bool:
        nonlocal wrappers
        attributes = node.attributes
        name = attributes.get("id") or ""
        # React streams the late parts of a page as hidden elements named `S:0`, `S:1`, ...
        if name in targets or name.startswith("S:") or attributes.get("role") == "tabpanel" or node.tag == "body":
            return True
        if _PANEL.search(f"{name} {attributes.get('class') or ''}") or _follows_toggle(node):
            return True
        if wrappers < _MAX_HIDDEN_WRAPPERS and (weight := _weight(node)) >= 0.8 * page_weight:
            wrappers += 1
            return weight >= min(500, page_weight) or node.css_first("main,h1") is not None
        return False

    return revealed


def _follows_toggle(node: LexborNode) -> bool:
    previous = node.prev
    while previous is not None and not previous.is_element_node:
        previous = previous.prev
    return previous is not None and any(
        part.is_element_node and "aria-expanded" in part.attrs for part in (previous, *previous.iter())
    )
