"""Puts the server together, and takes it apart again."""

import asyncio
import threading
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import Future
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager

import grpc
from grpc_health.v1 import health, health_pb2_grpc
from grpc_health.v1.health_pb2 import HealthCheckResponse
from grpc_reflection.v1alpha import reflection

from teachline.server.admission import Places
from teachline.server.classifiers.catalog import Catalog
from teachline.server.config import ConfigError, Settings
from teachline.server.evaluation.planner import Planner
from teachline.server.labels.exchange import Exchange
from teachline.server.learning.assistant import Assistant
from teachline.server.learning.jobs import Jobs
from teachline.server.learning.learner import Learner
from teachline.server.meshes.workshop import Workshop
from teachline.server.pipelines.library import Library
from teachline.server.searching import Searcher
from teachline.server.services.acquisition import AcquisitionService
from teachline.server.services.boundary import ErrorBoundary
from teachline.server.services.classifier import ClassifierService
from teachline.server.services.find3d import Find3DService
from teachline.server.services.learn import LearnService
from teachline.server.services.preprocess import PreprocessService
from teachline.server.services.search import SearchService
from teachline.server.services.search_calls import SearchCalls
from teachline.server.services.train import TrainService
from teachline.server.sources.hub import Hub
from teachline.server.store import versions
from teachline.server.store.store import Store
from teachline.server.tuning import tune_process
from teachline.server.views import Renderer
from teachline.v1 import (
    acquisition_pb2_grpc,
    classifier_pb2_grpc,
    find3d_pb2_grpc,
    learn_pb2_grpc,
    preprocess_pb2_grpc,
    search_pb2_grpc,
    train_pb2_grpc,
)

_NAMES = ("Acquisition", "Preprocess", "Train", "Learn", "Search", "Find3D", "Classifier")
SERVICES = [f"teachline.v1.{name}Service" for name in _NAMES]
_GRACE_S = 3.0
_ANY_HOST = {"0.0.0.0": "127.0.0.1", "[::]": "[::1]"}


@asynccontextmanager
async def serving(settings: Settings, *, preload: bool = True) -> AsyncIterator[str]:
    """Serve a data folder that the caller has claimed, and give the address to call it at.

    With `preload`, the sources are opened, and health turns to SERVING once the active classifiers
    are in memory.
    """
    tune_process()
    async with AsyncExitStack() as stack:
        store = Store(settings.data.absolute())
        stack.callback(store.close)
        active = await store.run(versions.active_versions)
        catalog = Catalog(store, settings, active)
        stack.push_async_callback(catalog.close)
        library = Library(store, settings.max_image_pixels)
        hub = Hub(store, library, settings)
        stack.push_async_callback(hub.close)
        renderer = Renderer(threads=max(1, settings.search_threads // 2))
        stack.callback(renderer.close)
        searcher = Searcher(catalog, hub, settings)
        stack.callback(searcher.close)
        jobs = Jobs(store, hub, settings)
        await jobs.mark_interrupted()
        assistant = Assistant(store, library)
        stack.push_async_callback(assistant.close)
        exchange = Exchange(store, settings.max_image_pixels)
        stack.push_async_callback(exchange.close)
        workshop = Workshop(store, hub, settings)
        stack.push_async_callback(workshop.close)

        server = grpc.aio.server(interceptors=[ErrorBoundary()], options=_options(settings))
        train = TrainService(store, assistant, exchange, workshop, hub)
        train_pb2_grpc.add_TrainServiceServicer_to_server(train, server)
        planner = Planner(store, jobs, library, settings.max_image_pixels)
        learn = LearnService(store, jobs, Learner(store, jobs, catalog, library), planner)
        learn_pb2_grpc.add_LearnServiceServicer_to_server(learn, server)
        search = SearchCalls(searcher, hub, settings)
        search_pb2_grpc.add_SearchServiceServicer_to_server(SearchService(search), server)
        find3d_pb2_grpc.add_Find3DServiceServicer_to_server(Find3DService(search), server)
        classifiers = ClassifierService(store, catalog)
        classifier_pb2_grpc.add_ClassifierServiceServicer_to_server(classifiers, server)
        most = settings.max_viewers
        viewers = Places(most, f"{most} views are open; close one, or raise max_viewers.")
        acquisition = AcquisitionService(hub, renderer, viewers, settings)
        acquisition_pb2_grpc.add_AcquisitionServiceServicer_to_server(acquisition, server)
        preprocess = PreprocessService(store, library, hub, renderer, viewers)
        preprocess_pb2_grpc.add_PreprocessServiceServicer_to_server(preprocess, server)
        status = health.aio.HealthServicer()
        health_pb2_grpc.add_HealthServicer_to_server(status, server)
        standard = [health.SERVICE_NAME, reflection.SERVICE_NAME]
        reflection.enable_server_reflection([*SERVICES, *standard], server)

        async def set_health(*, ready: bool) -> None:
            value = HealthCheckResponse.SERVING if ready else HealthCheckResponse.NOT_SERVING
            for service in ("", *SERVICES):
                await status.set(service, value)

        async def warm_up() -> None:
            await catalog.preload()
            await set_health(ready=True)

        address = _bind(server, settings.listen)
        await hub.load(open_now=preload)
        if preload and active:
            await set_health(ready=False)
            stack.callback(asyncio.create_task(warm_up()).cancel)
        else:
            await set_health(ready=True)
        await server.start()
        # These run last to first: watchers hear of their jobs' end before the calls are cut.
        stack.push_async_callback(server.stop, _GRACE_S)
        stack.push_async_callback(jobs.close)
        stack.callback(search.end_streams)
        stack.callback(hub.end_streams)
        stack.push_async_callback(status.enter_graceful_shutdown)
        yield address


@contextmanager
def serving_in_thread(settings: Settings) -> Iterator[str]:
    """Like `serving`, for blocking code. Classifiers and sources wait for their first use."""
    address: Future[str] = Future()
    stop: Future[None] = Future()

    async def serve() -> None:
        try:
            async with serving(settings, preload=False) as listening_at:
                address.set_result(listening_at)
                await asyncio.wrap_future(stop)
        except Exception as error:
            if address.done():
                raise
            address.set_exception(error)

    thread = threading.Thread(target=asyncio.run, args=(serve(),), name="server")
    thread.start()
    try:
        yield address.result()
    finally:
        stop.set_result(None)
        thread.join()


def _options(settings: Settings) -> list[tuple[str, int]]:
    return [
        ("grpc.max_receive_message_length", settings.max_message_bytes),
        # Otherwise two servers would share one port without a word.
        ("grpc.so_reuseport", 0),
        # Lets clients ping an idle connection, and frees the streams of those that vanished.
        ("grpc.keepalive_permit_without_calls", 1),
        ("grpc.http2.min_ping_interval_without_data_ms", 1000),
        ("grpc.keepalive_time_ms", 30_000),
    ]


def _bind(server: grpc.aio.Server, listen: str) -> str:
    try:
        port = server.add_insecure_port(listen)
    except RuntimeError:
        raise ConfigError(
            f"Cannot listen on {listen}: the port is taken, or the host is not this machine's."
        ) from None
    host = listen.rpartition(":")[0]
    return f"{_ANY_HOST.get(host, host)}:{port}"
