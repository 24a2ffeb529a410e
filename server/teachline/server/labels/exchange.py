"""The serving process's part: it moves bytes and rows, and leaves the rest to a child process."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from typing import Literal

from teachline.server import fields
from teachline.server.admission import Places
from teachline.server.errors import ServiceError, invalid_field
from teachline.server.labels.parcels import Format, Parcel, StoredFile
from teachline.server.labels.uploading import Request, receive
from teachline.server.learning.orders import LabelOrder
from teachline.server.learning.process import Child
from teachline.server.store import contents, training_sets
from teachline.server.store.files import delete_drafts
from teachline.server.store.store import Store, finish_anyway
from teachline.v1 import labels_pb2 as pb

MOST_CALLS = 16
# The child stays this long, so that an import need not start another after ReadLabels.
_IDLE_S = 30
# With the longest names and texts, a response stays under 4 MiB.
_PICTURES_PER_RESPONSE = 100
_FILES_PER_WRITE = 50
_FORMATS: dict[int, Format | None] = {
    pb.LABEL_FORMAT_UNSPECIFIED: None,
    pb.LABEL_FORMAT_FOLDERS: "folders",
    pb.LABEL_FORMAT_COCO: "coco",
    pb.LABEL_FORMAT_VOC: "voc",
    pb.LABEL_FORMAT_LABELME: "labelme",
    pb.LABEL_FORMAT_CSV: "csv",
    pb.LABEL_FORMAT_LINES: "lines",
}


class Exchange:
    """For the event loop's thread only."""

    def __init__(self, store: Store, max_pixels: int) -> None:
        self._store = store
        self._max_pixels = max_pixels
        self._child = Child()
        self._turn = asyncio.Lock()
        self._calls = Places(
            MOST_CALLS, f"{MOST_CALLS} imports and exports are running; try again."
        )
        self._keeper: asyncio.Task[None] | None = None

    async def close(self) -> None:
        """End the child process."""
        if self._keeper:
            self._keeper.cancel()
        await self._child.close()

    async def read(
        self, requests: AsyncIterator[pb.ReadLabelsRequest]
    ) -> Iterator[pb.ReadLabelsResponse]:
        """See ReadLabels."""
        first = await anext(requests, pb.ReadLabelsRequest())
        async with self._order("read", first.options) as order:
            answer = await self._upload(order, first, requests)
        return _read_responses(answer)

    async def add(self, requests: AsyncIterator[pb.ImportLabelsRequest]) -> pb.ImportLabelsResponse:
        """See ImportLabels."""
        store, first = self._store, await anext(requests, pb.ImportLabelsRequest())
        await store.run(training_sets.set_id, first.training_set)
        try:
            async with self._order("import", first.options) as order, store.holding() as held:
                plan = await self._upload(order, first, requests)
                for start in range(0, len(plan.files), _FILES_PER_WRITE):
                    some = plan.files[start : start + _FILES_PER_WRITE]
                    await store.write_each(map(StoredFile.read, some), held)
                await asyncio.to_thread(store.files.sync)
                await store.run(contents.add_contents, first.training_set, plan)
        except ServiceError as error:
            raise ServiceError(error.reason, f"{error} Nothing was added.") from None
        return pb.ImportLabelsResponse(
            format=_format_number(plan),
            image_count=len(plan.pictures),
            instance_count=sum(len(picture.instances) for picture in plan.pictures),
            notes=plan.notes,
        )

    @asynccontextmanager
    async def exported(
        self, request: pb.ExportLabelsRequest
    ) -> AsyncIterator[Iterator[pb.FileChunk]]:
        """Give the chunks of ExportLabels. Taking one reads from disk."""
        store, kind = self._store, _format(request.format)
        if kind in (None, "lines"):
            raise invalid_field("An export's format must be folders, coco, voc, labelme or csv.")
        count = (await store.run(training_sets.get_set, request.training_set)).mesh_count
        if count and not request.without_meshes:
            raise invalid_field(
                f"No label format carries meshes or their views, and the set has {count}. Download "
                "each mesh, and export the rest with without_meshes (--without-meshes)."
            )
        async with self._order("export", pb.LabelOptions()) as order, store.holding() as held:
            parcel = await finish_anyway(
                store.run(contents.hold_contents, request.training_set, store.files, held)
            )
            parcel.format = kind
            files = (await self._run(order, parcel)).files
            yield (pb.FileChunk(name=one.name, data=x) for one in files for x in one.chunks())

    @asynccontextmanager
    async def _order(
        self, action: Literal["read", "import", "export"], options: pb.LabelOptions
    ) -> AsyncIterator[LabelOrder]:
        """Admit a call, and clear its files away afterwards."""
        parcel, spool = self._store.files.draft_path(), self._store.files.draft_path()
        with self._calls.take():
            try:
                yield LabelOrder(
                    action=action,
                    parcel=parcel,
                    spool=spool,
                    whole_folder=options.whole_folder,
                    max_pixels=self._max_pixels,
                )
            finally:
                await finish_anyway(asyncio.to_thread(delete_drafts, parcel, spool))

    async def _upload(
        self, order: LabelOrder, first: Request, rest: AsyncIterator[Request]
    ) -> Parcel:
        parcel = Parcel(format=_format(first.options.format))
        parcel.files = await receive(first, rest, order.spool)
        return await self._run(order, parcel)

    async def _run(self, order: LabelOrder, parcel: Parcel) -> Parcel:
        await finish_anyway(asyncio.to_thread(parcel.save, order.parcel))
        async with self._turn:
            if self._keeper is None or self._keeper.done():
                self._keeper = asyncio.create_task(self._keep_child())
            await self._child.run(order)
        return await asyncio.to_thread(Parcel.load, order.parcel)

    async def _keep_child(self) -> None:
        """End the child once no call runs."""
        await asyncio.sleep(_IDLE_S)
        while self._calls.taken:
            await asyncio.sleep(_IDLE_S)
        async with self._turn:
            await self._child.close()


def _format(number: int) -> Format | None:
    fields.choice(number, "format", _FORMATS)
    return _FORMATS[number]


def _format_number(parcel: Parcel) -> pb.LabelFormat.ValueType:
    return pb.LabelFormat.ValueType(
        next(n for n, kind in _FORMATS.items() if kind == parcel.format)
    )


def _read_responses(answer: Parcel) -> Iterator[pb.ReadLabelsResponse]:
    for start in range(0, len(answer.named) or 1, _PICTURES_PER_RESPONSE):
        named = answer.named[start : start + _PICTURES_PER_RESPONSE]
        pictures = (pb.NamedPicture(**one._asdict()) for one in named)
        yield pb.ReadLabelsResponse(format=_format_number(answer), pictures=pictures)
