"""The HTTP API, which needs the extra `serve`."""
