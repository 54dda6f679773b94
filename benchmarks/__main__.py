"""`make bench`, or `python -m benchmarks [NAME…]` for some of its measures."""

import sys

from benchmarks import rig, scaling
from benchmarks.coordinator import coordinator
from benchmarks.memory import memory
from benchmarks.peer import peer, requests
from benchmarks.template_cpu import template_cpu

MEASURES = [
    peer,
    requests,
    template_cpu,
    scaling.latency,
    scaling.workers,
    coordinator,
    scaling.fairness,
    scaling.idle,
    memory,
    scaling.size,
]

sys.stdout.reconfigure(line_buffering=True)
print(rig.hardware())
by_name = {measure.__name__: measure for measure in MEASURES}
for name in sys.argv[1:] or by_name:
    by_name.get(name, lambda: sys.exit(f"choose from {', '.join(by_name)}"))()
