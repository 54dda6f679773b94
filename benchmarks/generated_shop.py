"""A made-up shop of any size, whose pages differ as a real shop's do, and which may be redesigned half way."""

import random

from benchmarks.gold_sites import GoldSite
from tests.support.teacher import GoldPage

SCHEMA = [
    {"path": "name", "type": "string", "inferenceType": "explicit", "description": "The product's full name"},
    {"path": "price", "type": "number", "inferenceType": "explicit", "description": "The product's current price"},
    {"path": "brand", "type": "string", "inferenceType": "explicit"},
    {"path": "sku", "type": "string", "inferenceType": "explicit"},
    {"path": "colour", "type": "string", "inferenceType": "explicit"},
]
_SERIES = ("Amber", "Brass", "Cedar", "Delta", "Ember", "Fjord", "Grove", "Haven", "Inlet", "Jetty")
_KINDS = ("lamp", "desk lamp", "kettle", "stool", "wall clock", "mirror", "shelf")
_ENDINGS = ("", "", "", ", large", ", set of 2", " (refurbished)", " - second edition")
_BRANDS = ("Norrby", "Oak and Iron", "Pellam", "Quist Works", "Rowan, Hale", "Sorrel", "Tamsin Home")
_COLOURS = ("Red", "Deep blue", "Green", "Off-white", "Charcoal")
_SENTENCES = ("Made to last.", "Easy to clean.", "Ships flat, with tools.", "Spare parts cost from $4.50.")


def generated_shop(count: int, *, is_redesigned: bool = True) -> GoldSite:
    first_new = count // 2 if is_redesigned else count
    return GoldSite("generated", SCHEMA, [_page(number, redesigned=number >= first_new) for number in range(count)])


def _name(chance: random.Random) -> str:
    series = " ".join(chance.sample(_SERIES, 2))
    return f"{series} {chance.choice(_KINDS)} {chance.randrange(100, 1000)}{chance.choice(_ENDINGS)}"


def _money(cents: int) -> str:
    return f"${cents / 100:,.2f}"


def _page(number: int, *, redesigned: bool) -> GoldPage:
    chance = random.Random(number)
    cents = chance.randrange(500, 150_000)
    facts = {"name": _name(chance), "brand": chance.choice(_BRANDS), "sku": f"K{number * 7919 % 1_000_003:07}"}
    is_sold_out = chance.random() < 0.03
    if not is_sold_out:
        facts["price"] = _money(cents)
    if chance.random() < 0.6:
        facts["colour"] = chance.choice(_COLOURS)
    list_price = _money(cents + chance.randrange(100, 5000))
    banner = '<p class="notice">Free delivery over $50.00</p>' if chance.random() < 0.2 else ""
    about = " ".join(chance.sample(_SENTENCES, chance.randint(1, 3)))
    product = (_new_design if redesigned else _first_design)(facts, list_price, chance)
    html = (
        f"<!doctype html><html><head><title>{facts['name']} | Homeware</title></head><body>"
        '<nav><a href="/">Home</a> <a href="/sale">Sale</a></nav>'
        f'<main>{banner}{product}<p class="about">{about}</p>{_related(chance)}</main></body></html>'
    )
    gold = {field["path"]: [facts[field["path"]]] if field["path"] in facts else [] for field in SCHEMA}
    return GoldPage(f"https://shop.example/item/{number}", html, gold)


def _details(facts: dict[str, str], chance: random.Random) -> list[tuple[str, str]]:
    rows = [("Weight", f"{chance.randint(1, 30)} kg")] if chance.random() < 0.5 else []
    if "colour" in facts:
        rows.append(("Colour", facts["colour"]))
    return [*rows, ("Item number", facts["sku"])]


def _first_design(facts: dict[str, str], list_price: str, chance: random.Random) -> str:
    if "price" not in facts:
        offer = '<span class="sold-out">Sold out</span>'
    elif chance.random() < 0.25:
        offer = f'<s class="was">{list_price}</s> <span class="price">{facts["price"]}</span>'
    else:
        offer = f'<span class="price">{facts["price"]}</span>'
    rows = "".join(f"<tr><th>{label}</th><td>{value}</td></tr>" for label, value in _details(facts, chance))
    return (
        f'<div class="product"><h1>{facts["name"]}</h1><p class="maker">by <a href="/brands">{facts["brand"]}</a></p>'
        f'<p class="offer">{offer}</p><table class="details">{rows}</table></div>'
    )


def _new_design(facts: dict[str, str], list_price: str, chance: random.Random) -> str:
    """The element that held the price is still there, but now holds the list price."""
    if "price" in facts:
        offer = f'List price <span class="price">{list_price}</span> Now <b class="pay">{facts["price"]}</b>'
    else:
        offer = '<span class="sold-out">Sold out</span>'
    details = [("Brand", facts["brand"]), *_details(facts, chance)]
    rows = "".join(f"<dt>{label}</dt><dd>{value}</dd>" for label, value in details)
    return (
        f'<div class="product"><h1>{facts["name"]}</h1><p class="offer">{offer}</p><dl class="facts">{rows}</dl></div>'
    )


def _related(chance: random.Random) -> str:
    cards = "".join(
        f'<li class="card"><a href="/item/{chance.randrange(1000)}">{_name(chance)}</a> '
        f'<span class="price">{_money(chance.randrange(500, 150_000))}</span></li>'
        for _ in range(chance.randint(0, 4))
    )
    return f'<section class="related"><h2>You may also like</h2><ul>{cards}</ul></section>' if cards else ""
