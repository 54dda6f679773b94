"""The coordinator's part in a trial: finding its first few pages, and leaving the rest of the site alone."""

from tasks.coordinator import host_queues
from tasks.coordinator.transaction import Transaction
from tasks.model.live import FETCHING
from tasks.model.stored import Page
from tasks.model.stored_run import TRIAL_SEARCH_PAGES, TRIAL_SPARE_PAGES


def fetch_room(transaction: Transaction, room: int) -> int:
    """No more fetches at once than pages are still wanted, so that the first pages are read and not the quickest."""
    state = transaction.state
    if not state.run.trial_pages:
        return room
    fetching = sum(state.work.by_stage.get(stage, 0) for stage in FETCHING)
    return min(room, state.run.trial_pages - state.tried - fetching)


def admits(transaction: Transaction, url: str) -> bool:
    """Whether a link of the crawl becomes a page. Outside a trial every one does."""
    state = transaction.state
    if not state.run.trial_pages:
        return True
    if state.has_tried_enough:
        return False
    if not transaction.job.extract.selects(url):
        return state.run.totals.pages - state.trial_links < TRIAL_SEARCH_PAGES
    if state.trial_links >= state.run.trial_pages + TRIAL_SPARE_PAGES:
        return False
    state.trial_links += 1
    return True


def hurry(transaction: Transaction, admitted: list[Page]) -> list[Page]:
    """Queues the links that a trial is looking for ahead of listings and menus, and returns the others."""
    extract = transaction.job.extract
    if not (transaction.run.trial_pages and extract.only):
        return admitted
    selected = [page for page in admitted if extract.selects(page.url)]
    found_before = transaction.state.trial_links - len(selected)
    wanted = selected[: max(0, transaction.run.trial_pages - found_before)]
    host_queues.enqueue(transaction, wanted[::-1], first=True)
    return [page for page in admitted if page not in wanted]
