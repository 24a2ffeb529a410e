"""Any cloud as a range image: a grid of points in its sensor's frame, with a camera."""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from teachline.engines.kernels import kernel
from teachline.engines.space.camera import Camera, Floats, pixel_size, points_of, project
from teachline.engines.space.clouds import Cloud, DepthImage, HeightMap, PointCloud, Readings
from teachline.engines.space.meshes import Transform
from teachline.engines.space.raster import row_of, transformed
from teachline.engines.space.sensors import (
    SENSOR_FROM_OBJECT_FRAME,
    Sight,
    sight_of_grid,
    sight_of_heap,
)

# Fewer points than this show nothing.
FEWEST_POINTS = 30
_SAMPLES = 6000
# Anything farther out is a sensor's way to say that it has no reading.
_FARTHEST_MM = 1e7


@dataclass(frozen=True, eq=False)
class RangeImage:
    """Each point lies in the pixel that the camera gives it, and is NaN where there is none."""

    points: Floats
    camera: Camera
    sensor_from_cloud: Transform = field(default_factory=lambda: np.eye(4))
    # The camera of the caller's own grid, if the cloud had one.
    grid_camera: Camera | None = None


def range_image(cloud: Cloud, part_mm: float, finest_mm: float = 0.0) -> RangeImage | None:
    """Convert a cloud, or return None if it has hardly any points.

    Rows and columns are skipped as long as the pixels stay finer than `finest_mm`.
    """
    if isinstance(cloud, DepthImage):
        return _of_depths(cloud, finest_mm)
    if isinstance(cloud, HeightMap):
        return _of_heights(cloud, finest_mm)
    return _of_points(cloud, part_mm, finest_mm)


def _of_depths(cloud: DepthImage, finest_mm: float) -> RangeImage | None:
    camera = Camera.of(cloud.intrinsics)
    some = _lengths(cloud.readings[::3, ::3], cloud.mm_per_unit, 0)
    some = some[some > 0]
    if 9 * len(some) < FEWEST_POINTS:
        return None
    stride = _stride(camera, float(np.median(some[:: 1 + len(some) // _SAMPLES])), finest_mm)
    depth = _lengths(cloud.readings[::stride, ::stride], cloud.mm_per_unit, 0)
    depth[depth < 0] = np.nan
    thinned = camera.thinned(stride)
    return RangeImage(points_of(depth, thinned), thinned, grid_camera=camera)


def _of_heights(cloud: HeightMap, finest_mm: float) -> RangeImage | None:
    sensor_from_cloud = np.eye(4) if cloud.frame == "sensor" else SENSOR_FROM_OBJECT_FRAME
    signs = np.diag(sensor_from_cloud)[:3]
    step, origin = (signs * cloud.step).tolist(), (signs * cloud.origin).tolist()
    grid = Camera(1 / step[0], 1 / step[1], -origin[0] / step[0], -origin[1] / step[1], False)
    # A profiler's pixels are often far from square; what is finer than the longer side is spare.
    spare_mm = max(finest_mm, abs(step[0]), abs(step[1]))
    across, down = (max(1, int(spare_mm / abs(one))) for one in step[:2])
    depth = _lengths(cloud.readings[::down, ::across], step[2], origin[2])
    if np.isfinite(depth).sum() < FEWEST_POINTS:
        return None
    camera = Camera(grid.fx / across, grid.fy / down, grid.cx / across, grid.cy / down, False)
    depth, camera = _unmirrored(depth, camera)
    return RangeImage(points_of(depth, camera), camera, sensor_from_cloud, grid)


def _of_points(cloud: PointCloud, part_mm: float, finest_mm: float) -> RangeImage | None:
    points = np.require(cloud.points, np.float32, "C").reshape(-1, 3).view()
    points.flags.writeable = False
    read = _read_points(points)
    if len(read) < FEWEST_POINTS:
        return None
    chosen = read[np.random.default_rng(0).integers(len(read), size=_SAMPLES)]
    some, sight = points[chosen], None
    if cloud.points.ndim == 3 and min(cloud.points.shape[:2]) > 1:
        rows, columns = np.divmod(chosen, cloud.points.shape[1])
        sight = sight_of_grid(some, np.column_stack([columns, rows]) * 1.0, cloud.frame, part_mm)
    if sight is None:
        return _of_heap(points, read, some, cloud, part_mm, finest_mm)
    return _of_grid(points, read, some, cloud, sight, finest_mm)


def _of_grid(
    points: Floats,
    read: NDArray[np.int32],
    some: Floats,
    cloud: PointCloud,
    sight: Sight,
    finest_mm: float,
) -> RangeImage:
    rows, columns = cloud.points.shape[:2]
    _, camera = _unmirrored(cloud.points, sight.camera)
    depth = float(np.median(some @ sight.sensor_from_cloud[2, :3]) + sight.sensor_from_cloud[2, 3])
    stride = _stride(camera, depth, finest_mm)
    camera, shape = camera.thinned(stride), (-(-rows // stride), -(-columns // stride))
    grid = _scatter(points, read, sight.sensor_from_cloud, camera, shape)
    if sight.error_px > 0.4:
        grid = _close_gaps(grid)
    return RangeImage(grid, camera, sight.sensor_from_cloud, sight.camera)


def _of_heap(
    points: Floats,
    read: NDArray[np.int32],
    some: Floats,
    cloud: PointCloud,
    part_mm: float,
    finest_mm: float,
) -> RangeImage | None:
    sensor_from_cloud, pinhole = sight_of_heap(some, cloud.frame, part_mm)
    seen = some @ sensor_from_cloud[:3, :3].T
    rays = Camera(1, 1, 0, 0, pinhole).pixels(seen[seen[:, 2] > 0] if pinhole else seen)
    # A few stray points far away must not blow the grid up.
    low, high = np.percentile(rays, [0.2, 99.8], axis=0)
    low, high = low - 0.1 * (high - low), high + 0.1 * (high - low)
    if (high - low).min() <= 1e-6 * (high - low).max():
        return None

    def scattered(pitch: float) -> RangeImage:
        cx, cy = (-low / pitch).tolist()
        camera = Camera(1 / pitch, 1 / pitch, cx, cy, pinhole)
        columns, rows = ((high - low) / pitch + 1).astype(int).tolist()
        grid = _scatter(points, read, sensor_from_cloud, camera, (rows, columns))
        return RangeImage(grid, camera, sensor_from_cloud)

    # Pixels of twice the spacing are all filled, which tells the area that the points cover.
    even = pitch = math.sqrt(np.prod(high - low) / len(read))
    for _ in range(2):
        filled = np.isfinite(scattered(2 * pitch).points[..., 2]).sum()
        pitch = max(2 * pitch * math.sqrt(filled / len(read)), even / 4)
    depth = float(np.median(seen[:, 2])) if pinhole else 1.0
    image = scattered(max(1.1 * pitch, min(finest_mm / depth, float((high - low).max()) / 64)))
    return RangeImage(_close_gaps(_close_gaps(image.points)), image.camera, sensor_from_cloud)


def _lengths(readings: Readings, scale: float, offset: float) -> Floats:
    with np.errstate(over="ignore", invalid="ignore"):
        lengths = readings * np.float32(scale) + np.float32(offset)
    lengths[(readings == 0) | ~(np.abs(lengths) < _FARTHEST_MM)] = np.nan
    return np.ascontiguousarray(lengths, np.float32)


def _stride(camera: Camera, depth: float, finest_mm: float) -> int:
    pixel_mm = (depth if camera.pinhole else 1) / min(camera.fx, camera.fy)
    # What is finer by far is most likely in another unit, which must remain to be seen.
    return min(max(1, int(finest_mm / pixel_mm)), 16)


def _unmirrored(grid: Floats, camera: Camera) -> tuple[Floats, Camera]:
    """Reverse rows or columns so that they run along +y and +x."""
    fx, fy, cx, cy, pinhole = camera
    if fx < 0:
        grid, fx, cx = grid[:, ::-1], -fx, grid.shape[1] - 1 - cx
    if fy < 0:
        grid, fy, cy = grid[::-1], -fy, grid.shape[0] - 1 - cy
    return grid.copy() if grid.ndim == 2 else grid, Camera(fx, fy, cx, cy, pinhole)


@kernel
def _read_points(points: Floats) -> NDArray[np.int32]:
    """Return the numbers of the points that are readings."""
    read = np.empty(len(points), np.int32)
    count = 0
    for index in range(len(points)):
        x, y, z = row_of(points, index)
        read[count] = index
        count += 0 < abs(x) + abs(y) + abs(z) < _FARTHEST_MM
    return read[:count]


@kernel
def _scatter(
    points: Floats,
    read: NDArray[np.int32],
    sensor_from_cloud: Transform,
    camera: Camera,
    shape: tuple[int, int],
) -> Floats:
    """Give each pixel the point nearest to its centre, unless another lies well in front."""
    grid = np.full((*shape, 3), np.nan, np.float32)
    off_centre = np.empty(shape, np.float32)
    for index in read:
        x, y, z = row_of(points, index)
        x, y, z = transformed(sensor_from_cloud, x, y, z)
        across, down = project(camera, x, y, z)
        if not (-0.5 < across < shape[1] - 0.5 and -0.5 < down < shape[0] - 0.5):
            continue
        column, row = int(across + 0.5), int(down + 0.5)
        off = abs(across - column) + abs(down - row)
        nearer = grid[row, column, 2] - z
        # A point at the very centre is the sensor's own reading for this pixel.
        hides = abs(nearer) > 3 * pixel_size(camera, z) and min(off, off_centre[row, column]) > 0.1
        if np.isnan(nearer) or (nearer > 0 if hides else off < off_centre[row, column]):
            grid[row, column, 0], grid[row, column, 1], grid[row, column, 2] = x, y, z
            off_centre[row, column] = off
    return grid


@kernel
def _close_gaps(grid: Floats) -> Floats:
    """Fill each empty pixel that lies between two points: with their mean, or at a step, one."""
    closed = grid.copy()
    for row in range(1, grid.shape[0] - 1):
        for column in range(1, grid.shape[1] - 1):
            if not np.isnan(grid[row, column, 2]):
                continue
            least = np.inf
            for down, across in ((0, 1), (1, 0), (1, 1), (1, -1)):
                one, other = grid[row - down, column - across], grid[row + down, column + across]
                step = abs(one[2] - other[2])
                if step < least:
                    least = step
                    is_smooth = step < 2 * (abs(one[0] - other[0]) + abs(one[1] - other[1]))
                    for axis in range(3):
                        mean = (one[axis] + other[axis]) / 2
                        closed[row, column, axis] = mean if is_smooth or axis < 2 else one[2]
    return closed
