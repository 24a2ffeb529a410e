"""Reads uploaded scans, and has a mesh made of them. Only a child process imports this."""

from teachline.engines.errors import UnusableSamplesError
from teachline.engines.space.reconstruction import Reconstruction, reconstruct
from teachline.server.clouds.scans import Scan, decode_scan
from teachline.server.errors import ServiceError
from teachline.server.meshes.orders import ScansOrder
from teachline.v1.cloud_pb2 import CloudInput

# A part that seems smaller, with no unit stated, was most likely scanned in metres.
_SMALLEST_LIKELY_MM = 2.0


def mesh_of_scans(order: ScansOrder) -> Reconstruction:
    """Return the mesh, in the coordinates in which the first scan was given."""
    messages = [CloudInput.FromString(path.read_bytes()) for path in order.scans]
    scans = [_decode(one, number, order.max_pixels) for number, one in enumerate(messages, 1)]
    made = reconstruct([scan.cloud for scan in scans], order.background)
    first, size = messages[0], made.mesh.size.max()
    has_unit = first.geometry.point_unit_mm or first.geometry.depth_scale_mm or first.pixels.unit_mm
    if size < _SMALLEST_LIKELY_MM and not has_unit:
        raise UnusableSamplesError(
            f"The part would be only {size:.2g} mm long, so the scan seems to be in metres. State "
            "its unit: --unit m, or 1000 for the geometry's point_unit_mm or depth_scale_mm."
        )
    given_from_cloud = scans[0].given_from_cloud
    return made if given_from_cloud is None else made.moved(given_from_cloud)


def _decode(message: CloudInput, number: int, max_pixels: int) -> Scan:
    try:
        return decode_scan(message, max_pixels)
    except ServiceError as error:
        raise ServiceError(error.reason, f"Scan {number}: {error}") from None
