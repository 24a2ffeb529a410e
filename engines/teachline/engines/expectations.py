"""How a check of the conformance suite fails."""

from collections.abc import Callable


class ConformanceError(AssertionError):
    """An engine breaks the contract."""


def require(condition: bool, fault: str) -> None:
    """Fail unless a condition holds."""
    if not condition:
        raise ConformanceError(fault)


def require_raises(kind: type[Exception], action: Callable[[], object]) -> None:
    """Fail unless an action raises."""
    try:
        action()
    except kind:
        return
    raise ConformanceError(f"{kind.__name__} was not raised")
