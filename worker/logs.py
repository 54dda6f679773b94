"""Structured logs on standard error: readable on a terminal, JSON Lines elsewhere."""

import logging
import sys

import structlog
from structlog.typing import Processor

from tasks.runtime import log_fields


def configure_logs(level: str) -> None:
    """Sends this process's logs, from `level` up, to standard error. Replaces any earlier handlers."""
    stamp: list[Processor] = [
        log_fields.add_to_line,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        # Without local variables, which may hold keys or page text.
        structlog.processors.format_exc_info,
    ]
    render: Processor = structlog.processors.JSONRenderer()
    if sys.stderr.isatty():
        render = structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback, repr_native_str=True)
    structlog.configure(
        processors=[*stamp, render],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(_Stderr()),  # type: ignore[arg-type]
        cache_logger_on_first_use=True,
    )
    handler = logging.StreamHandler(_Stderr())
    formatter = structlog.stdlib.ProcessorFormatter
    handler.setFormatter(formatter(foreign_pre_chain=stamp, processors=[formatter.remove_processors_meta, render]))
    # Below warnings, libraries log whole URLs and a line for every task.
    logging.basicConfig(handlers=[handler], level=logging.ERROR if level == "error" else logging.WARNING, force=True)


class _Stderr:
    """Whatever standard error is now: the progress bar replaces it, to keep log lines above itself."""

    def write(self, text: str) -> int:
        return sys.stderr.write(text)

    def flush(self) -> None:
        sys.stderr.flush()
