"""A camera's features, by the names of GenICam's Standard Features Naming Convention."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from genicam import genapi, gentl

from teachline.engines.options import Value
from teachline.server.sources.driver import Feature, TriggerMode, unusable

_KINDS = (genapi.IInteger, genapi.IFloat, genapi.IBoolean, genapi.IEnumeration, genapi.IString)
# The description of a feature may refuse a value, and so may the device.
_REFUSALS = (genapi.GenericException, gentl.GenericException)
# Setting these would stop or confuse the stream that the driver runs.
_DRIVERS_OWN = {"AcquisitionStart", "AcquisitionStop", "AcquisitionMode", "TLParamsLocked"}


class Nodes:
    """Wraps a GenApi node map."""

    def __init__(self, node_map: Any) -> None:
        self._nodes = {
            node.node.name: node
            for node in node_map.nodes
            if isinstance(node, (*_KINDS, genapi.ICommand)) and node.node.is_feature()
        }

    def names(self) -> list[str]:
        """List the features, available or not."""
        return list(self._nodes)

    def is_writable(self, name: str) -> bool:
        """Tell whether a feature can be set now."""
        return name in self._nodes and bool(genapi.is_writable(self._nodes[name]))

    def value(self, name: str, *, fresh: bool = False) -> Any:
        """Return a feature's value, or None if it has none now. `fresh` asks the device."""
        node = self._nodes.get(name)
        if not (isinstance(node, _KINDS) and genapi.is_readable(node)):
            return None
        return node.to_string(False, True) if fresh else node.value

    def feature(self, name: str, *, unlockable: bool = False) -> Feature | None:
        """Describe a feature, if it is available. `unlockable` is for one that streaming locks."""
        node = self._nodes.get(name)
        try:
            if node is None or not genapi.is_available(node):
                return None
            is_number = isinstance(node, genapi.IInteger | genapi.IFloat)
            return Feature(
                name=name,
                value=self.value(name),
                writable=(unlockable or self.is_writable(name)) and name not in _DRIVERS_OWN,
                description=node.node.tooltip or node.node.description,
                unit=node.unit if is_number else "",
                minimum=node.min if is_number else None,
                maximum=node.max if is_number else None,
                choices=tuple(node.symbolics) if isinstance(node, genapi.IEnumeration) else (),
            )
        except _REFUSALS:
            return None

    def set(self, name: str, value: Value) -> None:
        """Set a feature, or run a command."""
        if name not in self._nodes:
            raise unusable(f'The camera has no feature "{name}".')
        try:
            if isinstance(self._nodes[name], genapi.ICommand):
                self._nodes[name].execute()
            elif self.value(name) != value:
                self._nodes[name].value = value
        except _REFUSALS as error:
            cause = str(error).partition(" : ")[0]
            raise unusable(f'The camera refuses {value!r} for "{name}": {cause}') from None

    @contextmanager
    def selecting(self, selector: str, choice: str) -> Iterator[None]:
        """Point a selector at one of its choices for a while, if the camera has both."""
        old = self.value(selector)
        can = self.is_writable(selector) and choice in self._nodes[selector].symbolics
        if can:
            self.set(selector, choice)
        try:
            yield
        finally:
            if can:
                self.set(selector, old)

    def set_trigger(self, mode: TriggerMode, line: str) -> None:
        """Say what starts a frame."""
        if "TriggerMode" not in self._nodes:
            if mode != "free_run":
                raise unusable("The camera has no trigger; let it run freely.")
            return
        with self.selecting("TriggerSelector", "FrameStart"):
            # Some cameras take a new source only while the trigger is off.
            self.set("TriggerMode", "Off")
            if mode != "free_run":
                self.set("TriggerSource", "Software" if mode == "software" else line)
                self.set("TriggerMode", "On")

    def trigger_mode(self) -> TriggerMode:
        """Tell what starts a frame."""
        with self.selecting("TriggerSelector", "FrameStart"):
            if self.value("TriggerMode") != "On":
                return "free_run"
            return "software" if self.value("TriggerSource") == "Software" else "hardware"

    def fire(self) -> None:
        """Send a software trigger."""
        with self.selecting("TriggerSelector", "FrameStart"):
            self._nodes["TriggerSoftware"].execute()
