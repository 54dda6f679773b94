"""How each field fared on one page."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from tasks.model.items import Placed
from tasks.model.stored import FieldCounts
from traverse.base.schema import REQUIRED_KEYS, Field


def list_of(path: str) -> str:
    """Such as `offers[]` for `offers[].price`, or nothing outside a list."""
    return "".join(path.rpartition("[]")[:2])


def lists_of(path: str) -> list[str]:
    """The lists that a path lies in, outermost first: `a[]` and `a[].b[]` for `a[].b[].c`."""
    parts = path.split("[]")
    return ["[]".join(parts[:depth]) + "[]" for depth in range(1, len(parts))]


def field_counts(schema: Sequence[Field], values: list[Placed], lost: list[str]) -> dict[str, FieldCounts]:
    """By path. `lost` has the field of each dropped value."""
    by_field: dict[str, list[Placed]] = defaultdict(list)
    items: dict[str, set[tuple[int, ...]]] = defaultdict(set)
    for each in values:
        by_field[each.field].append(each)
        for depth, outer in enumerate(lists_of(each.field), 1):
            items[outer].add(each.numbers[:depth])
    dropped = Counter(lost)
    counts = {}
    for field in schema:
        path = field["path"]
        own = by_field[path]
        holders = {each.numbers for each in own}
        checks = [each.proposal["check"] for each in own]
        is_required = any(map(field.get, REQUIRED_KEYS))
        counts[path] = FieldCounts(
            filled=int(bool(own)),
            empty=int(not own),
            conflicting=int(len(own) > 1 and len({(each.numbers, each.value) for each in own}) > len(holders)),
            unsupported=checks.count("unsupported"),
            dropped=dropped.get(path, 0),
            items_lacking=len(items[list_of(path)] - holders) if is_required else 0,
            unchecked=checks.count("unchecked"),
        )
    return counts
