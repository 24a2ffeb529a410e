"""The serving process's part: it moves bytes and rows, and leaves the rest to a child process."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import numpy as np

from teachline.engines.space.views import View
from teachline.server.admission import Places
from teachline.server.config import Settings
from teachline.server.errors import ServiceError, invalid_field
from teachline.server.learning.orders import Done
from teachline.server.learning.process import KeptChild
from teachline.server.meshes import requests as converted
from teachline.server.meshes.file import load_mesh
from teachline.server.meshes.orders import (
    MeshOrder,
    PreviewOrder,
    ReadMeshOrder,
    ScansOrder,
    ViewsOrder,
)
from teachline.server.meshes.uploading import receive_mesh, receive_scans
from teachline.server.pixels import Raw
from teachline.server.sources.hub import Hub
from teachline.server.store import mesh_views, meshes
from teachline.server.store.files import delete_drafts
from teachline.server.store.meshes import Naming
from teachline.server.store.store import Store, finish_anyway
from teachline.v1 import error_pb2, image_pb2
from teachline.v1 import mesh_pb2 as pb
from teachline.v1 import mesh_view_pb2 as view_pb

MOST_CALLS = MOST_SCANS = 16


class Workshop:
    """For the event loop's thread only."""

    def __init__(self, store: Store, hub: Hub, settings: Settings) -> None:
        self._store = store
        self._hub = hub
        self._most_triangles = settings.max_mesh_triangles
        self._max_pixels = settings.max_image_pixels
        self._child = KeptChild()
        self._calls = Places(MOST_CALLS, f"{MOST_CALLS} calls on meshes are waiting; try again.")

    async def close(self) -> None:
        """End the child process."""
        await self._child.close()

    async def create(self, requests: AsyncIterator[pb.CreateMeshRequest]) -> pb.TrainingMesh:
        """See CreateMesh."""
        first = await anext(requests, pb.CreateMeshRequest())
        async with self._adding(first) as naming, self._drafts(4) as drafts:
            file, vertices, triangles, output = drafts
            order = ReadMeshOrder(
                file=file,
                vertices=vertices,
                triangles=triangles,
                name=first.name,
                unit=converted.unit(first.unit),
                most_triangles=self._most_triangles,
                output=output,
            )
            await receive_mesh(first, requests, order)
            try:
                done = await self._run(order)
            except ServiceError as error:
                if error.reason == error_pb2.ERROR_REASON_JOB_INTERRUPTED:
                    raise ServiceError(error.reason, f"The file may be damaged. {error}") from None
                raise
            return await self._keep(naming, done, output)

    async def create_from_scans(
        self, requests: AsyncIterator[pb.CreateMeshFromScansRequest]
    ) -> pb.TrainingMesh:
        """See CreateMeshFromScans."""
        first = await anext(requests, pb.CreateMeshFromScansRequest())
        async with self._adding(first) as naming, self._drafts(1 + MOST_SCANS) as drafts:
            order = ScansOrder(
                background=converted.background(first.background),
                scans=await receive_scans(first, requests, drafts[1:], self._hub),
                max_pixels=self._max_pixels,
                output=drafts[0],
            )
            return await self._keep(naming, await self._run(order), order.output)

    async def arrays(self, request: pb.DownloadMeshRequest) -> tuple[memoryview, memoryview]:
        """Return the bytes of a mesh's vertices and triangles."""
        async with self._file_of(request.training_set, request.id) as file:
            mesh = await finish_anyway(asyncio.to_thread(load_mesh, file))
        return mesh.vertices.data.cast("B"), mesh.triangles.data.cast("B")

    async def create_views(
        self, request: view_pb.CreateViewsRequest
    ) -> view_pb.CreateViewsResponse:
        """See CreateViews."""
        place = request.training_set, request.mesh_id
        match request.WhichOneof("views"):
            case "single":
                views = [converted.view(request.single, "single")]
            case "series":
                views = await asyncio.to_thread(converted.series, request.series)
            case "automatic":
                coverage, step_deg = converted.automatic(request.automatic)
                async with self._file_of(*place) as file, self._drafts(0):
                    order = ViewsOrder(mesh=file, coverage=coverage, step_deg=step_deg)
                    views = (await self._run(order)).views
            case _:
                raise invalid_field("Set one of single, series and automatic.")
        return await self._store.run(mesh_views.create_views, *place, views)

    async def preview(self, request: view_pb.PreviewViewRequest) -> Raw:
        """See PreviewView."""
        view = await self._view_to_show(request)
        resolution, fringe_mm = converted.preview_scale(request)
        place = request.training_set, request.mesh_id
        async with self._file_of(*place) as file, self._drafts(1) as (output,):
            order = PreviewOrder(
                mesh=file,
                view=view,
                resolution=resolution,
                fringe_mm=fringe_mm,
                xyz=request.xyz,
                output=output,
            )
            await self._run(order)
            values = await finish_anyway(asyncio.to_thread(np.load, output))
        return Raw.of_array(values, image_pb2.PIXEL_FORMAT_COORD3D_ABC32F if request.xyz else None)

    async def _view_to_show(self, request: view_pb.PreviewViewRequest) -> View:
        if request.HasField("view_id"):
            place = request.training_set, request.mesh_id, request.view_id
            return await self._store.run(mesh_views.get_view, *place)
        if not request.HasField("angles"):
            raise invalid_field("Set view_id or angles.")
        return converted.view(request.angles, "angles")

    async def _run(self, order: MeshOrder) -> Done:
        async with self._child.turn() as child:
            return await child.run(order)

    async def _keep(self, naming: Naming, done: Done, output: Path) -> pb.TrainingMesh:
        assert done.mesh is not None
        async with self._store.holding() as held:
            file = await self._store.write(await asyncio.to_thread(output.read_bytes), held)
            await asyncio.to_thread(self._store.files.sync)
            return await self._store.run(meshes.create_mesh, naming, file, done.mesh, done.views)

    @asynccontextmanager
    async def _adding(
        self, first: pb.CreateMeshRequest | pb.CreateMeshFromScansRequest
    ) -> AsyncIterator[Naming]:
        """Check where a new mesh goes, and name it in any error."""
        naming = Naming(first.training_set, first.label, first.name)
        await self._store.run(meshes.check_naming, naming)
        try:
            yield naming
        except ServiceError as error:
            raise ServiceError(error.reason, f"{naming.name or naming.label}: {error}") from None

    @asynccontextmanager
    async def _drafts(self, count: int) -> AsyncIterator[list[Path]]:
        """Admit a call, give it places for files, and clear them afterwards."""
        paths = [self._store.files.draft_path() for _ in range(count)]
        with self._calls.take():
            try:
                yield paths
            finally:
                await finish_anyway(asyncio.to_thread(delete_drafts, *paths))

    @asynccontextmanager
    async def _file_of(self, training_set: str, mesh_id: int) -> AsyncIterator[Path]:
        store = self._store
        async with store.holding() as held:
            holding = store.run(meshes.hold_mesh, training_set, mesh_id, store.files, held)
            yield store.files.path(await finish_anyway(holding))
