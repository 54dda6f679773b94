"""Why a page, a value or a run is not whole, in words, and what to do about it."""

from http import HTTPStatus
from typing import Any, NamedTuple

from tasks.model.remedies import REMEDIES, SPEND_KEYS, spend_remedy
from tasks.model.stored_run import RunStop
from traverse.base.notices import Code
from traverse.engine.cost_guard import Stop
from traverse.grounding.losses import NOT_DECLARED, NOT_VERBATIM


class Words(NamedTuple):
    """Clauses with no capital or full stop. A remedy puts commands in backticks."""

    cause: str
    remedy: str
    # What the page's own detail adds. It may hold text from a site or a provider.
    detail: str = ""


def _split(sentence: str) -> Words:
    cause, _, remedy = sentence.partition(": ")
    return Words(cause, remedy)


# Why a run stopped, and the flag that `resume` needs to get past it. A test fails if a RunStop is missing.
STOPS = {
    RunStop.CANCELLED: ("it was cancelled", ""),
    RunStop.MAX_PROVIDER_CALLS: ("its budget of calls is spent", " --max-provider-calls N"),
    RunStop.MAX_TOTAL_TOKENS: ("its budget of tokens is spent", " --max-total-tokens N"),
    RunStop.MAX_COST: ("its budget of money is spent", " --max-cost N"),
    RunStop.PROVIDER_REFUSED: ("the provider refused", ""),
    RunStop.STORE_REFUSED: ("the store refused", ""),
    RunStop.STORE_DAMAGED: ("its stored data is damaged", ""),
}
# What each of a run's notes says.
_NOTES = {
    "source-unlisted": "{url} could not be listed, so its files may be missing: {detail}",
    "max-pages": "crawl.maxPages cut the crawl short; raise it to read on, starting with {url}",
    "max-depth": "crawl.maxDepth cut the crawl short; raise it to read on, starting with {url}",
    "seed-moved": "{url} redirects to another site; to crawl that, start from {detail}",
    "no-links": "{url} has no link to follow: one must be an <a href> on its origin, match crawl.include, "
    "and be there without JavaScript",
    "only-unmatched": "no page matched {detail} in extract.only; a pattern covers the whole path, as in /products/*",
    "keep-unmatched": "no page that was read has an element that matches {detail} in extract.keep",
    "input-without-url": "rows of the sourcesFile with an empty URL cell: {count:,}, the first on {detail}",
    "input-commented": "rows of the sourcesFile left out as comments: {count:,}, the first on {detail}; "
    "to read one, put quotes around its first cell",
    "templates-unused": "templates were not used: {detail}",
    "template-unlearned": "layouts with fields left to the model: {count:,}, such as one of {url}: {detail}",
    "trap": "links not followed, as they were too long or looked like an endless trap: {count:,}, such as {url}",
    "sitemap-unread": "sitemaps not read in full: {count:,}, such as {url}: {detail}",
    "actions-cut-short": "pages whose fetch.actions were cut short: {count:,}, such as {url}: {detail}",
    "click-unmatched": "pages with nothing to click: {count:,}, such as {url}, which shows no {detail}",
    "loads-disallowed": "pages rendered without something that they load: {count:,}, such as {url}: {detail}",
    "links-unread": "pages whose links were not read: {count:,}, such as {url}: {detail}",
}
_TRY_AGAIN = "`traverse resume` tries it again"
_CHECK_URL = "correct the URL, or put it in crawl.exclude"
_OTHER_MODEL = "resume the run, or try another provider.answerMode or provider.model"
# Why a page, or a stretch of its text, was not read. A test fails if the source has a reason that is missing here.
REASONS = {reason: _split(sentence) for reason, sentence in REMEDIES.items()} | {
    "max-provider-calls": _split(spend_remedy(Stop.JOB_MAX_PROVIDER_CALLS)),
    "max-total-tokens": _split(spend_remedy(Stop.JOB_MAX_TOTAL_TOKENS)),
    "max-cost": _split(spend_remedy(Stop.JOB_MAX_COST)),
    "max-pages": Words("the crawl had reached its limit of pages", "raise crawl.maxPages"),
    "not-dispatched": Words("this text was not sent, as a limit or a stop came first", "see the page's reason above"),
    "missing-tool-call": Words("the model did not answer in the form that was asked for", _OTHER_MODEL),
    "no-usable-answer": Words("the model gave no answer that could be used", _OTHER_MODEL),
    "provider-refused": Words(
        "the provider refused the run", "check its key, model and credit, then `traverse resume`"
    ),
    "store-refused": Words("the store refused", "check the bucket's policy and credentials, then `traverse resume`"),
    "store-damaged": Words("the run's stored data is damaged", "restore it, then `traverse resume`"),
    "snapshot-damaged": Words("the stored copy of the page is damaged", "`traverse resume` fetches it again"),
    "snapshot-archived": Words("the stored copy of the page is archived", "restore it, then `traverse resume`"),
    "preparation-failed": Words("it could not be turned into text", "try the page with `traverse prepare URL`"),
    "worker-died": Words("its worker died each time", "give the workers more memory, then `traverse resume`"),
    "internal-error": Words("Traverse met an error of its own", "see the worker's log, then `traverse resume`"),
    "invalid-config": Words("a setting does not let it be fetched", "correct the job's fetch settings"),
    "invalid-url": Words("its address may not be fetched", "correct it, or put a private host in TRAVERSE_ALLOW_HOSTS"),
    "credential-in-url": Words("its URL holds a credential", "take the credential out of the URL"),
    "robots-denied": Words("the site's robots.txt forbids it", "ask the site's owner to allow it"),
    "timeout": Words("the site did not answer in time", "`traverse resume`, or raise fetch.timeoutMs"),
    "network": Words("its server could not be reached", "check the address and the network, then `traverse resume`"),
    "certificate": Words(
        "the site's certificate was refused", "if you trust its issuer, set SSL_CERT_FILE, then `traverse resume`"
    ),
    "blocked": Words(
        "a firewall, a sign-in or a consent page answered in its place",
        "ask the site's owner for access, or `traverse resume` later",
    ),
    "too-many-redirects": Words("it redirects too often", _CHECK_URL),
    "too-large": Words("it is too large", "raise fetch.maxBytes"),
    "unsupported-media": Words("Traverse does not read this type of file", "convert it, or put it in crawl.exclude"),
    "needs-rendering": Words("it needs a browser", "set fetch.renderPolicy, and have a worker that renders"),
    "no-snapshot": Words("no stored copy is there to replay", "run the job once with fetch.mode: live"),
    "dependency-missing": Words("a package that it needs is not installed", "install it, then `traverse resume`"),
    "adapter-error": Words("the browser, the store or a temporary file failed", _TRY_AGAIN),
    "unreadable": Words("the file could not be opened or unpacked", "check the file and its permissions"),
    "not-allowed": Words(
        "a worker may not read this bucket", "add it to TRAVERSE_ALLOW_BUCKETS, then `traverse resume`"
    ),
    "access-denied": Words("the bucket refused it", "let the workers read it, then `traverse resume`"),
    "no-bucket": Words("its bucket does not exist", "correct the bucket's name in sources"),
    "archived": Words("the object is archived", "restore it, then `traverse resume`"),
    "excluded": Words("it leads to a URL that the crawl leaves out", "to read it, change crawl.exclude"),
    "not-selected": Words("the job does not extract from this page", "to read it, add a pattern to extract.only"),
    "duplicate": Words("the run has this page under another URL", "see that page for its values"),
    "sitemap": Words("it only lists other pages", "see those pages for their values"),
    "not-tried": Words("the trial had enough pages without it", "`traverse run` reads every page"),
}
_DROPS = {
    NOT_VERBATIM: Words(
        "a value is dropped if its excerpt is not in the text, word for word",
        "check the value in the text, or try another provider.model",
    ),
    NOT_DECLARED: Words(
        "a value is dropped if its field is not in the schema", "if you want it, add the field to targetSchema"
    ),
}
_WARNINGS = {
    Code.NAVIGATION_PRUNED: "navigation was left out of the text",
    Code.PREPARATION_WARNING: "preparing the text gave a warning",
    Code.STORAGE_FAILED: "the text could not be stored",
    Code.CONTENT_CHUNKING: "the text was cut into chunks",
    Code.CONTENT_TRUNCATED: "some text was left out",
    Code.TRUNCATED_AT_DISPATCH: "the end of a chunk was not sent",
    Code.PARTIAL_STOP: "reading stopped early",
    Code.JOB_MAX_PROVIDER_CALLS: "the run's budget of calls was spent",
    Code.JOB_MAX_TOTAL_TOKENS: "the run's budget of tokens was spent",
    Code.JOB_MAX_COST: "the run's budget of money was spent",
    Code.CHUNK_PROVIDER_FAILURE: "a call failed",
    Code.MISSING_TOOL_CALL: "an answer was not in the form that was asked for",
    Code.OUTPUT_TRUNCATED: "an answer was cut off",
    Code.UNUSABLE_ANSWER: "an answer could not be used",
    Code.PROVIDER_WARNING: "the provider gave a warning",
    Code.ANSWER_REUSED: "a stored answer was reused",
    Code.PROPOSAL_NORMALIZATION: "proposals were dropped, merged or rewritten",
    Code.MALFORMED_TOOL_ITEMS: "some proposals could not be read",
    Code.UNCLASSIFIED: "a provider or an extractor gave a warning of its own",
}
# By an envelope's code, which comes without its category.
WARNINGS = {code.partition("/")[2]: words for code, words in _WARNINGS.items()}


def reason_words(reason: str, detail: str | None = None) -> Words:
    """The words for a page's reason, with as much of its `detail` as they do not already say."""
    clauses = detail.split("; ") if detail else []
    # A page's limit and the run's budget have the same reason. The detail says which it was.
    limits = (_split(spend_remedy(stop)) for stop in SPEND_KEYS if spend_remedy(stop) in clauses)
    words = next(limits, None) or REASONS.get(reason) or _other_words(reason)
    said = (words.cause, f"{words.cause}: {words.remedy}")
    return words._replace(detail="; ".join(clause for clause in clauses if clause not in said))


def drop_words(reason: str) -> Words:
    """The words for the reason of a dropped value."""
    malformed = Words("the provider gave it in a form that cannot be used", "try another provider.answerMode", reason)
    return _DROPS.get(reason, malformed)


def note_words(note: str, first: dict[str, Any]) -> str:
    """The sentence for one of a summary's `notes`."""
    return _NOTES.get(note, note + ": {url} {detail}").format_map({"detail": ""} | first)


def _other_words(reason: str) -> Words:
    status = reason.removeprefix("http-")
    if status.isdecimal():
        return _http_words(int(status))
    # A later release may have stored it.
    return Words(reason.replace("-", " "), "upgrade Traverse to learn more")


def _http_words(status: int) -> Words:
    if status in (HTTPStatus.NOT_FOUND, HTTPStatus.GONE):
        return Words(f"the page does not exist (HTTP {status})", _CHECK_URL)
    if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        remedy = f"get access from the site's owner, then `traverse resume --retry http-{status}`"
        return Words(f"the site refused access (HTTP {status})", remedy)
    if status == HTTPStatus.TOO_MANY_REQUESTS:
        return Words(
            "the site asked for fewer requests (HTTP 429)", "`traverse resume` later, or raise fetch.minDelayMs"
        )
    if status == HTTPStatus.REQUEST_TIMEOUT or status >= HTTPStatus.INTERNAL_SERVER_ERROR:
        return Words(f"the site had a fault (HTTP {status})", _TRY_AGAIN)
    return Words(f"the site did not give the page (HTTP {status})", _CHECK_URL)
