"""The built wheel works outside the checkout, beside a user's own modules of the same names."""

import subprocess
import sys
import sysconfig
from pathlib import Path

from tests.support.shop import RULES, SCHEMA

ROOT = Path(__file__).parents[2]


def test_the_wheel_runs_in_a_folder_with_a_users_own_tasks_storage_and_celeryconfig(embedded, tmp_path):
    def do(*command):
        return subprocess.run(command, cwd=embedded.folder, env=embedded.env, check=True, capture_output=True).stdout

    do(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path / "dist", ROOT)
    do(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    python = tmp_path / "venv/bin/python"
    do(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", *(tmp_path / "dist").glob("*.whl"))
    # Lends the dependencies, but not the checkout: the .pth files of a folder added this way are not read.
    (next(tmp_path.glob("venv/lib/*/site-packages")) / "lent.pth").write_text(sysconfig.get_path("purelib"))
    for name in ("tasks", "storage", "celeryconfig", "worker"):
        (embedded.folder / f"{name}.py").write_text("raise SystemExit('a module of the user was imported')")
    (embedded.folder / "page.html").write_text("<p>SKU: A-0</p>")

    traverse = tmp_path / "venv/bin/traverse"
    do(traverse, "init")
    do(traverse, "run", embedded.job(sources=["page.html"], targetSchema=SCHEMA, provider=RULES, name="mine"))

    assert b"SKU: A-0" in do(traverse, "export", "mine", "--format", "csv")
    assert (embedded.folder / "job.yaml").read_text().startswith("# A Traverse job")


def test_the_demo_shows_values_with_their_excerpts(embedded):
    shown = subprocess.check_output(
        [sys.executable, ROOT / "examples/demo/run.py"], cwd=embedded.folder, env=embedded.env
    )

    assert "5 success" in shown.decode()
    assert "Price: €34.50" in shown.decode()
