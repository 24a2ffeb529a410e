"""Lets a model keep the work of recent requests, and still be freed the moment it is unloaded."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeVar, cast
from weakref import WeakMethod

Method = TypeVar("Method", bound=Callable[..., Any])


def remembering(method: Method, count: int) -> Method:
    """Cache a bound method's last results, for its own object to hold without a reference cycle."""
    weak = WeakMethod(method)
    return cast(Method, lru_cache(count)(lambda *arguments: cast(Method, weak())(*arguments)))
