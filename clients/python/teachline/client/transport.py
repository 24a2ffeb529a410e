"""The two ways to make a call: blocking and asyncio. Everything above them is written once."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import grpc

from teachline.client.errors import TeachlineError
from teachline.v1 import (
    acquisition_pb2_grpc,
    classifier_pb2_grpc,
    classify_pb2,
    find3d_pb2,
    learn_pb2_grpc,
    preprocess_pb2_grpc,
    read_pb2,
    regress_pb2,
    search_pb2,
    train_pb2_grpc,
)
from teachline.v1.acquisition_pb2 import PushFramesResponse

DEFAULT_ADDRESS = "127.0.0.1:50051"
_OPTIONS = [
    # A plant's web proxy is never the way to a vision server.
    ("grpc.enable_http_proxy", 0),
    # Notices a pulled cable, and finds a restarted server quickly.
    ("grpc.keepalive_time_ms", 10_000),
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.max_reconnect_backoff_ms", 1000),
]
_SEARCHES = (
    ("Search", "Find", search_pb2.FindResponse),
    ("Search", "Read", read_pb2.ReadResponse),
    ("Search", "Classify", classify_pb2.ClassifyResponse),
    ("Search", "Regress", regress_pb2.RegressResponse),
    ("Find3D", "Find3D", find3d_pb2.Find3DResponse),
)


class Transport(ABC):
    """A channel with its stubs."""

    def __init__(self, channel: Any, address: str) -> None:
        self.channel = channel
        self.address = address
        self.train: Any = train_pb2_grpc.TrainServiceStub(channel)
        self.learn: Any = learn_pb2_grpc.LearnServiceStub(channel)
        self.classifiers: Any = classifier_pb2_grpc.ClassifierServiceStub(channel)
        self.acquisition: Any = acquisition_pb2_grpc.AcquisitionServiceStub(channel)
        self.preprocess: Any = preprocess_pb2_grpc.PreprocessServiceStub(channel)
        # These take requests that are already serialised.
        self.push_frames: Any = channel.stream_stream(
            "/teachline.v1.AcquisitionService/PushFrames", None, PushFramesResponse.FromString
        )
        self.searches, self.streams, self.watches = {}, {}, {}
        for service, name, response in _SEARCHES:
            path = f"/teachline.v1.{service}Service/{name}"
            self.searches[name] = channel.unary_unary(path, None, response.FromString)
            self.streams[name] = channel.stream_stream(f"{path}Stream", None, response.FromString)
            watch = f"/teachline.v1.{service}Service/Watch{name}"
            self.watches[name] = channel.unary_stream(watch, None, response.FromString)

    @abstractmethod
    async def call(self, method: Any, request: Any, timeout: float | None) -> Any:
        """Return a method's one response."""

    @abstractmethod
    async def call_each(
        self, method: Any, request: Any, timeout: float | None, take: Callable[[Any], object]
    ) -> None:
        """Pass each of a method's responses to `take`."""

    @contextmanager
    def translating_errors(self) -> Iterator[None]:
        """Raise gRPC's errors as TeachlineError."""
        try:
            yield
        except grpc.RpcError as error:
            raise TeachlineError.from_call(error, self.address) from None


class BlockingTransport(Transport):
    """Its coroutines block instead of suspending, so they need no event loop."""

    def __init__(self, address: str) -> None:
        super().__init__(grpc.insecure_channel(address, _OPTIONS), address)

    async def call(self, method: Any, request: Any, timeout: float | None) -> Any:
        with self.translating_errors():
            return method(request, timeout=timeout)

    async def call_each(
        self, method: Any, request: Any, timeout: float | None, take: Callable[[Any], object]
    ) -> None:
        call = method(request, timeout=timeout)
        try:
            with self.translating_errors():
                for response in call:
                    take(response)
        finally:
            call.cancel()


class AsyncTransport(Transport):
    """For asyncio."""

    def __init__(self, address: str) -> None:
        super().__init__(grpc.aio.insecure_channel(address, _OPTIONS), address)

    async def call(self, method: Any, request: Any, timeout: float | None) -> Any:
        with self.translating_errors():
            return await method(request, timeout=timeout)

    async def call_each(
        self, method: Any, request: Any, timeout: float | None, take: Callable[[Any], object]
    ) -> None:
        call = method(request, timeout=timeout)
        try:
            with self.translating_errors():
                async for response in call:
                    take(response)
        finally:
            call.cancel()


class Outbox:
    """Carries an exception from where requests are made to the caller, who would not see it."""

    def __init__(self) -> None:
        self._failure: Exception | None = None

    @contextmanager
    def keeping_failure(self) -> Iterator[None]:
        """End the block quietly on an exception, and keep the first."""
        try:
            yield
        except Exception as error:
            self._failure = self._failure or error

    def raise_failure(self) -> None:
        """Raise what was kept, if anything."""
        if self._failure is not None:
            raise self._failure from None
