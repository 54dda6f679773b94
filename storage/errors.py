"""What a store raises. Each back end translates its library's errors into these at the edge."""

from traverse.errors import TraverseError


class StoreUnavailable(TraverseError):
    """The store cannot be reached or refuses us. The same operation may succeed later."""


class StoreFull(StoreUnavailable):
    """The disk, or Redis's memory, is full."""
