"""How long jobs say how far they are."""

from collections.abc import Callable

Advance = Callable[[int, int], None]
"""Called with the steps done and the steps in all."""


def silently(done: int, total: int) -> None:
    """Report to nobody."""
