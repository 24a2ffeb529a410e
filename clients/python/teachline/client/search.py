"""Calls of SearchService, and the requests that they send."""

from dataclasses import dataclass, field
from typing import Literal, TypedDict, Unpack

import numpy as np

from teachline.client.calls import Calls
from teachline.client.geometry import Region
from teachline.client.inputs import (
    ImageLike,
    Parameters,
    enum_value,
    image_message,
    parameter_messages,
    pixels_header,
)
from teachline.client.results import FindResult
from teachline.v1 import search_pb2
from teachline.v1.image_pb2 import ImageInput, Pixels
from teachline.v1.search_pb2 import FindRequest, FindStreamRequest


class FindOptions(TypedDict, total=False):
    """What a search may set. FindRequest in search.proto explains each."""

    version: int
    mode: Literal["all", "best", "first"]
    min_score: float | None
    max_results: int
    region: Region | None
    parameters: Parameters | None
    timeout_ms: float
    request_id: str


@dataclass(frozen=True)
class Frame:
    """A picture for a stream, with an id and options that override the stream's."""

    image: ImageLike
    request_id: str = ""
    options: FindOptions = field(default_factory=FindOptions)


class SearchCalls(Calls):
    """Single searches."""

    async def find(
        self, classifier: str, image: ImageLike, **options: Unpack[FindOptions]
    ) -> FindResult:
        """Find parts in one picture.

        >>> for match in client.find("bracket", frame, min_score=0.8).matches:
        ...     print(match.position, match.angle_deg)
        """
        request = b"".join(_request_pieces(classifier, image, options))
        return FindResult.of(await self._call(self._transport.find, request))


def stream_request(classifier: str, image: ImageLike, options: FindOptions) -> bytes:
    """Return a stream's message for one frame, serialised."""
    pieces = _request_pieces(classifier, image, options)
    return b"".join(_as_field(FindStreamRequest.REQUEST_FIELD_NUMBER, pieces))


def require_many(frames: object) -> None:
    """Refuse one picture in place of many: its rows or letters would each be searched."""
    if isinstance(frames, str | bytes | np.ndarray):
        raise TypeError("`frames` must be a list or an iterator of pictures; use `find` for one.")


def _request_pieces(
    classifier: str, image: ImageLike, options: FindOptions
) -> list[bytes | memoryview]:
    """Serialise a FindRequest around an array's memory, which protobuf would copy four times."""
    unknown = options.keys() - FindOptions.__optional_keys__
    if unknown:
        raise TypeError(f"Unknown option {min(unknown)!r}; an engine's go into `parameters`.")
    region = options.get("region")
    request = FindRequest(
        classifier=classifier,
        version=options.get("version", 0),
        mode=enum_value(search_pb2.SearchMode, "SEARCH_MODE", options.get("mode", "all")),
        min_score=options.get("min_score"),
        max_results=options.get("max_results", 0),
        region=region.message() if region else None,
        parameters=parameter_messages(options.get("parameters")),
        timeout_ms=options.get("timeout_ms", 0),
        request_id=options.get("request_id", ""),
    )
    pieces: list[bytes | memoryview]
    if isinstance(image, np.ndarray):
        header, array = pixels_header(image)
        data = _as_field(Pixels.DATA_FIELD_NUMBER, [array.ravel().view(np.uint8).data])
        pieces = _as_field(ImageInput.PIXELS_FIELD_NUMBER, [header.SerializeToString(), *data])
    else:
        pieces = [image_message(image).SerializeToString()]
    return [request.SerializeToString(), *_as_field(FindRequest.IMAGE_FIELD_NUMBER, pieces)]


def _as_field(number: int, pieces: list[bytes | memoryview]) -> list[bytes | memoryview]:
    """Prefix bytes with the tag and the length that make them a field numbered below 16."""
    prefix, length = bytearray([number << 3 | 2]), sum(map(len, pieces))
    while length >= 0x80:
        prefix.append(length & 0x7F | 0x80)
        length >>= 7
    return [bytes([*prefix, length]), *pieces]
