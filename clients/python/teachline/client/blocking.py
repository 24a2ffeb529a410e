"""The blocking client."""

import threading
from collections.abc import Callable, Coroutine, Iterable, Iterator
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar, Unpack, cast

from teachline.client.aio import AllCalls
from teachline.client.find3d import FIND3D, Find3DOptions, Find3DResult
from teachline.client.inputs import ImageLike
from teachline.client.pictures import Picture, ViewOptions
from teachline.client.places import (
    CLASSIFY,
    REGRESS,
    ClassifyResult,
    PlacesOptions,
    RegressResult,
)
from teachline.client.results import FindResult, ReadResult
from teachline.client.search import (
    FIND,
    READ,
    FindOptions,
    Frame,
    ReadOptions,
    ResultT,
    require_many,
)
from teachline.client.streams import Ledger, Policy, Stream, stream_options
from teachline.client.transport import DEFAULT_ADDRESS, BlockingTransport, Outbox
from teachline.client.watches import Watch, frames_of, results_of

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Frames = Iterable[Frame | ImageLike]


def _blocking(
    call: Callable[Concatenate[AllCalls, Arguments], Coroutine[Any, Any, Result]],
) -> Callable[Concatenate["Client", Arguments], Result]:
    """Over a BlockingTransport a call never suspends, so its first step gives its result."""

    @wraps(call)
    def run(client: "Client", /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        try:
            call(client._calls, *args, **kwargs).send(None)
        except StopIteration as finished:
            return cast(Result, finished.value)
        raise AssertionError("A blocking call was suspended.")

    return run


class Client:
    """A connection to a server, which threads may share. Failures raise TeachlineError.

    `timeout` bounds each call that does not stream, wait for a job or move a file, in seconds.

    >>> with Client("127.0.0.1:50051") as client:
    ...     result = client.find("bracket", frame)
    """

    def __init__(self, address: str = DEFAULT_ADDRESS, *, timeout: float | None = None) -> None:
        self._transport = BlockingTransport(address)
        self._calls = AllCalls(self._transport, timeout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the connection."""
        self._transport.channel.close()

    create_training_set = _blocking(AllCalls.create_training_set)
    get_training_set = _blocking(AllCalls.get_training_set)
    list_training_sets = _blocking(AllCalls.list_training_sets)
    update_training_set = _blocking(AllCalls.update_training_set)
    delete_training_set = _blocking(AllCalls.delete_training_set)
    create_image = _blocking(AllCalls.create_image)
    import_images = _blocking(AllCalls.import_images)
    detect_format = _blocking(AllCalls.detect_format)
    import_labels = _blocking(AllCalls.import_labels)
    export_labels = _blocking(AllCalls.export_labels)
    get_image = _blocking(AllCalls.get_image)
    list_images = _blocking(AllCalls.list_images)
    update_image = _blocking(AllCalls.update_image)
    delete_image = _blocking(AllCalls.delete_image)
    download_image = _blocking(AllCalls.download_image)
    download_image_mask = _blocking(AllCalls.download_image_mask)
    download_model_mask = _blocking(AllCalls.download_model_mask)
    create_class = _blocking(AllCalls.create_class)
    list_classes = _blocking(AllCalls.list_classes)
    rename_class = _blocking(AllCalls.rename_class)
    delete_class = _blocking(AllCalls.delete_class)
    create_model = _blocking(AllCalls.create_model)
    get_model = _blocking(AllCalls.get_model)
    list_models = _blocking(AllCalls.list_models)
    update_model = _blocking(AllCalls.update_model)
    delete_model = _blocking(AllCalls.delete_model)
    create_instance = _blocking(AllCalls.create_instance)
    get_instance = _blocking(AllCalls.get_instance)
    list_instances = _blocking(AllCalls.list_instances)
    update_instance = _blocking(AllCalls.update_instance)
    delete_instance = _blocking(AllCalls.delete_instance)

    create_mesh = _blocking(AllCalls.create_mesh)
    create_mesh_from_scans = _blocking(AllCalls.create_mesh_from_scans)
    get_mesh = _blocking(AllCalls.get_mesh)
    list_meshes = _blocking(AllCalls.list_meshes)
    update_mesh = _blocking(AllCalls.update_mesh)
    delete_mesh = _blocking(AllCalls.delete_mesh)
    download_mesh = _blocking(AllCalls.download_mesh)
    create_view = _blocking(AllCalls.create_view)
    create_view_series = _blocking(AllCalls.create_view_series)
    create_automatic_views = _blocking(AllCalls.create_automatic_views)
    list_views = _blocking(AllCalls.list_views)
    preview_view = _blocking(AllCalls.preview_view)
    delete_view = _blocking(AllCalls.delete_view)
    clear_views = _blocking(AllCalls.clear_views)

    snap_instance = _blocking(AllCalls.snap_instance)
    suggest_instances = _blocking(AllCalls.suggest_instances)
    resolve_suggestions = _blocking(AllCalls.resolve_suggestions)
    teach_line = _blocking(AllCalls.teach_line)
    import_lines = _blocking(AllCalls.import_lines)
    set_advance = _blocking(AllCalls.set_advance)

    learn = _blocking(AllCalls.learn)
    create_job = _blocking(AllCalls.create_job)
    wait_for_job = _blocking(AllCalls.wait_for_job)
    get_job = _blocking(AllCalls.get_job)
    list_jobs = _blocking(AllCalls.list_jobs)
    cancel_job = _blocking(AllCalls.cancel_job)

    evaluate = _blocking(AllCalls.evaluate)
    create_evaluation_job = _blocking(AllCalls.create_evaluation_job)
    compare = _blocking(AllCalls.compare)
    create_comparison_job = _blocking(AllCalls.create_comparison_job)
    wait_for_evaluations = _blocking(AllCalls.wait_for_evaluations)
    get_evaluation = _blocking(AllCalls.get_evaluation)
    list_evaluations = _blocking(AllCalls.list_evaluations)
    delete_evaluation = _blocking(AllCalls.delete_evaluation)
    get_evaluation_report = _blocking(AllCalls.get_evaluation_report)
    list_evaluated_samples = _blocking(AllCalls.list_evaluated_samples)

    list_engines = _blocking(AllCalls.list_engines)
    get_classifier = _blocking(AllCalls.get_classifier)
    list_classifiers = _blocking(AllCalls.list_classifiers)
    memory_use = _blocking(AllCalls.memory_use)
    update_classifier = _blocking(AllCalls.update_classifier)
    delete_classifier = _blocking(AllCalls.delete_classifier)
    get_version = _blocking(AllCalls.get_version)
    list_versions = _blocking(AllCalls.list_versions)
    delete_version = _blocking(AllCalls.delete_version)
    activate = _blocking(AllCalls.activate)
    roll_back = _blocking(AllCalls.roll_back)
    load = _blocking(AllCalls.load)
    unload = _blocking(AllCalls.unload)
    export_version = _blocking(AllCalls.export_version)
    import_version = _blocking(AllCalls.import_version)

    list_operators = _blocking(AllCalls.list_operators)
    create_pipeline = _blocking(AllCalls.create_pipeline)
    get_pipeline = _blocking(AllCalls.get_pipeline)
    list_pipelines = _blocking(AllCalls.list_pipelines)
    update_pipeline = _blocking(AllCalls.update_pipeline)
    delete_pipeline = _blocking(AllCalls.delete_pipeline)
    check_pipeline = _blocking(AllCalls.check_pipeline)
    apply_pipeline = _blocking(AllCalls.apply_pipeline)
    export_pipeline = _blocking(AllCalls.export_pipeline)
    import_pipeline = _blocking(AllCalls.import_pipeline)

    list_drivers = _blocking(AllCalls.list_drivers)
    discover_devices = _blocking(AllCalls.discover_devices)
    create_source = _blocking(AllCalls.create_source)
    get_source = _blocking(AllCalls.get_source)
    list_sources = _blocking(AllCalls.list_sources)
    update_source = _blocking(AllCalls.update_source)
    delete_source = _blocking(AllCalls.delete_source)
    start_source = _blocking(AllCalls.start_source)
    stop_source = _blocking(AllCalls.stop_source)
    list_features = _blocking(AllCalls.list_features)
    set_features = _blocking(AllCalls.set_features)
    trigger = _blocking(AllCalls.trigger)
    grab = _blocking(AllCalls.grab)
    download_frame = _blocking(AllCalls.download_frame)
    push_frame = _blocking(AllCalls.push_frame)

    find = _blocking(AllCalls.find)
    read = _blocking(AllCalls.read)
    classify = _blocking(AllCalls.classify)
    regress = _blocking(AllCalls.regress)
    find3d = _blocking(AllCalls.find3d)

    def open_find_stream(
        self,
        classifier: str,
        *,
        policy: Policy = "every_frame",
        queue_size: int = 0,
        **options: Unpack[FindOptions],
    ) -> Stream[FindResult]:
        """Open a stream to send frames to one by one. The options apply to each frame."""
        return Stream(self._transport, Ledger(FIND, classifier, policy, queue_size, options))

    def open_read_stream(
        self,
        classifier: str,
        *,
        policy: Policy = "every_frame",
        queue_size: int = 0,
        **options: Unpack[ReadOptions],
    ) -> Stream[ReadResult]:
        """As `open_find_stream`, for reading."""
        return Stream(self._transport, Ledger(READ, classifier, policy, queue_size, options))

    def find_stream(
        self,
        classifier: str,
        frames: Frames,
        *,
        policy: Policy = "every_frame",
        queue_size: int = 0,
        **options: Unpack[FindOptions],
    ) -> Iterator[FindResult]:
        """Yield one result per frame, in order. A bad frame's result has `error` set.

        `frames` is read ahead, and belongs to this stream. For a source that outlives the stream,
        use `open_find_stream`.
        """
        return self._results(Ledger(FIND, classifier, policy, queue_size, options), frames)

    def read_stream(
        self,
        classifier: str,
        frames: Frames,
        *,
        policy: Policy = "every_frame",
        queue_size: int = 0,
        **options: Unpack[ReadOptions],
    ) -> Iterator[ReadResult]:
        """As `find_stream`, for reading."""
        return self._results(Ledger(READ, classifier, policy, queue_size, options), frames)

    def watch_find(
        self,
        classifier: str,
        source: str,
        *,
        policy: Policy = "every_frame",
        queue_size: int = 0,
        **options: Unpack[FindOptions],
    ) -> Watch[FindResult]:
        """Have the server search each frame of a source. One that is missing has `error` set."""
        stream = stream_options(policy, queue_size)
        return Watch(results_of(self._transport, FIND, classifier, source, stream, options))

    def watch_read(
        self,
        classifier: str,
        source: str,
        *,
        policy: Policy = "every_frame",
        queue_size: int = 0,
        **options: Unpack[ReadOptions],
    ) -> Watch[ReadResult]:
        """As `watch_find`, for reading."""
        stream = stream_options(policy, queue_size)
        return Watch(results_of(self._transport, READ, classifier, source, stream, options))

    def open_classify_stream(
        self,
        classifier: str,
        *,
        policy: Policy = "every_frame",
        queue_size: int = 0,
        **options: Unpack[PlacesOptions],
    ) -> Stream[ClassifyResult]:
        """As `open_find_stream`, for classifying."""
        return Stream(self._transport, Ledger(CLASSIFY, classifier, policy, queue_size, options))

    def classify_stream(
        self,
        classifier: str,
        frames: Frames,
        *,
        policy: Policy = "every_frame",
        queue_size: int = 0,
        **options: Unpack[PlacesOptions],
    ) -> Iterator[ClassifyResult]:
        """As `find_stream`, for classifying."""
        return self._results(Ledger(CLASSIFY, classifier, policy, queue_size, options), frames)

    def watch_classify(
        self,
        classifier: str,
        source: str,
        *,
        policy: Policy = "every_frame",
        queue_size: int = 0,
        **options: Unpack[PlacesOptions],
    ) -> Watch[ClassifyResult]:
        """As `watch_find`, for classifying."""
        stream = stream_options(policy, queue_size)
        return Watch(results_of(self._transport, CLASSIFY, classifier, source, stream, options))

    def open_regress_stream(
        self,
        classifier: str,
        *,
        policy: Policy = "every_frame",
        queue_size: int = 0,
        **options: Unpack[PlacesOptions],
    ) -> Stream[RegressResult]:
        """As `open_find_stream`, for regressing."""
        return Stream(self._transport, Ledger(REGRESS, classifier, policy, queue_size, options))

    def regress_stream(
        self,
        classifier: str,
        frames: Frames,
        *,
        policy: Policy = "every_frame",
        queue_size: int = 0,
        **options: Unpack[PlacesOptions],
    ) -> Iterator[RegressResult]:
        """As `find_stream`, for regressing."""
        return self._results(Ledger(REGRESS, classifier, policy, queue_size, options), frames)

    def watch_regress(
        self,
        classifier: str,
        source: str,
        *,
        policy: Policy = "every_frame",
        queue_size: int = 0,
        **options: Unpack[PlacesOptions],
    ) -> Watch[RegressResult]:
        """As `watch_find`, for regressing."""
        stream = stream_options(policy, queue_size)
        return Watch(results_of(self._transport, REGRESS, classifier, source, stream, options))

    def open_find3d_stream(
        self,
        classifier: str,
        *,
        policy: Policy = "every_frame",
        queue_size: int = 0,
        **options: Unpack[Find3DOptions],
    ) -> Stream[Find3DResult]:
        """As `open_find_stream`, for clouds."""
        return Stream(self._transport, Ledger(FIND3D, classifier, policy, queue_size, options))

    def find3d_stream(
        self,
        classifier: str,
        frames: Frames,
        *,
        policy: Policy = "every_frame",
        queue_size: int = 0,
        **options: Unpack[Find3DOptions],
    ) -> Iterator[Find3DResult]:
        """As `find_stream`, for clouds."""
        return self._results(Ledger(FIND3D, classifier, policy, queue_size, options), frames)

    def watch_find3d(
        self,
        classifier: str,
        source: str,
        *,
        policy: Policy = "every_frame",
        queue_size: int = 0,
        **options: Unpack[Find3DOptions],
    ) -> Watch[Find3DResult]:
        """As `watch_find`, for a source's range data."""
        stream = stream_options(policy, queue_size)
        return Watch(results_of(self._transport, FIND3D, classifier, source, stream, options))

    def watch_frames(
        self,
        source: str,
        *,
        policy: Policy = "newest_only",
        queue_size: int = 0,
        max_rate_hz: float = 0,
        **view: Unpack[ViewOptions],
    ) -> Watch[Picture]:
        """Get a source's frames, as for a live view."""
        stream = stream_options(policy, queue_size)
        return Watch(frames_of(self._transport, source, stream, max_rate_hz, view))

    def _results(self, ledger: Ledger[ResultT], frames: Frames) -> Iterator[ResultT]:
        require_many(frames)
        outbox = Outbox()
        with Stream(self._transport, ledger) as stream:

            def send_all() -> None:
                with outbox.keeping_failure():
                    for frame in frames:
                        stream.send(frame)
                stream.finish()

            threading.Thread(target=send_all, daemon=True).start()
            yield from stream
        outbox.raise_failure()
