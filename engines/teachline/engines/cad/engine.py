"""The cad engine: teaches each mesh of a training set as one part."""

from functools import partial

from teachline.engines.cad.model import CadModel
from teachline.engines.cad.options import CadOptions
from teachline.engines.cad.part import teach_part
from teachline.engines.cad.storage import parts_of, state_of
from teachline.engines.contract import LearnContext, State, Task
from teachline.engines.errors import UnusableSamplesError
from teachline.engines.samples import Samples
from teachline.engines.states import stored_options


class CadEngine:
    """See `Engine`."""

    summary = (
        "Finds rigid parts in point clouds and depth images, at any orientation and in piles, "
        "from a CAD model or a scan."
    )
    tasks: tuple[Task, ...] = ("find3d",)
    options = CadOptions

    def learn(self, samples: Samples, options: CadOptions, context: LearnContext) -> State:
        """Find each mesh's symmetries, and render its views."""
        if not samples.meshes:
            raise UnusableSamplesError(
                "The cad engine learns from meshes, and there is none. Add an STL, PLY, OBJ or "
                "STEP file, or scans of a part."
            )

        def report(index: int, share: float, stage: str) -> None:
            context.report((index + share) / len(samples.meshes), stage)

        parts = [
            teach_part(sample, options, partial(report, index))
            for index, sample in enumerate(samples.meshes)
        ]
        return state_of(parts, options)

    def load(self, state: State) -> CadModel:
        """Return a warmed-up model."""
        model = CadModel(parts_of(state), stored_options(CadOptions, state))
        model.warm_up()
        return model
