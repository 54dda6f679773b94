"""What a process leaves unloaded at its start."""

import subprocess
import sys

SCRIPT = """
import gc, sys
from worker import startup

with startup.loading():
    import structlog
print("rich" in sys.modules, gc.isenabled())
import rich.progress
with startup.loading():
    import rich.console
print(sys.modules["rich"] is rich)
"""


def test_optional_modules_are_hidden_only_while_loading_and_only_if_not_loaded_yet():
    printed = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, check=True).stdout

    assert printed.split() == ["False", "True", "True"]
