"""Calls of SearchService, and the requests that they send."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, TypedDict, TypeVar, Unpack

import numpy as np
from google.protobuf.message import Message

from teachline.client.calls import Calls
from teachline.client.geometry import Region
from teachline.client.inputs import (
    ImageLike,
    Parameters,
    Pieces,
    as_field,
    enum_value,
    image_field,
    parameter_messages,
)
from teachline.client.results import FindResult, ReadResult, Result
from teachline.v1 import search_pb2
from teachline.v1.read_pb2 import ReadRequest
from teachline.v1.search_pb2 import FindRequest, FindStreamRequest, WatchFindRequest
from teachline.v1.stream_pb2 import StreamOptions

ResultT = TypeVar("ResultT", bound=Result[Any])
Options = Mapping[str, Any]


class SearchOptions(TypedDict, total=False):
    """What every search may set."""

    version: int
    min_score: float | None
    max_results: int
    region: Region | None
    parameters: Parameters | None
    timeout_ms: float
    request_id: str


class FindOptions(SearchOptions, total=False):
    """What finding may set. FindRequest in search.proto explains each."""

    mode: Literal["all", "best", "first"]


class ReadOptions(SearchOptions, total=False):
    """What reading may set. ReadRequest in read.proto explains each."""

    # One line, or several.
    expect: str | Sequence[str]
    format: str


@dataclass(frozen=True)
class Frame:
    """A picture or a cloud for a stream, with an id and options that override the stream's."""

    image: ImageLike
    request_id: str = ""
    options: Options = field(default_factory=dict)


@dataclass(frozen=True)
class Search(Generic[ResultT]):
    """One kind of search: its method's name, its options, its request and its result."""

    name: str
    keys: frozenset[str]
    # Takes the options, and the fields that all requests have.
    request: Callable[..., Message]
    result: type[ResultT]
    # Serialises what is searched as the field of a number.
    input_field: Callable[[int, ImageLike], Pieces] = image_field

    def unary_request(self, classifier: str, image: ImageLike, options: Options) -> bytes:
        """Return a request, serialised."""
        return b"".join(self._pieces(classifier, image, options))

    def stream_request(self, classifier: str, image: ImageLike, options: Options) -> bytes:
        """Return a stream's message for one frame, serialised. All kinds number theirs alike."""
        pieces = self._pieces(classifier, image, options)
        return b"".join(as_field(FindStreamRequest.REQUEST_FIELD_NUMBER, pieces))

    def watch_request(
        self, classifier: str, source: str, stream: StreamOptions, options: Options
    ) -> bytes:
        """Return the request that watches a source, serialised. All kinds number theirs alike."""
        request = self._without_image(classifier, options).SerializeToString()
        watch = WatchFindRequest(source=source, options=stream).SerializeToString()
        return b"".join([watch, *as_field(WatchFindRequest.REQUEST_FIELD_NUMBER, [request])])

    def _pieces(self, classifier: str, image: ImageLike, options: Options) -> Pieces:
        request = self._without_image(classifier, options).SerializeToString()
        return [request, *self.input_field(FindRequest.IMAGE_FIELD_NUMBER, image)]

    def _without_image(self, classifier: str, options: Options) -> Message:
        if unknown := options.keys() - self.keys:
            raise TypeError(f"Unknown option {min(unknown)!r}; an engine's go into `parameters`.")
        region = options.get("region")
        return self.request(
            options,
            classifier=classifier,
            version=options.get("version", 0),
            min_score=options.get("min_score"),
            max_results=options.get("max_results", 0),
            region=region.message() if region else None,
            parameters=parameter_messages(options.get("parameters")),
            timeout_ms=options.get("timeout_ms", 0),
            request_id=options.get("request_id", ""),
        )


def _find_request(options: Options, **shared: Any) -> FindRequest:
    mode = enum_value(search_pb2.SearchMode, "SEARCH_MODE", options.get("mode", "all"))
    return FindRequest(mode=mode, **shared)


def _read_request(options: Options, **shared: Any) -> ReadRequest:
    expect = options.get("expect", ())
    lines = [expect] if isinstance(expect, str) else expect
    return ReadRequest(expect=lines, format=options.get("format", ""), **shared)


FIND = Search("Find", FindOptions.__optional_keys__, _find_request, FindResult)
READ = Search("Read", ReadOptions.__optional_keys__, _read_request, ReadResult)


class SearchCalls(Calls):
    """Single searches."""

    async def find(
        self, classifier: str, image: ImageLike, **options: Unpack[FindOptions]
    ) -> FindResult:
        """Find parts in one picture.

        >>> for match in client.find("bracket", frame, min_score=0.8).matches:
        ...     print(match.position, match.angle_deg)
        """
        return await self._search(FIND, classifier, image, options)

    async def read(
        self, classifier: str, image: ImageLike, **options: Unpack[ReadOptions]
    ) -> ReadResult:
        """Read the text in one picture, and verify it if told what to expect.

        >>> client.read("date-code", frame, expect="EXP 2031-05").verified
        """
        return await self._search(READ, classifier, image, options)

    async def _search(
        self, search: Search[ResultT], classifier: str, image: ImageLike, options: Options
    ) -> ResultT:
        request = search.unary_request(classifier, image, options)
        return search.result.of(await self._call(self._transport.searches[search.name], request))


def require_many(frames: object) -> None:
    """Refuse one picture in place of many: its rows or letters would each be searched."""
    if isinstance(frames, str | bytes | np.ndarray):
        raise TypeError("`frames` must be a list or an iterator of pictures, not one picture.")
