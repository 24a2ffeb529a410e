"""Describes engines, drivers, operators and features for the wire."""

import logging
from collections.abc import Callable, Iterator
from typing import TypeVar

from teachline.engines.options import OptionSpec
from teachline.engines.preprocess.pipeline import OPERATORS
from teachline.engines.registry import engine_names, get_engine
from teachline.server import fields
from teachline.server.sources.driver import Feature, driver_names, get_driver
from teachline.server.store.paging import page_of_names
from teachline.v1 import acquisition_pb2, classifier_pb2, parameters_pb2, preprocess_pb2, source_pb2

_log = logging.getLogger(__name__)
_TASKS = {
    "find": classifier_pb2.TASK_FIND,
    "read": classifier_pb2.TASK_READ,
    "classify": classifier_pb2.TASK_CLASSIFY,
    "regress": classifier_pb2.TASK_REGRESS,
    "find3d": classifier_pb2.TASK_FIND3D,
}
Plugin = TypeVar("Plugin")
_TYPE_NAMES = {bool: "boolean", int: "integer", float: "number", str: "string"}
_TYPES = {
    "boolean": parameters_pb2.PARAMETER_TYPE_FLAG,
    "integer": parameters_pb2.PARAMETER_TYPE_INTEGER,
    "number": parameters_pb2.PARAMETER_TYPE_NUMBER,
    "string": parameters_pb2.PARAMETER_TYPE_TEXT,
}


def list_engines(request: classifier_pb2.ListEnginesRequest) -> classifier_pb2.ListEnginesResponse:
    """See ListEngines. It imports the engines, so call it off the event loop."""
    names, token = page_of_names(engine_names(), request)
    response = classifier_pb2.ListEnginesResponse(next_page_token=token)
    for name, engine in _importable(names, get_engine):
        response.engines.add(
            name=name,
            summary=engine.summary,
            tasks=[_TASKS[task] for task in engine.tasks],
            parameters=map(_parameter, engine.options.describe()),
        )
    return response


def list_drivers(
    request: acquisition_pb2.ListDriversRequest,
) -> acquisition_pb2.ListDriversResponse:
    """See ListDrivers. It imports the drivers, so call it off the event loop."""
    names, token = page_of_names(driver_names(), request)
    response = acquisition_pb2.ListDriversResponse(next_page_token=token)
    for name, driver in _importable(names, get_driver):
        parameters = map(_parameter, driver.options.describe())
        response.drivers.add(name=name, summary=driver.__doc__, parameters=parameters)
    return response


def list_operators(
    request: preprocess_pb2.ListOperatorsRequest,
) -> preprocess_pb2.ListOperatorsResponse:
    """See ListOperators."""
    names, token = page_of_names(OPERATORS, request)
    response = preprocess_pb2.ListOperatorsResponse(next_page_token=token)
    for name in names:
        kind = OPERATORS[name]
        operator = response.operators.add(
            name=name, summary=kind.__doc__, parameters=map(_parameter, kind.describe())
        )
        for key, meaning in kind.takes_pictures.items():
            operator.pictures.add(name=key, type=_TYPES["string"], description=meaning)
    return response


def feature_message(feature: Feature) -> source_pb2.Feature:
    """Convert a device's feature."""
    value = feature.value
    return source_pb2.Feature(
        name=feature.name,
        type=_TYPES.get(
            _TYPE_NAMES.get(type(value), ""), parameters_pb2.PARAMETER_TYPE_UNSPECIFIED
        ),
        value=None if value is None else fields.parameter_message(value),
        writable=feature.writable,
        description=feature.description,
        unit=feature.unit,
        minimum=feature.minimum,
        maximum=feature.maximum,
        choices=feature.choices,
    )


def _importable(names: list[str], load: Callable[[str], Plugin]) -> Iterator[tuple[str, Plugin]]:
    for name in names:
        try:
            yield name, load(name)
        except Exception:
            _log.exception('The plugin "%s" cannot be imported', name)


def _parameter(spec: OptionSpec) -> parameters_pb2.ParameterSpec:
    return parameters_pb2.ParameterSpec(
        name=spec.name,
        type=_TYPES[spec.type],
        description=spec.description,
        unit=spec.unit,
        default_value=None if spec.default is None else fields.parameter_message(spec.default),
        minimum=spec.minimum,
        maximum=spec.maximum,
        choices=spec.choices,
        per_request=spec.per_request,
        required=spec.required,
    )
