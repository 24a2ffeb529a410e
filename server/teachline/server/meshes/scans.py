"""Reads uploaded scans, and has a mesh made of them. Only a child process imports this."""

from teachline.engines.errors import UnusableSamplesError
from teachline.engines.space.reconstruction import Reconstruction, reconstruct
from teachline.server.clouds.geometry import RangeData
from teachline.server.clouds.scans import Scan, decode_ranges, scan_of
from teachline.server.errors import ServiceError
from teachline.server.meshes.orders import ScansOrder
from teachline.v1.cloud_pb2 import CloudInput

# A part that seems smaller, with no unit stated, was most likely scanned in metres.
_SMALLEST_LIKELY_MM = 2.0


def mesh_of_scans(order: ScansOrder) -> Reconstruction:
    """Return the mesh, in the coordinates in which the first scan was given."""
    ranges, scans = zip(*(_decode(order, index) for index in range(len(order.scans))), strict=True)
    made = reconstruct([scan.cloud for scan in scans], order.background)
    size = made.mesh.size.max()
    if size < _SMALLEST_LIKELY_MM and ranges[0].unit_mm is None:
        raise UnusableSamplesError(
            f"The part would be only {size:.2g} mm long, so the scan seems to be in metres. State "
            "its unit: --unit m for points (point_unit_mm 1000), or --depth-scale 1000 for depths."
        )
    given_from_cloud = scans[0].given_from_cloud
    return made if given_from_cloud is None else made.moved(given_from_cloud)


def _decode(order: ScansOrder, index: int) -> tuple[RangeData, Scan]:
    received = order.scans[index]
    try:
        message = CloudInput.FromString(received.path.read_bytes())
        values, geometry = decode_ranges(message, order.max_pixels)
        ranges = RangeData(values, geometry.over(received.frame_geometry))
        return ranges, scan_of(ranges)
    except ServiceError as error:
        raise ServiceError(error.reason, f"Scan {index + 1}: {error}") from None
