"""Checks the cad engine's recall, precision and exactness, on public and simulated scans."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from benchmarks.bop import Frame, Object, frames, model_of, objects
from benchmarks.harness import finish, heading, parse_arguments, row
from benchmarks.poses import Measure, Tally, angle_error, center_error, surface_measure
from teachline.engines.contract import Find3DQuery
from teachline.engines.options import Value
from teachline.engines.space import solids
from teachline.engines.space.simulation import Sensor

SOURCES = ("both", "templates", "point_pairs")


def tally(
    part: Object, scans: Iterable[Frame], measure: Measure | None = None, **overrides: Value
) -> Tally:
    """Search every frame for one part."""
    counts, measure = Tally(), measure or surface_measure(part.mesh, part.symmetric)
    for frame in scans:
        found = model_of(part.mesh).find3d(frame.cloud, Find3DQuery(overrides=overrides))
        poses = [pose.camera_from_object for pose in found.poses]
        counts.count(poses, frame.truths.get(part.number, []), measure)
    return counts


def _sum(tallies: Iterable[Tally]) -> Tally:
    return Tally(*np.sum([list(vars(one).values()) for one in tallies], axis=0).tolist())


def _cells(counts: Tally) -> tuple[str, int]:
    return f"{counts.found} of {counts.present}", counts.false


def piles(data: Path, short: bool) -> list[str]:
    """Every other frame was kept out of development."""
    folder = data / "sygrid-synthetic"
    developed, held_out = ([f for f in frames(folder) if f.index % 2 == odd] for odd in (0, 1))
    large = [part for part in objects(folder) if part.mesh.diameter >= 30]
    heading("Rendered piles", "Part", "mm", "Held out", "False", "Developed on", "False")
    totals = []
    for part in large if short else objects(folder):
        counts = tally(part, held_out), tally(part, [] if short else developed)
        row(part.name, round(part.mesh.diameter), *_cells(counts[0]), *_cells(counts[1]))
        totals += [counts] if part in large else []
    total, developed_total = (_sum(column) for column in zip(*totals, strict=True))
    row("30 mm or more", "", *_cells(total), *_cells(developed_total))
    for source in () if short else SOURCES[1:]:
        row(
            f"{source} alone",
            "",
            *_cells(_sum(tally(p, held_out, hypotheses=source) for p in large)),
            "",
            "",
        )
    faults = [] if total.found >= 0.9 * total.present else ["recall in piles"]
    return faults + ([] if total.correct >= 19 * total.false else ["precision in piles"])


def real_frames(data: Path) -> list[str]:
    """The poses of the blurred scan are rough, so there a centre within 15 mm counts."""
    heading("Real frames", "Set", "Parameters", "Found", "False")
    folder, totals = data / "lmo-frame", {}
    for source in SOURCES:
        tallies = (tally(part, frames(folder), hypotheses=source) for part in objects(folder))
        totals[source] = _sum(tallies)
        row("cluttered table", f"hypotheses {source}", *_cells(totals[source]))
    folder = data / "sygrid-real"
    parts = [part for part in objects(folder) if part.number in (2, 8)]
    for overrides in ({}, {"precision_threshold": 4, "min_score": 0.2}):
        tallies = (tally(part, frames(folder), _within_15_mm(part), **overrides) for part in parts)
        row("blurred pile", overrides or "default", *_cells(_sum(tallies)))
    # Five are found, but two score so near the threshold that another processor may lose one.
    return [] if totals["both"].found >= 4 else ["recall on the cluttered table"]


def _within_15_mm(part: Object) -> Measure:
    return lambda pose, truth: center_error(part.mesh, pose, truth) / 15


def bins(data: Path) -> list[str]:
    """These have no poses, but the second scene has no cup."""
    folder = data / "icbin-unlabelled"
    model = model_of(objects(folder)[0].mesh)
    counts: dict[int, list[int]] = {1: [], 2: []}
    for frame in frames(folder):
        counts[frame.scene].append(len(model.find3d(frame.cloud, Find3DQuery()).poses))
    heading("Cups found in each frame", "Bin of cups", "Bin of cartons")
    row(*counts.values())
    return [] if min(counts[1]) > 0 and not any(counts[2]) else ["cups"]


def exactness(rounds: int) -> list[str]:
    """Parts of 50 mm rest alone on a floor, under 0.5 mm pixels with 0.1 mm of noise."""
    heading("Simulated scans", "Part", "Median mm", "Worst mm", "Median deg", "Worst deg")
    sensor, faults = Sensor(noise_mm=0.1), []
    for name, mesh in (("bracket", solids.bracket()), ("flat lever", solids.lever())):
        errors = []
        for seed in range(1000, 1000 + rounds):
            (placed,) = sensor.pile([mesh], seed, spread_mm=80)
            (found,) = model_of(mesh).find3d(sensor.scan([placed], seed), Find3DQuery()).poses
            poses = found.camera_from_object, placed.camera_from_object
            errors.append((center_error(mesh, *poses), angle_error(*poses)))
        (median_mm, median_deg), (worst_mm, worst_deg) = np.percentile(errors, [50, 100], axis=0)
        row(name, median_mm, worst_mm, median_deg, worst_deg)
        # A flat part shows its place only by its outline, which may run along the pixels.
        limit_mm, limit_deg = np.percentile(errors, 100 if name == "bracket" else 90, axis=0)
        faults += [] if limit_mm <= 0.05 and limit_deg <= 0.1 else [f"exactness of the {name}"]
    return faults


if __name__ == "__main__":
    arguments = parse_arguments(__doc__, needs_data=True)
    data, short = arguments.data, arguments.short
    finish(piles(data, short) + real_frames(data) + bins(data) + exactness(20 if short else 100))
