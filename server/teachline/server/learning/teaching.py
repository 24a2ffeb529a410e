"""Calls an engine in the same way for a version and for a fold of a test."""

from typing import Any

from teachline.engines.contract import ChecksAhead, Engine, LearnContext, State
from teachline.engines.errors import InvalidOptionsError
from teachline.engines.options import Values
from teachline.engines.preprocess.imprints import Imprint
from teachline.engines.preprocess.marks import carry
from teachline.engines.preprocess.pipeline import Pipeline
from teachline.engines.registry import get_engine
from teachline.engines.samples import Samples
from teachline.server.learning.snapshot import Snapshot


def check_ahead(name: str, parameters: Values, snapshot: Snapshot, *, is_piped: bool) -> None:
    """Let an engine refuse what it can tell without reading a picture."""
    engine = get_engine(name)
    options = engine.options.parse(parameters)
    if isinstance(engine, ChecksAhead):
        try:
            engine.check(snapshot.samples(), options)
        except InvalidOptionsError:
            # A pipeline may yet give the windows a size that the options fit.
            if not is_piped:
                raise


def teach(
    engine: Engine[Any],
    samples: Samples,
    parameters: Values,
    pipeline: Pipeline | None,
    context: LearnContext,
) -> tuple[State, list[Imprint]]:
    """Learn from samples after they have passed a pipeline, if there is one."""
    imprints: list[Imprint] = []
    if pipeline:
        samples, _, imprints = carry(samples, pipeline, engine.tasks)
    return engine.learn(samples, engine.options.parse(parameters), context), imprints
