"""Times the shape engine on the public scenes, beside OpenCV and corrmatch, on one thread."""

import statistics

import corrmatch
import cv2

from benchmarks.harness import heading, median_ms, parse_arguments, row
from benchmarks.models import learn_shape
from benchmarks.pattern_search import Scene, scenes
from teachline.engines.contract import FindQuery
from teachline.engines.geometry import Pose


def corrmatch_at(scene: Scene, levels: int) -> tuple[float, int]:
    """Return corrmatch's milliseconds and hits. It is told how many parts there are."""
    count = len(scene.poses)
    config = corrmatch.MatchConfig(
        rotation="enabled",
        parallel=False,
        max_image_levels=levels,
        beam_width=max(8, 2 * count),
        per_angle_topk=max(3, count),
    )
    peer = corrmatch.Template(scene.template).compile(corrmatch.CompileConfig(max_levels=levels))
    matcher, results = peer.matcher(config), []
    (peer_ms,) = median_ms(1, lambda: results.append(matcher.match_topk(scene.image, k=count)))
    height, width = scene.template.shape
    poses = [Pose(m.x + (width - 1) / 2, m.y + (height - 1) / 2, m.angle_deg) for m in results[0]]
    return peer_ms, scene.hits(poses)


def corrmatch_at_its_best(scene: Scene) -> tuple[float, int]:
    """Try ever finer pyramids, and return the fastest one of those that find the most."""
    tries = []
    for levels in range(7, 1, -1):
        if min(scene.template.shape) >> (levels - 1) >= 3:
            tries.append(corrmatch_at(scene, levels))
            if tries[-1][1] == len(scene.poses):
                break
    return min(tries, key=lambda result: (-result[1], result[0]))


def measure(scene: Scene, rounds: int) -> tuple[float, float, int]:
    """Return our milliseconds, the yardstick's, and our hits."""
    model, query = learn_shape(scene.template), FindQuery()
    ours_ms, yardstick_ms = median_ms(
        rounds,
        lambda: model.find(scene.image, query),
        lambda: cv2.matchTemplate(scene.image, scene.template, cv2.TM_CCOEFF_NORMED),
    )
    return (
        ours_ms,
        yardstick_ms,
        scene.hits([m.pose for m in model.find(scene.image, query).matches]),
    )


def main() -> None:
    """Print the table."""
    arguments = parse_arguments(__doc__, needs_data=True)
    columns = (
        "scene",
        "MP",
        "parts",
        "found",
        "ms",
        "x yardstick",
        "corrmatch found",
        "x corrmatch",
    )
    heading("Full-circle search, default parameters", *columns)
    to_yardstick, to_peer = [], []
    for scene in scenes(arguments.data):
        if arguments.short and scene.image.size > 10**6:
            continue
        ours, yardstick, hits = measure(scene, 3 if arguments.short else 21)
        peer, peer_hits = corrmatch_at_its_best(scene)
        to_yardstick.append(ours / yardstick)
        to_peer.append(ours / peer)
        megapixels = f"{scene.image.size / 1e6:.2f}"
        row(
            scene.name,
            megapixels,
            len(scene.poses),
            hits,
            ours,
            ours / yardstick,
            peer_hits,
            ours / peer,
        )
    means = [statistics.geometric_mean(ratios) for ratios in (to_yardstick, to_peer)]
    row("geometric mean", "", "", "", "", means[0], "", means[1])


if __name__ == "__main__":
    main()
