"""Which of the things that a page's JSON-LD and microdata describe is the page's main subject."""

import re
from collections import defaultdict
from collections.abc import Iterator
from html import unescape
from itertools import islice
from typing import Any, NamedTuple
from urllib.parse import unquote, urljoin, urlsplit

from selectolax.lexbor import LexborHTMLParser, LexborNode

from traverse.prepare.lines import tidy
from traverse.prepare.metadata import microdata_value, title_of

Thing = dict[str, Any]

# Parts of a page, and lists of other things.
_NEVER = re.compile(
    r".*List|ListItem|Breadcrumb|WebSite|SiteNavigationElement|WP\w+|WebPageElement|ImageObject|.*Action|Comment"
    r"|Answer|.*Rating|.*Offer|OfferCatalog|PostalAddress|ContactPoint|Brand|CollectionPage|SearchResultsPage"
)
# A site describes its owner on every page, so one of these must be what the page's heading names.
_OWNERS = re.compile(r".*Organization|Corporation|Person|.*Store|.*Business")
_MEDIA = re.compile("VideoObject|AudioObject")
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+")
_MOST_THINGS = 200
_MOST_PROPERTIES = 2_000
_MOST_ANCESTORS = 50


class _Fit(NamedTuple):
    """How well a thing fits the page. Higher is better."""

    is_declared: bool
    likeness: float


class Subjects:
    """The things that a page describes. They are read before hidden elements are pruned."""

    def __init__(self, tree: LexborHTMLParser, json_ld: list[Any]) -> None:
        self._sources = [list(islice(_top_things(json_ld), _MOST_THINGS)), list(_top_things(_microdata(tree)))]
        self._by_id = {each["@id"]: each for each in self._sources[0] if isinstance(each.get("@id"), str) and each}
        self._title: set[str] = set()
        self._headings: list[set[str]] = []
        if any(self._sources):
            self._title = _words(title_of(tree))
            self._headings = [_words(heading.text(separator=" ")) for heading in tree.css("h1")[:3]]

    def main(self, addresses: list[str]) -> list[Thing]:
        """The descriptions of the main subject of the page at these addresses. None, if it has many, like a listing."""
        found = [thing for things in self._sources if things for thing in self._best(things, addresses)]
        if found:
            return found
        # A plain page has an author and dates of its own.
        pages = [each for each in self._sources[0] + self._sources[1] if _is_page(each) and not _is(each, _NEVER)]
        return [each for each in pages if _is_here(each, addresses) is not False][:1]

    def resolved(self, thing: Thing) -> Thing:
        """The thing that a reference by `@id` stands for."""
        name = thing.get("@id")
        return self._by_id.get(name, {}) | thing if isinstance(name, str) else thing

    def _best(self, things: list[Thing], addresses: list[str]) -> list[Thing]:
        declared = [self.resolved(each) for page in things if _is_page(page) for each in _main_entities(page)]
        # A page of questions has many main entities.
        declared = declared if len(declared) == 1 else []
        others = [each for each in things if not _is_page(each) and each not in declared]
        candidates = [each for each in declared + others if types_of(each) and not _is(each, _NEVER)]
        rivals = sum(not _is(each, _OWNERS) for each in candidates)
        # One subject may be described as several types, such as an article and a recipe.
        by_type = defaultdict(list)
        for each in candidates:
            fit = self._fit(each, addresses, each in declared, rivals == 1)
            if fit:
                by_type[types_of(each)[0]].append((fit, each))
        found = []
        for fits in by_type.values():
            best = max(fit for fit, _ in fits)
            winners = [each for fit, each in fits if fit == best]
            if _are_one(winners):
                found += winners
        return [each for each in found if not (_is(each, _OWNERS) or _is(each, _MEDIA))] or found

    def _fit(self, thing: Thing, addresses: list[str], is_declared: bool, is_alone: bool) -> _Fit | None:
        names = [_words(name) for key in ("name", "headline") if isinstance(name := thing.get(key), str)]
        names = [name for name in names if name]
        titles = [each for each in (*self._headings, self._title) if each]
        likeness = max((_likeness(name, title) for name in names for title in titles), default=0.0)
        if _is(thing, _OWNERS) and not is_declared:
            is_named = any(_likeness(name, heading) >= 0.6 for name in names for heading in self._headings)
            return _Fit(False, 0.0) if is_named else None
        is_here = _is_here(thing, addresses)
        if is_declared or is_here:
            return _Fit(True, likeness)
        if is_here is False:
            return _Fit(False, likeness) if likeness >= 0.9 else None
        if not is_alone:
            is_titled = likeness >= 0.7 or any(name <= title for name in names for title in titles)
            return _Fit(False, likeness) if is_titled else None
        shares = [len(name & title) / min(len(name), len(title)) for name in names for title in titles]
        return _Fit(False, likeness) if max(shares, default=1.0) >= 0.5 else None


def types_of(thing: Thing) -> list[str]:
    """The thing's types, without their vocabulary's address."""
    return [re.split("[/:#]", each)[-1] for each in listed(thing.get("@type")) if isinstance(each, str) and each]


def listed(value: Any) -> list[Any]:
    """A property's values: it may have one or several."""
    return value if isinstance(value, list) else [value]


def _is(thing: Thing, kinds: re.Pattern[str]) -> bool:
    return any(map(kinds.fullmatch, types_of(thing)))


def _is_page(thing: Thing) -> bool:
    return any(kind.endswith("Page") for kind in types_of(thing))


def _main_entities(page: Thing) -> list[Thing]:
    return [each for each in listed(page.get("mainEntity")) if isinstance(each, dict)]


def _are_one(things: list[Thing]) -> bool:
    """Two plug-ins may each describe the same product. Two products differ in a name, a code or a price."""
    keys = ("name", "sku", "mpn", "gtin", "gtin13", "isbn", "productID", "startDate")
    if any(len({str(each[key]).casefold() for each in things if each.get(key)}) > 1 for key in keys):
        return False
    offers = [offer for each in things for offer in listed(each.get("offers"))[:1] if isinstance(offer, dict)]
    return len({str(offer["price"]).removesuffix(".00") for offer in offers if "price" in offer}) <= 1


def _is_here(thing: Thing, addresses: list[str]) -> bool | None:
    """Whether the thing's address is the page's. None if either is unknown."""
    for key in ("url", "mainEntityOfPage"):
        value = thing.get(key)
        target = value.get("@id") if isinstance(value, dict) else value
        if isinstance(target, str) and target and addresses:
            try:
                return _place(urljoin(addresses[0], target)) in map(_place, addresses)
            except ValueError:
                return None
    return None


def _place(url: str) -> tuple[str, str]:
    parts = urlsplit(url)
    return unquote(parts.path).rstrip("/"), parts.query


def _words(text: str) -> set[str]:
    return set(_WORD.findall(unescape(text[:500]).casefold()))


def _likeness(one: set[str], other: set[str]) -> float:
    return len(one & other) / len(one | other)


def _top_things(value: Any) -> Iterator[Thing]:
    for each in listed(value):
        if isinstance(each, list):
            yield from _top_things(each)
        elif isinstance(each, dict):
            yield each
            yield from _top_things(each.get("@graph", []))


def _microdata(tree: LexborHTMLParser) -> list[Thing]:
    """The outermost items, in the shape of JSON-LD."""
    things: dict[int, Thing] = {}
    top = []
    for node in tree.css(":is([itemscope], [itemprop])")[:_MOST_PROPERTIES]:
        attributes = node.attributes
        value: Any
        if "itemscope" in attributes:
            value = things[node.mem_id] = {"@type": (attributes.get("itemtype") or "").split()}
        else:
            value = microdata_value(node)
        names = (attributes.get("itemprop") or "").split()
        owner = _owner(node, things) if names else None
        if owner is not None and value:
            for name in names:
                owner[name] = [*listed(owner[name]), value] if name in owner else value
        elif isinstance(value, dict):
            top.append(value)
    for thing in top:
        # A brand's or a seller's name often lacks a scope of its own, and then follows the item's.
        if isinstance(thing.get("name"), list):
            thing["name"] = tidy(str(thing["name"][0]))
    return top[:_MOST_THINGS]


def _owner(node: LexborNode, things: dict[int, Thing]) -> Thing | None:
    parent = node.parent
    for _ in range(_MOST_ANCESTORS):
        if parent is None:
            break
        if parent.mem_id in things:
            return things[parent.mem_id]
        parent = parent.parent
    return None
