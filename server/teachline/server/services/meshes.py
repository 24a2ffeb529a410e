"""The methods of TrainService for meshes and their views."""

from collections.abc import AsyncIterator

from google.protobuf.empty_pb2 import Empty

from teachline.server.images import CHUNK_BYTES
from teachline.server.meshes.workshop import Workshop
from teachline.server.services.boundary import Context
from teachline.server.store import mesh_views, meshes
from teachline.server.store.store import Store
from teachline.server.views import chunks
from teachline.v1 import mesh_pb2 as pb
from teachline.v1 import mesh_view_pb2 as view_pb
from teachline.v1.frame_pb2 import PictureChunk


class MeshMethods:
    """See train.proto."""

    def __init__(self, store: Store, workshop: Workshop) -> None:
        self._store = store
        self._workshop = workshop

    async def CreateMesh(
        self, request_iterator: AsyncIterator[pb.CreateMeshRequest], context: Context
    ) -> pb.TrainingMesh:
        return await self._workshop.create(request_iterator)

    async def CreateMeshFromScans(
        self, request_iterator: AsyncIterator[pb.CreateMeshFromScansRequest], context: Context
    ) -> pb.TrainingMesh:
        return await self._workshop.create_from_scans(request_iterator)

    async def GetMesh(self, request: pb.GetMeshRequest, context: Context) -> pb.TrainingMesh:
        return await self._store.run(meshes.get_mesh, request.training_set, request.id)

    async def ListMeshes(
        self, request: pb.ListMeshesRequest, context: Context
    ) -> pb.ListMeshesResponse:
        return await self._store.run(meshes.list_meshes, request)

    async def UpdateMesh(self, request: pb.UpdateMeshRequest, context: Context) -> pb.TrainingMesh:
        return await self._store.run(meshes.update_mesh, request)

    async def DeleteMesh(self, request: pb.DeleteMeshRequest, context: Context) -> Empty:
        await self._store.delete_unused(await self._store.run(meshes.delete_mesh, request))
        return Empty()

    async def DownloadMesh(
        self, request: pb.DownloadMeshRequest, context: Context
    ) -> AsyncIterator[pb.MeshArrays]:
        vertices, triangles = await self._workshop.arrays(request)
        for start in range(0, max(len(vertices), len(triangles)), CHUNK_BYTES):
            piece = slice(start, start + CHUNK_BYTES)
            yield pb.MeshArrays(vertices=bytes(vertices[piece]), triangles=bytes(triangles[piece]))

    async def CreateViews(
        self, request: view_pb.CreateViewsRequest, context: Context
    ) -> view_pb.CreateViewsResponse:
        return await self._workshop.create_views(request)

    async def ListViews(
        self, request: view_pb.ListViewsRequest, context: Context
    ) -> view_pb.ListViewsResponse:
        return await self._store.run(mesh_views.list_views, request)

    async def PreviewView(
        self, request: view_pb.PreviewViewRequest, context: Context
    ) -> AsyncIterator[PictureChunk]:
        for chunk in chunks(await self._workshop.preview(request), None):
            yield chunk

    async def DeleteViews(self, request: view_pb.DeleteViewsRequest, context: Context) -> Empty:
        await self._store.run(mesh_views.delete_views, request)
        return Empty()
