"""Times the cad engine beside Open3D's FPFH pipeline, as frames grow, and through a server."""

import statistics
import tempfile
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from benchmarks.bop import frames, model_of, objects
from benchmarks.fpfh import FpfhFinder
from benchmarks.harness import finish, heading, median_ms, milliseconds, parse_arguments, row
from benchmarks.poses import Measure, Tally, Truth, surface_measure
from benchmarks.processes import teachline_server
from benchmarks.service import command_seconds
from teachline.client import Client, CloudGeometry
from teachline.engines.contract import Find3DQuery
from teachline.engines.space import solids
from teachline.engines.space.camera import Camera, points_of
from teachline.engines.space.clouds import DepthImage, Intrinsics, PointCloud
from teachline.engines.space.meshes import Transform
from teachline.engines.space.simulation import Sensor

QUERY = Find3DQuery()


def beside_the_peer(folder: Path, frame_step: int) -> list[str]:
    """Both search each frame for each part of 30 mm or more that is in it."""
    heading(folder.name, "Part", "Learn s", "ms", "Found", "Peer ms", "Peer found", "x peer")
    ours_ms, peers_ms = [], []
    for part in (part for part in objects(folder) if part.mesh.diameter >= 30):
        scans = [frame for frame in frames(folder) if part.number in frame.truths][::frame_step]
        learn_s = milliseconds(partial(model_of, part.mesh)) / 1000
        model, peer = model_of(part.mesh), FpfhFinder(part.mesh)
        measure, ours, theirs = surface_measure(part.mesh, part.symmetric), Tally(), Tally()
        for _, _, cloud, all_truths in scans:
            truths = all_truths[part.number]
            ours.count(
                [p.camera_from_object for p in model.find3d(cloud, QUERY).poses], truths, measure
            )
            ours_ms += median_ms(2, partial(model.find3d, cloud, QUERY))
            peers_ms.append(_time_peer(peer, cloud, truths, theirs, measure))
        ms, peer_ms = (statistics.median(times[-len(scans) :]) for times in (ours_ms, peers_ms))
        found = [f"{one.found} of {one.present}" for one in (ours, theirs)]
        row(part.name, learn_s, ms, found[0], peer_ms, found[1], peer_ms / ms)
    ms, peer_ms = statistics.mean(ours_ms), statistics.mean(peers_ms)
    row("mean", "", ms, "", peer_ms, "", peer_ms / ms)
    return [] if peer_ms > 2 * ms else [f"speed on {folder.name}"]


def _time_peer(
    peer: FpfhFinder, cloud: DepthImage, truths: list[Truth], counts: Tally, measure: Measure
) -> float:
    poses: list[Transform] = []
    present = sum(truth.visible >= 0.5 for truth in truths)
    ms = milliseconds(lambda: poses.extend(peer.find(cloud, present)))
    counts.count(poses, truths, measure)
    return ms


def growth(data: Path, rounds: int) -> None:
    """More pixels, other forms of input, each source alone, and more parts."""
    heading("Growth", "Case", "ms", "Poses")
    mesh = solids.bracket()
    model, small = model_of(mesh), Sensor()
    pile = small.pile([mesh] * 10)
    usual = small.scan(pile)
    points = points_of(usual.readings, Camera.of(usual.intrinsics))
    wide = Sensor(1920, 1200)
    vast = Sensor(1920, 1200, floor_mm=900, floor_width_mm=720)
    large = wide.scan(pile)
    cases = {
        "10 brackets, 640 x 480": (usual, QUERY),
        "templates alone": (usual, Find3DQuery(overrides={"hypotheses": "templates"})),
        "point pairs alone": (usual, Find3DQuery(overrides={"hypotheses": "point_pairs"})),
        "as an organized cloud": (PointCloud(points), QUERY),
        "as an unorganized cloud": (PointCloud(points.reshape(-1, 3)), QUERY),
        "2.3 MP": (large, QUERY),
        "2.3 MP, organized cloud": (
            PointCloud(points_of(large.readings, Camera.of(large.intrinsics))),
            QUERY,
        ),
        "empty floor": (small.scan([]), QUERY),
        "a pile of 100, 2.3 MP": (vast.scan(vast.pile([mesh] * 100, spread_mm=200)), QUERY),
    }
    searches = {name: partial(model.find3d, *case) for name, case in cases.items()}
    folder = data / "wrs-bins-unlabelled"
    pin, real = model_of(objects(folder)[0].mesh), next(frames(folder)).cloud
    thinned = Intrinsics(*(value / 3 for value in real.intrinsics))
    searches["real bins, 2.3 MP"] = partial(pin.find3d, real, QUERY)
    coarse = DepthImage(real.readings[::3, ::3].copy(), thinned, real.mm_per_unit)
    searches["real bins, every third pixel"] = partial(pin.find3d, coarse, QUERY)
    for (name, search), ms in zip(
        searches.items(), median_ms(rounds, *searches.values()), strict=True
    ):
        row(name, ms, len(search().poses))


def service(rounds: int) -> None:
    """The same pile through each interface."""
    heading("Through a server", "Call", "ms")
    mesh, sensor = solids.bracket(), Sensor()
    depth = np.rint(10 * sensor.scan(sensor.pile([mesh] * 10)).readings).astype(np.uint16)
    geometry = CloudGeometry(intrinsics=sensor.intrinsics, depth_scale_mm=0.1)
    with (
        tempfile.TemporaryDirectory() as scratch,
        teachline_server(Path(scratch, "data")) as server,
        Client(server.address) as client,
    ):
        client.create_training_set("parts")
        client.create_mesh("parts", "bracket", (mesh.vertices, mesh.triangles))
        row("learn", milliseconds(lambda: client.learn("parts", "cad")))
        single = partial(client.find3d, "parts", depth, geometry=geometry)
        with client.open_find3d_stream("parts", geometry=geometry) as stream:
            times = median_ms(rounds, single, lambda: (stream.send(depth), stream.receive()))
        row("`compute_ms`", statistics.median(single().timing.compute_ms for _ in range(rounds)))
        row("single call", times[0])
        row("streamed", times[1])
        cv2.imwrite(file := f"{scratch}/depth.png", depth)
        lens = ",".join(map(str, sensor.intrinsics))
        command = ("find3d", "parts", file, "--intrinsics", lens, "--depth-scale", "0.1")
        row("`teachline find3d`", 1000 * command_seconds(3, *command, "--server", server.address))


if __name__ == "__main__":
    arguments = parse_arguments(__doc__, needs_data=True)
    data, rounds = arguments.data, 2 if arguments.short else 15
    faults = beside_the_peer(data / "sygrid-synthetic", 20 if arguments.short else 2)
    if not arguments.short:
        faults += beside_the_peer(data / "lmo-frame", 1)
    growth(data, rounds)
    service(rounds)
    finish(faults)
