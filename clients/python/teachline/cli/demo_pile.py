"""The demo's last job: picking from a simulated pile of a generated part."""

import io

import numpy as np
import PIL.Image

from teachline.cli.failure import CommandError
from teachline.cli.learn import create_unused_set, follow_job
from teachline.cli.meshes import FIRST_TIME, say_mesh
from teachline.cli.output import note, print_table, say
from teachline.client import Client, CloudGeometry, PartPose
from teachline.engines.samples import Image
from teachline.engines.space import solids
from teachline.engines.space.rotations import angle_between_deg
from teachline.engines.space.simulation import Placed, Sensor

PICKER = "demo-angle"
_PARTS, _SPREAD_MM = 8, 55
# A pose that is farther off than this is no pose of that part.
_MOST_ERROR_MM, _MOST_ERROR_DEG = 1.0, 2.0


def pick_from_pile(client: Client) -> Image:
    """Teach a mesh, and take the topmost part until none is left. Return the first picture."""
    say("Teaching an angle from its mesh.")
    mesh, sensor = solids.bracket(), Sensor()
    training_set = create_unused_set(client, PICKER)
    note(f"Reading the mesh {FIRST_TIME}")
    say_mesh(client.create_mesh(training_set, "angle", (mesh.vertices, mesh.triangles)))
    follow_job(client, client.create_job(training_set, "cad", classifier=PICKER).id)

    say(f"Picking {_PARTS} of them from a pile, topmost first, with a new scan for each.")
    pile = sensor.pile([mesh] * _PARTS, spread_mm=_SPREAD_MM)
    geometry = CloudGeometry(intrinsics=sensor.intrinsics)
    rows, errors, picture = [], [], b""
    for pick in range(1, _PARTS + 1):
        depth = sensor.scan(pile, seed=pick).readings
        result = client.find3d(PICKER, depth, geometry=geometry, order="topmost", draw=pick == 1)
        if not result.poses:
            raise CommandError(f"No part was found, but {len(pile)} are left.")
        picture, top = picture or result.picture or b"", result.poses[0]
        error, index = min((_error(top, part), index) for index, part in enumerate(pile))
        if error[0] > _MOST_ERROR_MM or error[1] > _MOST_ERROR_DEG:
            raise CommandError(f"Pick {pick} is off by {error[0]:.1f} mm, {error[1]:.1f} degrees.")
        del pile[index]
        errors.append(error)
        numbers = (f"{n:.3f}" for n in (*top.center, top.score, *error))
        rows.append((pick, len(result.poses), *numbers, f"{result.timing.compute_ms:.0f}"))
    headings = ("pick", "found", "x mm", "y mm", "z mm", "score", "error mm", "error deg", "ms")
    print_table(headings, rows)
    if client.find3d(PICKER, sensor.scan([]).readings, geometry=geometry).poses:
        raise CommandError("A part was found in the empty bin.")
    worst_mm, worst_deg = map(max, zip(*errors, strict=True))
    say(f"Emptied the bin. Worst error: {worst_mm:.3f} mm, {worst_deg:.3f} degrees.")
    return np.asarray(PIL.Image.open(io.BytesIO(picture)).convert("RGB"))


def _error(pose: PartPose, part: Placed) -> tuple[float, float]:
    """Return how far a pose is from a part's true one, in mm at its centre and in degrees."""
    rotation, shift = part.camera_from_object[:3, :3], part.camera_from_object[:3, 3]
    distance = np.linalg.norm(rotation @ part.mesh.center + shift - pose.center)
    return float(distance), float(angle_between_deg(rotation, pose.camera_from_object[:3, :3]))
