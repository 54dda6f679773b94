"""Celery's settings: one queue for each stage, and one for the coordinator.

`worker.redis_transport` adds those of the broker, from TRAVERSE_REDIS_URL.
"""

from kombu import Queue

_NAMES = ("fetch", "render", "crawl", "prepare", "call", "assemble", "coordinate")

task_queues = [Queue(name, routing_key=name) for name in _NAMES]
task_routes = {f"traverse.{name}": {"queue": name} for name in _NAMES}
task_default_queue = "coordinate"
task_create_missing_queues = False

accept_content = ["json"]
task_serializer = "json"
# The ledger holds every result.
task_ignore_result = True

# Stages wait on the network, and parsing goes to child processes, so threads are all that a worker needs.
worker_pool = "worker.thread_pool:ThreadPool"
worker_concurrency = 32
task_annotations = {"*": {"Strategy": "worker.thread_pool:strategy"}}
# A busy worker must not sit on messages that an idle one could take.
task_acks_late = True
worker_prefetch_multiplier = 1
task_reject_on_worker_lost = True
worker_cancel_long_running_tasks_on_connection_loss = False
worker_enable_prefetch_count_reduction = False

broker_connection_retry_on_startup = True
broker_connection_max_retries = None
broker_channel_error_retry = True
# With remote control on, a restart of Redis kills busy workers.
worker_enable_remote_control = False
worker_send_task_events = False
worker_disable_rate_limits = True
worker_hijack_root_logger = False
worker_redirect_stdouts = False
