"""Checks the shape engine on real pictures. It fails when a documented figure is missed."""

import math
from pathlib import Path

import cv2
import numpy as np

from benchmarks.harness import finish, heading, parse_arguments, row
from benchmarks.models import learn_shape
from benchmarks.pattern_search import read_grey, scenes
from teachline.engines.contract import FindQuery
from teachline.engines.geometry import Pose, Window, wrap_degrees
from teachline.engines.samples import Image, SampleImage, SampleInstance, SampleModel, Samples

WORST_PX, WORST_DEG = 0.05, 0.03
# A picture, and the window (x, y, width, height) of a real part in it.
PARTS = {
    "lettering": ("pick/pick-1.jpg", 190, 60, 230, 150),
    "connector": ("sbm/case1-train.png", 130, 110, 270, 270),
    "dot print": ("tape/100-1.jpg", 395, 376, 170, 253),
    "clip": ("fipm/Src9.png", 40, 25, 185, 170),
    "LED": ("fipm/Src3.png", 630, 375, 170, 150),
    "cap": ("gripper/20241021163730950.png", 480, 400, 340, 200),
}
CROSSES = [(224, 295), (547, 296), (872, 294), (1196, 303)]


def check_scenes(data: Path) -> list[str]:
    """Every listed part, and nothing else."""
    heading("Public scenes, default parameters", "scene", "parts", "found", "false", "lowest score")
    faults = []
    for scene in scenes(data):
        matches = learn_shape(scene.template).find(scene.image, FindQuery()).matches
        hits, false = scene.hits([match.pose for match in matches]), scene.false_matches(matches)
        lowest = min((m.score for m in matches if scene.hits([m.pose])), default=0.0)
        row(scene.name, len(scene.poses), hits, false, lowest)
        if hits != len(scene.poses) or false:
            faults.append(f"{scene.name}: {hits} of {len(scene.poses)} found, {false} false")
    return faults


def dimple_angle(frame: Image, cap: Pose) -> float:
    """Return the direction of the line through the two darkest spots on the cap's face."""
    smooth = cv2.GaussianBlur(frame.astype(np.float32), (0, 0), 6)
    rows, columns = np.indices(frame.shape)
    smooth[np.hypot(columns - cap.x, rows - cap.y) > 140] = np.inf
    first_y, first_x = np.unravel_index(smooth.argmin(), frame.shape)
    smooth[np.hypot(columns - first_x, rows - first_y) < 100] = np.inf
    second_y, second_x = np.unravel_index(smooth.argmin(), frame.shape)
    return math.degrees(math.atan2(second_y - first_y, second_x - first_x))


def check_reversal_scale_and_symmetry(folder: Path) -> list[str]:
    """The crosses, the road sign and the round cap."""
    crosses = learn_shape(read_grey(folder / "sbm/case2-template.png"), contrast_reversal=True)
    found = crosses.find(read_grey(folder / "sbm/case2-test.png"), FindQuery()).matches
    places = sorted(match.pose[:2] for match in found)
    crosses_right = len(places) == 4 and np.allclose(places, CROSSES, atol=5)

    disc = learn_shape(read_grey(folder / "sbm/case0-circle.png"), min_scale=0.1, max_scale=1)
    signs = disc.find(read_grey(folder / "sbm/case0-1.jpg"), FindQuery()).matches
    sign_right = len(signs) == 1 and math.dist(signs[0].pose[:2], (314, 190)) < 3

    frames = [read_grey(path) for path in sorted((folder / "gripper").iterdir())]
    rows, columns = np.indices((460, 460))
    outside_the_cap = np.hypot(columns - 229.5, rows - 229.5) > 205
    instance = SampleInstance(0, Pose(648.5, 498.5))
    marked = SampleModel("cap", Window.centered(460, 460), [instance], outside_the_cap)
    cap = learn_shape(Samples([SampleImage(frames[0])], [marked]))
    caps_right, taught_angle = 0, dimple_angle(frames[0], instance.pose)
    for frame in frames:
        found = cap.find(frame, FindQuery()).matches
        if len(found) == 1:
            turn = found[0].pose.angle_deg - (dimple_angle(frame, found[0].pose) - taught_angle)
            # The two dimples look alike, so the angle is known only up to half a turn.
            caps_right += abs(math.remainder(turn, 180)) < 2

    heading("Other public scenes", "check", "result")
    row("crosses, with reversal", f"{len(places)} found")
    row("road sign, scale 0.1 to 1", ", ".join(f"scale {m.pose.scale:.3f}" for m in signs))
    row("caps in the gripper", f"{caps_right} of {len(frames)}")
    results = {"crosses": crosses_right, "road sign": sign_right, "caps": caps_right == len(frames)}
    return [f"{subject} wrong" for subject, right in results.items() if not right]


def moved(
    picture: Image, centre: tuple[float, float], pose: Pose, side: int, method: int, seed: int
) -> Image:
    """Return a square frame in which `centre` has the pose, with noise of 2 grey levels."""
    matrix = cv2.getRotationMatrix2D(centre, -pose.angle_deg, 1)
    matrix[:, 2] += np.subtract(pose[:2], centre)
    frame = cv2.warpAffine(
        picture.astype(np.float32),
        matrix,
        (side, side),
        flags=method,
        borderMode=cv2.BORDER_REPLICATE,
    )
    noise = np.random.default_rng(seed).normal(0, 2, frame.shape)
    return np.clip(np.rint(frame + noise), 0, 255).astype(np.uint8)


def check_precision(folder: Path, count: int) -> list[str]:
    """Real parts moved by known transforms."""
    heading(f"Worst error over {count} poses", "part", "window", "px", "degrees")
    faults = []
    random = np.random.default_rng(0)
    # Small turns line edges up with the pixel grid; the two ends of a range come several times.
    narrow = [*np.arange(0, 5.05, 0.1), *[-20.0, 35.0] * 10]
    angles = [*narrow, *random.uniform(-180, 180, count - len(narrow))]
    within_range = FindQuery(overrides={"min_angle_deg": -20, "max_angle_deg": 35})
    for name, (file, x, y, width, height) in PARTS.items():
        picture = read_grey(folder / file)
        model = learn_shape(picture[y : y + height, x : x + width])
        centre = (x + (width - 1) / 2, y + (height - 1) / 2)
        side = math.ceil(math.hypot(width, height)) + 30
        errors = []
        for index, angle in enumerate(angles):
            true = Pose(*(side / 2 + random.uniform(-4, 4, 2)), angle)
            method = (cv2.INTER_LINEAR, cv2.INTER_LANCZOS4)[index // 2 % 2]
            frame = moved(picture, centre, true, side, method, index)
            matches = model.find(frame, within_range if angle in (-20, 35) else FindQuery()).matches
            found = matches[0].pose if matches else Pose(math.inf, math.inf)
            errors.append(
                (math.dist(found[:2], true[:2]), abs(wrap_degrees(found.angle_deg - angle)))
            )
        worst_px, worst_deg = np.max(errors, axis=0).tolist()
        row(name, f"{width}x{height}", f"{worst_px:.3f}", f"{worst_deg:.3f}")
        if worst_px > WORST_PX or worst_deg > WORST_DEG:
            faults.append(f"{name} is off by {worst_px:.3f} px, {worst_deg:.3f} degrees")
    return faults


def main() -> None:
    """Run every check."""
    arguments = parse_arguments(__doc__, needs_data=True)
    folder = arguments.data / "pattern-search"
    finish(
        check_scenes(arguments.data)
        + check_reversal_scale_and_symmetry(folder)
        + check_precision(folder, 120 if arguments.short else 500)
    )


if __name__ == "__main__":
    main()
