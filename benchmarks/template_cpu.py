"""The CPU that a page costs when a template answers it, against the same page answered by an instant model."""

from statistics import median
from typing import NamedTuple

from benchmarks import bills
from benchmarks.datasets import DATASETS
from benchmarks.generated_shop import generated_shop
from benchmarks.gold_sites import GoldSite, gold_site
from tests.support.teacher import Teacher

_REAL_SITE = "book-booksamillion"
# Up to 400 pages wait while a template is learned, and are parsed again. Both runs must have all of that work.
_SHORTER_PAGES = 700


class Cost(NamedTuple):
    """In milliseconds of CPU, of the command and its children. The stand-in model's own is not counted."""

    # The longer run's, with the start and the learning.
    a_page: float
    # From the difference between the two runs, which both start and learn.
    a_further_page: float
    calls: int


def template_cpu(rounds: int = 2) -> None:
    _compare(generated_shop(3_000, is_redesigned=False), rounds)
    if (DATASETS / "sites").is_dir():
        _compare(gold_site(_REAL_SITE, 1_800), rounds)
    else:
        print(f"{_REAL_SITE} is left out: it needs the data set {DATASETS / 'sites'}")


def _compare(longer: GoldSite, rounds: int) -> None:
    """They take turns, since a shared machine's speed drifts."""
    shorter = longer._replace(pages=longer.pages[:_SHORTER_PAGES])
    runs = [(site, Teacher(site.pages, site.schema)) for site in (shorter, longer)]
    print(f"{longer.name}, {len(longer.pages):,} pages against {len(shorter.pages):,}")
    pairs = []
    for _ in range(rounds):
        pair = _cost(runs, templates=True), _cost(runs, templates=False)
        for name, cost in zip(("templates", "model"), pair, strict=True):
            print(
                f"  {name:9} {cost.a_page:4.1f} ms CPU a page, {cost.a_further_page:4.1f} a further page, "
                f"{cost.calls:,} calls"
            )
        pairs.append(pair)
    whole = median(ruled.a_page / asked.a_page for ruled, asked in pairs)
    further = median(ruled.a_further_page / asked.a_further_page for ruled, asked in pairs)
    print(f"  templates against the model: {whole:.2f} times the CPU a page, {further:.2f} times for a further page")


def _cost(runs: list[tuple[GoldSite, Teacher]], *, templates: bool) -> Cost:
    shorter, longer = (bills.measure(site, teacher, templates=templates) for site, teacher in runs)
    further = (longer.cpu_seconds - shorter.cpu_seconds) / (longer.accuracy.pages - shorter.accuracy.pages)
    return Cost(1000 * longer.cpu_seconds / longer.accuracy.pages, 1000 * further, longer.calls)
