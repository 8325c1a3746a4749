"""The paper's game with its exact solutions, its claims, and the figure in the docs."""

from pathlib import Path

from tallyhawk_cli.main import main as tallyhawk

FIGURE = Path(__file__).parents[2] / "docs/offloading.png"


def main():
    if status := tallyhawk(["offload"]) or tallyhawk(["offload", "--reproduce", "--figure", str(FIGURE)]):
        raise SystemExit(status)
