"""The versions that are in memory, within a budget."""

from collections import OrderedDict
from collections.abc import Callable
from typing import NamedTuple

from teachline.engines.contract import Model
from teachline.server.config import MEGABYTE
from teachline.server.errors import ServiceError
from teachline.v1 import error_pb2


class VersionKey(NamedTuple):
    """Names one version."""

    classifier: str
    version: int


class Memory:
    """For the event loop's thread only. A search keeps its model alive even once it is dropped."""

    def __init__(self, budget_bytes: int, is_active: Callable[[VersionKey], bool]) -> None:
        self.budget_bytes = budget_bytes
        self._is_active = is_active
        # The one unused for longest comes first.
        self._models: OrderedDict[VersionKey, Model] = OrderedDict()
        self._sizes: dict[VersionKey, int] = {}

    @property
    def used_bytes(self) -> int:
        """The memory of all the models."""
        return sum(self._sizes.values())

    def __contains__(self, key: VersionKey) -> bool:
        return key in self._models

    def use(self, key: VersionKey) -> Model | None:
        """Return a model if it is here, and count it as just used."""
        if key in self._models:
            self._models.move_to_end(key)
        return self._models.get(key)

    def require_room(self, model: Model) -> None:
        """Refuse a model that the whole budget cannot hold."""
        if model.memory_bytes > self.budget_bytes:
            raise ServiceError(
                error_pb2.ERROR_REASON_NO_ROOM,
                f"The classifier needs {model.memory_bytes / MEGABYTE:.2f} MB, but the budget is "
                f"{self.budget_bytes / MEGABYTE:.2f} MB. Raise classifier_memory_mb.",
            )

    def add(self, key: VersionKey, model: Model) -> None:
        """Keep a model. To make room, inactive versions go before active ones."""
        self.require_room(model)
        self.drop(key.classifier, key.version)
        excess = self.used_bytes + model.memory_bytes - self.budget_bytes
        for other in sorted(self._models, key=self._is_active):
            if excess <= 0:
                break
            excess -= self._sizes[other]
            self.drop(*other)
        self._models[key], self._sizes[key] = model, model.memory_bytes

    def drop(self, classifier: str, version: int | None = None) -> None:
        """Forget one version of a classifier, or all."""
        for key in list(self._models):
            if key.classifier == classifier and version in (None, key.version):
                del self._models[key], self._sizes[key]
