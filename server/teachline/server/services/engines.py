"""Describes the installed engines for the wire."""

import logging

from teachline.engines.options import OptionSpec
from teachline.engines.registry import engine_names, get_engine
from teachline.server import fields
from teachline.server.store.paging import page_size
from teachline.v1 import classifier_pb2, parameters_pb2

_log = logging.getLogger(__name__)
_TASKS = {"find": classifier_pb2.TASK_FIND, "read": classifier_pb2.TASK_READ}
_TYPES = {
    "boolean": parameters_pb2.PARAMETER_TYPE_FLAG,
    "integer": parameters_pb2.PARAMETER_TYPE_INTEGER,
    "number": parameters_pb2.PARAMETER_TYPE_NUMBER,
    "string": parameters_pb2.PARAMETER_TYPE_TEXT,
}


def list_engines(request: classifier_pb2.ListEnginesRequest) -> classifier_pb2.ListEnginesResponse:
    """See ListEngines. It imports the engines, so call it off the event loop."""
    names = [name for name in engine_names() if name > request.page_token]
    shown = names[: page_size(request)]
    response = classifier_pb2.ListEnginesResponse(
        next_page_token=shown[-1] if len(shown) < len(names) else ""
    )
    for name in shown:
        try:
            engine = get_engine(name)
        except Exception:
            _log.exception('The plugin of engine "%s" cannot be imported', name)
            continue
        response.engines.add(
            name=name,
            summary=engine.summary,
            tasks=[_TASKS[task] for task in engine.tasks],
            parameters=map(_parameter, engine.options.describe()),
        )
    return response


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
    )
