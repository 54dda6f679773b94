"""The coordinator's part in templates: pages of one layout wait in a group, until rules or the model answer them."""

from msgspec.structs import astuple, replace

from tasks.coordinator import window
from tasks.coordinator.transaction import Transaction
from tasks.model.live import PageCalls, Stage, Unit
from tasks.model.reports import LearnReport
from tasks.model.stored import Extracted, Page, Spend
from tasks.model.stored_run import Checks, remark
from tasks.model.templates import AnsweredPage, Group, Member, Revision, Shape
from traverse.engine.cost_guard import ChunkState
from traverse.fetch import urls
from traverse.templates.layout import is_alike

_GROUPS_PER_SITE = 100
# Every page that is prepared comes with the rules of so many of its site's groups.
_GROUPS_AT_HAND = 8
# Waiting pages are outside the window, so they have a bound of their own. It grows as checks get rarer.
_MOST_WAITING = 400
_STRETCHES_WAITING = 3
# New rules must read every page of a review again, so a review takes only the oldest.
_FEWEST_REVIEWED = 60
_SPARE_PAGES = 10
_MOST_FAILED = 20


def admit(transaction: Transaction, page: Page, shape: Shape) -> None:
    """Puts a page in the group of its layout. The first of a group goes on to the model, and later ones wait."""
    assert page.snapshot
    site = urls.origin(page.snapshot.url)
    key = shape.group or _group_of(transaction, site, shape)
    if key is None:
        layouts = transaction.layouts.get(site) or {}
        if len(layouts) == _GROUPS_PER_SITE:
            return
        key = str(page.n)
        transaction.layouts[site] = layouts | {key: shape.layout}
        transaction.groups.add(key, Group(key, site, shape.layout, asked=[Member(page.n)]))
    elif transaction.groups[key].given_up:
        return
    else:
        transaction.groups[key].waiting.append(Member(page.n))
        del transaction.changed_pages[page.n]
        window.move_to_group(transaction, key)
        transaction.changed_groups[key] = None
    transaction.page_calls[str(page.n)].group = key


def _group_of(transaction: Transaction, site: str, shape: Shape) -> str | None:
    layouts = transaction.layouts.get(site) or {}
    return next((key for key, layout in layouts.items() if is_alike(layout, shape.layout)), None)


def is_full(transaction: Transaction) -> bool:
    """Whether so many pages wait in groups that no more should be fetched."""
    pages = transaction.state.window
    return sum(pages.waiting.values()) >= max(_MOST_WAITING, _STRETCHES_WAITING * pages.longest_stretch)


def on_ended(transaction: Transaction, page_calls: PageCalls, extracted: Extracted | None) -> None:
    """Makes a page that was asked an example for its group. `extracted` is given only if it was read in full."""
    page = page_calls.page
    if page_calls.template:
        unspent = astuple(page_calls.template_saved - page_calls.spend)
        page_calls.template_saved = Spend(*(max(0, amount) for amount in unspent))
    if page_calls.group is None:
        return
    group = transaction.groups[page_calls.group]
    if Member(page.n) not in group.asked:
        return
    group.asked.remove(Member(page.n))
    # After a group's first page, others must gather.
    group.is_due = group.undecided > 0 or group.answered_in_all > 0
    if extracted and page.snapshot:
        example = AnsweredPage(page.n, page.snapshot, extracted.text_digest, extracted.pack, extracted.line)
        group.examples.append(example)
    else:
        group.failed += 1
    transaction.changed_groups[group.key] = None


def on_learned(transaction: Transaction, reviewed: Group, report: LearnReport | None) -> None:
    """Lets a group's pages go on, with the rules' answers or to the model.

    `reviewed` is what the review saw of the group. Without a report it broke, and the model answers all pages.
    """
    group = transaction.groups[reviewed.key]
    group.in_review = False
    group.examples = []
    transaction.changed_groups[group.key] = None
    if report is None:
        _give_up(transaction, group, "its review broke")
        return
    _record_learning(transaction, group, report)
    transaction.page_calls.load(map(str, [*report.answered, *report.ask, *report.unruled]))
    for member in _release(transaction, group, set(report.answered)):
        page_calls = transaction.page_calls[str(member.n)]
        page_calls.states = [ChunkState.SETTLED] * len(page_calls.states)
        page_calls.template = report.template
        page_calls.template_saved = report.answered[member.n]
        page_calls.group = None
    _release(transaction, group, set(report.unruled))
    group.answered_in_all += len(report.answered)
    group.undecided = len(reviewed.waiting) - len(report.answered) - len(report.unruled) - len(report.ask)
    group.review_at = max(report.check_every, group.undecided + _SPARE_PAGES)
    if transaction.run.stop:
        _release(transaction, group, None)
    elif group.failed >= _MOST_FAILED + group.answered_in_all:
        _give_up(transaction, group, f"the model did not answer {group.failed} of its pages in full")
    else:
        group.asked += _release(transaction, group, set(report.ask))


def _record_learning(transaction: Transaction, group: Group, report: LearnReport) -> None:
    run = transaction.run
    for path, checks in report.checks.items():
        run.checks[path] = run.checks.get(path, Checks()) + checks
    if report.unlearned and not group.unlearned:
        group.unlearned = report.unlearned
        why = f"no rules were found for {', '.join(report.unlearned)} that agree with the model"
        remark(run.notes, "template-unlearned", group.site, why)
    pages = transaction.state.window
    pages.longest_stretch = max(pages.longest_stretch, report.check_every)
    if report.revision:
        revisions = transaction.revisions.get(group.site) or {}
        others = [(key, each) for key, each in revisions.items() if key != group.key]
        latest = (group.key, Revision(group.layout, report.revision))
        # In the order of their first pages, as `_group_of` tries them.
        kept = sorted([*others[1 - _GROUPS_AT_HAND :], latest], key=lambda item: int(item[0]))
        transaction.revisions[group.site] = dict(kept)


def start_learning(transaction: Transaction) -> None:
    """Starts a review for each group that has enough waiting pages, or will get no more."""
    waiting = transaction.state.window.waiting
    if not waiting:
        return
    closing = _closing(transaction)
    keys = [key for key in dict.fromkeys([*closing, *transaction.changed_groups]) if key in waiting]
    transaction.groups.load(keys)
    for group in (transaction.groups[key] for key in keys):
        is_ready = group.key in closing or group.is_due or len(group.waiting) >= group.review_at
        if is_ready and not (group.in_review or group.asked):
            group.in_review = True
            group.is_due = False
            oldest = group.waiting[: max(_FEWEST_REVIEWED, group.review_at + _SPARE_PAGES)]
            is_last = group.key in closing and len(oldest) == len(group.waiting)
            page = Page(oldest[0].n, group.site)
            transaction.start(Unit(Stage.PREPARE, page, group=replace(group, waiting=oldest), closing=is_last))


def _closing(transaction: Transaction) -> list[str]:
    """The groups whose pages cannot wait for more to come."""
    state = transaction.state
    waiting = state.window.waiting
    if transaction.run.stop:
        return list(waiting)
    if state.window.open or any(state.work.by_stage.values()):
        return []
    if not state.hosts.queued and state.is_listed:
        return list(waiting)
    return _largest(waiting) if is_full(transaction) else []


def _largest(waiting: dict[str, int]) -> list[str]:
    """The fewest groups that hold half of the waiting pages. Closing a group costs a check, whatever its size."""
    keys = []
    room_wanted = sum(waiting.values()) / 2
    for key in sorted(waiting, key=waiting.__getitem__, reverse=True):
        keys.append(key)
        room_wanted -= waiting[key]
        if room_wanted <= 0:
            break
    return keys


def _give_up(transaction: Transaction, group: Group, why: str) -> None:
    group.given_up = True
    remark(transaction.run.notes, "template-unlearned", group.site, why)
    _release(transaction, group, None)


def _release(transaction: Transaction, group: Group, numbers: set[int] | None) -> list[Member]:
    """Returns the pages to the window: all of them, if no numbers are given."""
    going = [member for member in group.waiting if numbers is None or member.n in numbers]
    group.waiting = [member for member in group.waiting if numbers is not None and member.n not in numbers]
    window.return_from_group(transaction, group.key, len(going))
    transaction.changed_pages |= dict.fromkeys(member.n for member in going)
    return going
