"""Schema-directed extraction in which every proposed value carries a verbatim excerpt and its exact place."""

from typing import TYPE_CHECKING

from traverse import lazy

__all__ = [
    "Answer",
    "ApiError",
    "ArtifactStore",
    "Client",
    "Failure",
    "FailureKind",
    "ImageTextExtractor",
    "InvalidJob",
    "PdfTextExtractor",
    "Provider",
    "ProviderError",
    "Request",
    "Resolution",
    "Result",
    "TraverseError",
    "create_provider",
    "create_task",
    "envelope",
    "extract",
    "fetch",
    "installed_extractors",
    "resolve_artifact",
]

if TYPE_CHECKING:
    from traverse import envelope, fetch
    from traverse.artifact import ArtifactStore, Resolution, resolve_artifact
    from traverse.client import ApiError, Client
    from traverse.configured import create_provider
    from traverse.errors import InvalidJob, TraverseError
    from traverse.extraction import extract
    from traverse.prepare.documents import ImageTextExtractor, PdfTextExtractor, installed_extractors
    from traverse.providers.protocol import Answer, Failure, FailureKind, Provider, ProviderError, Request
    from traverse.result import Result
    from traverse.task import create_task
else:
    __getattr__ = lazy.exports(
        __name__,
        {
            "envelope": "traverse.envelope",
            "fetch": "traverse.fetch",
            "extract": "traverse.extraction",
            "Result": "traverse.result",
            "create_provider": "traverse.configured",
            "create_task": "traverse.task",
            **dict.fromkeys(["ApiError", "Client"], "traverse.client"),
            **dict.fromkeys(["ArtifactStore", "Resolution", "resolve_artifact"], "traverse.artifact"),
            **dict.fromkeys(
                ["ImageTextExtractor", "PdfTextExtractor", "installed_extractors"], "traverse.prepare.documents"
            ),
            **dict.fromkeys(["InvalidJob", "TraverseError"], "traverse.errors"),
            **dict.fromkeys(
                ["Answer", "Failure", "FailureKind", "Provider", "ProviderError", "Request"],
                "traverse.providers.protocol",
            ),
        },
    )
