"""The public pattern-search scenes, and how a result is judged against their poses."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from teachline.engines.contract import Match
from teachline.engines.geometry import Pose, wrap_degrees
from teachline.engines.pyramid import single_channel
from teachline.engines.samples import Image
from teachline.server.images import decode_file

# The listed poses come from a coarse exhaustive search.
_HIT_PX, _HIT_DEG = 8, 6


def read_grey(path: Path) -> Image:
    """Read a picture as the server does."""
    return single_channel(decode_file(path.read_bytes()))


@dataclass(frozen=True)
class Scene:
    """A picture, its template, and the rough poses of the whole parts in it."""

    name: str
    image: Image
    template: Image
    poses: list[Pose]

    def hits(self, found: Sequence[Pose]) -> int:
        """Count the parts that were found."""
        return sum(any(_is_hit(pose, true) for pose in found) for true in self.poses)

    def false_matches(self, matches: Sequence[Match]) -> int:
        """Count the matches that are neither a listed part nor cut by the border."""
        height, width = self.image.shape
        unlisted = [m for m in matches if not any(_is_hit(m.pose, true) for true in self.poses)]
        doubles = len(matches) - len(unlisted) - self.hits([match.pose for match in matches])
        whole = [
            all(-1 <= x <= width and -1 <= y <= height for x, y in m.corners) for m in unlisted
        ]
        return doubles + sum(whole)


def scenes(data: Path) -> Iterator[Scene]:
    """Yield the scenes that list their poses."""
    folder = data / "pattern-search"
    for entry in json.loads((folder / "truth.json").read_text(encoding="utf-8")):
        if entry.get("approx_poses"):
            # The data set counts angles the other way.
            poses = [Pose(pose["x"], pose["y"], -pose["angle"]) for pose in entry["approx_poses"]]
            image, template = (read_grey(folder / entry[key]) for key in ("scene", "template"))
            yield Scene(Path(entry["scene"]).stem, image, template, poses)


def _is_hit(found: Pose, true: Pose) -> bool:
    turn = abs(wrap_degrees(found.angle_deg - true.angle_deg))
    return math.dist(found[:2], true[:2]) < _HIT_PX and turn < _HIT_DEG
