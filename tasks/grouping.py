"""A page's proposals, grouped into the shape of the schema. Every candidate is kept: a field is a list of them."""

from collections.abc import Iterator
from itertools import chain, repeat
from typing import Any


def with_chunks(proposals: list[dict[str, Any]], per_chunk: list[int]) -> Iterator[tuple[int, dict[str, Any]]]:
    """`per_chunk` says how many of the proposals, in order, each chunk gave."""
    chunks = chain.from_iterable(repeat(chunk, count) for chunk, count in enumerate(per_chunk))
    return zip(chunks, proposals, strict=True)


def to_record(proposals: list[dict[str, Any]], per_chunk: list[int]) -> dict[str, Any]:
    record: dict[str, Any] = {}
    items: dict[tuple[object, ...], dict[str, Any]] = {}
    paths = {proposal["fieldPath"] for proposal in proposals}
    for place, (chunk, proposal) in enumerate(with_chunks(proposals, per_chunk)):
        *parents, leaf = _steps(proposal["fieldPath"], paths)
        indices = iter(proposal.get("pathIndices", ()))
        # Indices restart in every chunk, so the chunk is part of an item's identity.
        node = record
        identity: tuple[object, ...] = (chunk,)
        for parent in parents:
            name = parent.replace("[]", "")
            if parent == name:
                node, identity = node.setdefault(name, {}), (*identity, name)
                continue
            # Without an index, nothing says which item a value belongs to, so it makes one of its own.
            identity = (*identity, name, *(next(indices, f"alone {place}") for _ in range(parent.count("[]"))))
            if identity not in items:
                items[identity] = {}
                node.setdefault(name, []).append(items[identity])
            node = items[identity]
        node.setdefault(leaf, []).append(_candidate(proposal))
    return record


def _steps(path: str, paths: set[str]) -> list[str]:
    """A path's parts. One that would put a field and a group of fields under the same name stays in one piece."""
    steps = path.split(".")
    for other in paths:
        if other != path and _clash(steps, other.split(".")):
            return [path]
    return [*steps[:-1], steps[-1].replace("[]", "")]


def _clash(ours: list[str], theirs: list[str]) -> bool:
    for depth, (our, their) in enumerate(zip(ours, theirs, strict=False), 1):
        if our.replace("[]", "") != their.replace("[]", ""):
            return False
        if our != their or depth in (len(ours), len(theirs)):
            return True
    return False


def _candidate(proposal: dict[str, Any]) -> dict[str, Any]:
    provenance = proposal["provenance"]
    return {
        "value": proposal["candidateValue"],
        "excerpt": provenance["excerpt"],
        "locator": provenance["locator"],
        "valueInExcerpt": proposal["evidenceMatch"]["valueInExcerpt"],
    }
