"""Point clouds, depth images and height maps, and their form for the wire."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from teachline.client.errors import Reason, TeachlineError
from teachline.client.inputs import ImageLike, Pieces, as_field, enum_value, image_message
from teachline.v1 import cloud_pb2, image_pb2
from teachline.v1.cloud_pb2 import CloudInput
from teachline.v1.image_pb2 import Pixels

# An array of XYZ (points x 3, or rows x columns x 3) or of depths or heights (rows x columns); the
# path or the bytes of a file; `Pixels`; or a frame of a source, which may be given by its id.
CloudLike = ImageLike
Vector = tuple[float, float, float]


class Intrinsics(NamedTuple):
    """The pinhole camera of a depth image, in pixels."""

    fx: float
    fy: float
    cx: float
    cy: float


class HeightGrid(NamedTuple):
    """The millimetres from column to column and from row to row of a height map."""

    x_step_mm: float
    y_step_mm: float
    origin: Vector = (0.0, 0.0, 0.0)


@dataclass(frozen=True, kw_only=True)
class CloudGeometry:
    """How a sensor's values become millimetres. CloudGeometry in cloud.proto explains each field.

    >>> CloudGeometry(intrinsics=(615.0, 615.0, 319.5, 239.5), depth_scale_mm=0.1)
    >>> CloudGeometry(point_unit_mm=1000)  # points in metres
    """

    intrinsics: Intrinsics | tuple[float, float, float, float] | None = None
    height_grid: HeightGrid | tuple[float, float] | None = None
    depth_scale_mm: float = 0.0
    point_unit_mm: float = 0.0
    frame: Literal["auto", "sensor", "object"] = "auto"

    @classmethod
    def of(cls, message: cloud_pb2.CloudGeometry) -> "CloudGeometry":
        """Undo `message`."""
        camera, grid, origin = message.intrinsics, message.height_grid, message.height_grid.origin
        intrinsics = Intrinsics(camera.fx, camera.fy, camera.cx, camera.cy)
        height_grid = HeightGrid(grid.x_step_mm, grid.y_step_mm, (origin.x, origin.y, origin.z))
        return cls(
            intrinsics=intrinsics if message.HasField("intrinsics") else None,
            height_grid=height_grid if message.HasField("height_grid") else None,
            depth_scale_mm=message.depth_scale_mm,
            point_unit_mm=message.point_unit_mm,
            frame=("auto", "sensor", "object")[message.frame],
        )

    def message(self) -> cloud_pb2.CloudGeometry:
        """Return the form for the wire."""
        if self.intrinsics is not None and self.height_grid is not None:
            raise ValueError("Give intrinsics or a height grid, not both.")
        message = cloud_pb2.CloudGeometry(
            depth_scale_mm=self.depth_scale_mm, point_unit_mm=self.point_unit_mm
        )
        if self.frame != "auto":
            message.frame = enum_value(cloud_pb2.CloudFrame, "CLOUD_FRAME", self.frame)
        if self.intrinsics is not None:
            camera = Intrinsics(*self.intrinsics)
            message.intrinsics.CopyFrom(cloud_pb2.Intrinsics(**camera._asdict()))
        if self.height_grid is not None:
            x_step, y_step, origin = HeightGrid(*self.height_grid)
            message.height_grid.x_step_mm, message.height_grid.y_step_mm = x_step, y_step
            message.height_grid.origin.CopyFrom(vector_message(origin))
        return message


def vector_message(vector: Vector) -> cloud_pb2.Vector3:
    """Return the form for the wire."""
    x, y, z = vector
    return cloud_pb2.Vector3(x=x, y=y, z=z)


def cloud_message(cloud: CloudLike, geometry: CloudGeometry | None = None) -> CloudInput:
    """Return any cloud as a message."""
    message = CloudInput.FromString(b"".join(cloud_pieces(cloud)))
    if geometry is not None:
        message.geometry.CopyFrom(geometry.message())
    return message


def cloud_field(number: int, cloud: CloudLike) -> Pieces:
    """Serialise a cloud as a field. Protobuf merges it with an earlier one that has a geometry."""
    return as_field(number, cloud_pieces(cloud))


def cloud_pieces(cloud: CloudLike) -> Pieces:
    """Serialise a CloudInput around an array's memory, which protobuf would copy."""
    if not isinstance(cloud, np.ndarray):
        # Both inputs number their kinds alike.
        return [image_message(cloud).SerializeToString()]
    header, array = range_header(cloud, is_list=cloud.ndim == 2 and cloud.shape[1] == 3)
    data = as_field(Pixels.DATA_FIELD_NUMBER, [array.ravel().view(np.uint8).data])
    return as_field(CloudInput.PIXELS_FIELD_NUMBER, [header.SerializeToString(), *data])


def range_header(
    values: NDArray[Any], *, is_list: bool, reason: Reason = Reason.INVALID_CLOUD
) -> tuple[Pixels, NDArray[Any]]:
    """Return the message for an array without its data, and the array as that data."""
    array = values[np.newaxis] if is_list else values
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    is_deep = array.dtype.kind in "uif" and array.dtype.itemsize > 1
    if is_deep and array.ndim == 3 and array.shape[2] == 3:
        pixel_format, dtype = image_pb2.PIXEL_FORMAT_COORD3D_ABC32F, "<f4"
    elif array.ndim == 2 and array.dtype == np.uint16:
        pixel_format, dtype = image_pb2.PIXEL_FORMAT_COORD3D_C16, "<u2"
    elif is_deep and array.ndim == 2:
        pixel_format, dtype = image_pb2.PIXEL_FORMAT_COORD3D_C32F, "<f4"
    else:
        raise TeachlineError(
            "Range data must be points x 3, rows x columns x 3, or rows x columns of depth, "
            f"of 16 bits or more, not {values.shape} of {values.dtype}.",
            reason,
        )
    header = Pixels(width=array.shape[1], height=array.shape[0], format=pixel_format)
    return header, np.ascontiguousarray(array, dtype)
