"""Shape models without a server, for benchmarks and tests."""

from teachline.engines.contract import LearnContext
from teachline.engines.options import Value
from teachline.engines.samples import Image, Samples
from teachline.engines.shape.engine import ShapeEngine
from teachline.engines.shape.model import ShapeModel
from teachline.engines.shape.options import ShapeOptions


def learn(taught: Image | Samples, **options: Value) -> ShapeModel:
    """Learn from samples, or from one whole picture."""
    samples = taught if isinstance(taught, Samples) else Samples.of_templates([("part", taught)])
    engine = ShapeEngine()
    return engine.load(engine.learn(samples, ShapeOptions.parse(options), LearnContext()))
