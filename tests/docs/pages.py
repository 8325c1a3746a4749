"""The docs' examples. Those fenced as `shell` are not run: they need root, hardware counters or a server."""

import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = sorted(page.name for page in (ROOT / "docs").glob("*.md"))


def blocks(page, languages):
    """Each example's language and code."""
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return re.findall(rf"^```({languages})\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def run(language, code, folder):
    """What it prints."""
    runner = ["sh", "-ec"] if language == "sh" else [sys.executable, "-c"]
    variables = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    return subprocess.check_output([*runner, code], cwd=folder, env=variables, text=True)


def run_page(page, folder):
    return [run(*block, folder) for block in blocks(page, "sh|python")]
