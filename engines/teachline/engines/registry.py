"""Finds installed engines. Each is imported on first use."""

from functools import cache
from importlib.metadata import entry_points
from typing import Any

from teachline.engines.contract import Engine
from teachline.engines.errors import UnknownEngineError

ENTRY_POINT_GROUP = "teachline.engines"


def engine_names() -> list[str]:
    """List the installed engines."""
    return sorted(entry_points(group=ENTRY_POINT_GROUP).names)


@cache
def get_engine(name: str) -> Engine[Any]:
    """Return the engine of that name, or raise UnknownEngineError."""
    installed = entry_points(group=ENTRY_POINT_GROUP)
    if name not in installed.names:
        raise UnknownEngineError(
            f'There is no engine "{name}"; installed are: {", ".join(engine_names())}.'
        )
    engine: Engine[Any] = installed[name].load()()
    return engine
