"""Carries the places that are to be classified or regressed through a pipeline."""

from dataclasses import replace

from teachline.engines.contract import Place, PlacesQuery
from teachline.engines.geometry import IDENTITY, Pose, Region, Window
from teachline.engines.preprocess.imprints import Imprint, Quad, resting_pose
from teachline.engines.preprocess.warps import Warp


def query_forward(query: PlacesQuery, warp: Warp, imprint: Imprint | None) -> PlacesQuery:
    """Return a query for the output. The whole input stands for the whole output.

    Without an imprint, the model was taught on pictures like the output.
    """
    places = [query.region] if query.places is None and query.region else query.places
    if not warp or places is None:
        return query
    return replace(query, region=None, places=[_forward(one, warp, imprint) for one in places])


def _forward(place: Place, warp: Warp, imprint: Imprint | None) -> Place:
    if isinstance(place, Pose):
        if imprint:
            return imprint.forward(place, warp)
        unit = Window.centered(1, 1)
        return Quad.forward(unit, place, warp).pose_of(unit)
    window = Window.centered(max(1, round(place.width)), max(1, round(place.height)))
    pose = Pose(*place.center, place.angle_deg)
    if not imprint and place.followed is not IDENTITY:
        # The pose that it follows already holds the turn that the pipeline undoes.
        seen = Quad.forward(window, pose, warp)
        across, down = seen.axes
        return Region(seen.reference, abs(across), abs(down), seen.angle_deg)
    # It crosses as an instance of its size would have when it was taught.
    own = Imprint.of("", window, Quad.forward(window, resting_pose(window, pose, warp), warp))
    learned, pose = own.learned, own.forward(pose, warp)
    center = pose.apply(
        learned.centre.x - learned.reference.x, learned.centre.y - learned.reference.y
    )
    return Region(center, learned.width * pose.scale, learned.height * pose.scale, pose.angle_deg)
