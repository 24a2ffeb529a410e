"""Models without a server, for benchmarks and tests."""

from collections.abc import Sequence
from typing import Any

from teachline.engines.contract import LearnContext
from teachline.engines.options import Value
from teachline.engines.registry import get_engine
from teachline.engines.samples import Image, SampleMesh, Samples
from teachline.engines.space.meshes import Mesh


def learn(engine_name: str, taught: Image | Samples, **options: Value) -> Any:
    """Learn from samples, or from one whole picture."""
    samples = taught if isinstance(taught, Samples) else Samples.of_templates([("part", taught)])
    engine = get_engine(engine_name)
    return engine.load(engine.learn(samples, engine.options.parse(options), LearnContext()))


def learn_shape(taught: Image | Samples, **options: Value) -> Any:
    """Learn with the shape engine."""
    return learn("shape", taught, **options)


def learn_cad(taught: Mesh | Sequence[SampleMesh], **options: Value) -> Any:
    """Learn one mesh, or several."""
    meshes = [SampleMesh("part", taught)] if isinstance(taught, Mesh) else taught
    return learn("cad", Samples([], [], meshes), **options)
