"""What a search looks at: a picture or a cloud."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from teachline.engines.preprocess.pipeline import Processed
from teachline.server import images
from teachline.server.clouds.scans import Scan, decode_ranges, scan_of
from teachline.server.sources.frames import SourceFrame
from teachline.v1.cloud_pb2 import CloudInput
from teachline.v1.image_pb2 import ImageInput


@dataclass(frozen=True)
class Input:
    """`field` is its name in a request."""

    field: str
    # Decodes that field, or the frame that it names, within a limit of pixels. It returns the rest
    # of the work, which counts as computing.
    decode: Callable[[Any, SourceFrame | None, int], Callable[[], Any]]

    def of(self, request: object) -> ImageInput | CloudInput:
        """Return a request's field."""
        given: ImageInput | CloudInput = getattr(request, self.field)
        return given


def _picture(
    image: ImageInput, taken: SourceFrame | None, max_pixels: int
) -> Callable[[], Processed]:
    if taken is None:
        return partial(Processed, images.decode(image, max_pixels))
    taken.picture()
    return taken.processed


def _cloud(cloud: CloudInput, taken: SourceFrame | None, max_pixels: int) -> Callable[[], Scan]:
    return partial(scan_of, decode_ranges(cloud, max_pixels, taken.range_data() if taken else None))


PICTURE, CLOUD = Input("image", _picture), Input("cloud", _cloud)
