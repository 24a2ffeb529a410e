"""Reading and setting a device's features, and remembering what was set."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from pydantic import TypeAdapter, ValidationError

from teachline.engines.options import Value
from teachline.server.errors import ServiceError, not_found
from teachline.server.sources.driver import Device, Feature, unusable
from teachline.server.sources.protocol import FeatureValues, GetFeatures


def get_features(device: Device, order: GetFeatures) -> list[Feature]:
    """Return the features that an order asks for."""
    if order.names:
        return [_available(device, name) for name in order.names]
    names = sorted(name for name in device.feature_names() if name > order.after)
    return list(islice(filter(None, map(device.feature, names)), order.count))


def set_features(device: Device, values: FeatureValues) -> list[Feature]:
    """Set features in order, and return each as it then is. After an error, undo the others."""
    earlier, results = list[tuple[str, Value]](), list[Feature]()
    try:
        for name, value in values:
            old = _available(device, name)
            _set(device, old, value)
            if old.value is not None:
                earlier.append((name, old.value))
            results.append(device.feature(name) or replace(old, value=None))
    except ServiceError:
        for name, value in reversed(earlier):
            with suppress(ServiceError):
                device.set_feature(name, value)
        raise
    return results


def restore_features(device: Device, values: FeatureValues) -> None:
    """Set what was kept. One value may be allowed only after another, so there are two rounds."""
    list(_try_each(device, values))
    for error in _try_each(device, values):
        raise unusable(f"A kept feature cannot be set again. {error}")


def with_changes(kept: FeatureValues, changed: Sequence[Feature]) -> FeatureValues:
    """Return what to set at the next opening: each feature's last value under its selectors."""
    values = [*kept, *((f.name, f.value) for f in changed if f.kept and f.value is not None)]
    selected, places, last_index = dict[str, Value](), [], {}
    for index, (name, value) in enumerate(values):
        if _is_selector(name):
            selected[name] = value
        places.append((name, frozenset(selected.items())))
        last_index[places[-1]] = index
    result: FeatureValues = []
    overridden = set[str]()
    for index, (name, value) in reversed(list(enumerate(values))):
        if _is_selector(name) and name not in overridden:
            overridden.add(name)
            result.append((name, value))
        elif not _is_selector(name) and last_index[places[index]] == index:
            overridden.clear()
            result.append((name, value))
    return result[::-1]


def _is_selector(name: str) -> bool:
    """GenICam's naming convention ends each selector's name so."""
    return name.endswith("Selector")


def _try_each(device: Device, values: FeatureValues) -> Iterator[ServiceError]:
    for number, (name, value) in enumerate(values, 1):
        try:
            feature = _available(device, name)
            # A later value may have locked it, as automatic exposure locks the time.
            if feature.value != value and (feature.writable or number == len(values)):
                _set(device, feature, value)
        except ServiceError as error:
            yield error


def _available(device: Device, name: str) -> Feature:
    feature = device.feature(name)
    if feature is None:
        raise not_found(f'The device has no feature "{name}" now; list its features.')
    return feature


def _set(device: Device, feature: Feature, value: Value) -> None:
    refusal = f'Feature "{feature.name}" cannot be {value!r}.'
    if not feature.writable:
        raise unusable(f'Feature "{feature.name}" cannot be set now.')
    if isinstance(feature.value, str):
        value = str(value)
    elif feature.value is not None:
        try:
            value = TypeAdapter(type(feature.value)).validate_python(value)
        except ValidationError as error:
            raise unusable(f"{refusal} {error.errors()[0]['msg']}.") from None
    if feature.choices and value not in feature.choices:
        raise unusable(f"{refusal} It can be: {', '.join(feature.choices)}.")
    least, most = feature.minimum, feature.maximum
    if (
        not isinstance(value, str)
        and least is not None
        and most is not None
        and not least <= value <= most
    ):
        raise unusable(f"{refusal} It can be from {least:g} to {most:g}.")
    device.set_feature(feature.name, value)
