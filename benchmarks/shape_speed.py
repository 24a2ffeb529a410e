"""Times the shape engine on the public scenes, beside OpenCV and corrmatch, on one thread."""

import statistics

import corrmatch
import cv2

from benchmarks.harness import heading, median_ms, parse_arguments, row
from benchmarks.pattern_search import Scene, scenes
from benchmarks.shape_models import learn
from teachline.engines.contract import FindQuery
from teachline.engines.geometry import Pose


def measure(scene: Scene, rounds: int) -> tuple[float, float, float, int, int]:
    """Return the milliseconds of ours, the yardstick and corrmatch, then both counts of hits."""
    model, query = learn(scene.template), FindQuery()
    count = len(scene.poses)
    # corrmatch is told how many parts there are, and given a beam wide enough for them.
    config = corrmatch.MatchConfig(
        rotation="enabled",
        parallel=False,
        beam_width=max(8, 2 * count),
        per_angle_topk=max(3, count),
    )
    peer = corrmatch.Template(scene.template).compile().matcher(config)
    ours_ms, yardstick_ms = median_ms(
        rounds,
        lambda: model.find(scene.image, query),
        lambda: cv2.matchTemplate(scene.image, scene.template, cv2.TM_CCOEFF_NORMED),
    )
    peer_matches = []
    (peer_ms,) = median_ms(1, lambda: peer_matches.append(peer.match_topk(scene.image, k=count)))
    height, width = scene.template.shape
    centres = [
        (m.x + (width - 1) / 2, m.y + (height - 1) / 2, m.angle_deg) for m in peer_matches[0]
    ]
    our_hits = scene.hits([match.pose for match in model.find(scene.image, query).matches])
    return ours_ms, yardstick_ms, peer_ms, our_hits, scene.hits([Pose(*c) for c in centres])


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
        ours, yardstick, peer, hits, peer_hits = measure(scene, 3 if arguments.short else 21)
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
