"""The processes that people start: the command line and the Celery worker."""
