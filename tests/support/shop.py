"""A small shop, and a job and a stand-in model that read its SKUs."""

import re

SCHEMA = [{"path": "sku", "type": "string", "inferenceType": "explicit"}]
RULES = {"type": "rules", "rules": {"sku": {"label": "SKU"}}}
MODEL = {"type": "openai-compatible", "model": "stand-in"}


def shop(items):
    """An index, and one page for each item."""
    pages = {f"/item/{n}": f"<h1>Item 😀 {n}</h1><p>SKU: A-{n}</p>" for n in range(items)}
    return pages | {"/": "<h1>Shop</h1>" + "".join(f'<a href="{path}">item</a>' for path in pages)}


def item_urls(site, items):
    return [f"{site.url}/item/{n}" for n in range(items)]


def read_skus(chunk):
    return [{"fieldPath": "sku", "excerpt": found[0], "value": found[1]} for found in re.finditer(r"SKU: (\S+)", chunk)]


def values(results):
    return [proposal["candidateValue"] for result in results for proposal in result["proposals"]]


def skus(items):
    return [f"A-{n}" for n in range(items)]


def codes(result):
    return [warning["code"] for warning in result.get("warningClassifications", ())]


def sliced(text, proposal):
    """What a reader that counts UTF-16 units finds at a proposal's locator."""
    start, end = map(int, proposal["provenance"]["locator"].removeprefix("chars:").split("-"))
    return text.encode("utf-16-le")[2 * start : 2 * end].decode("utf-16-le")
