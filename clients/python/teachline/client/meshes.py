"""The calls of TrainService for meshes and their views."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import zip_longest
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from teachline.client.calls import Calls, changes
from teachline.client.clouds import CloudGeometry, CloudLike, cloud_message
from teachline.client.errors import Reason, TeachlineError
from teachline.client.inputs import as_text, enum_value, file_chunks
from teachline.client.resources import MeshView, TrainingMesh, View, read
from teachline.v1 import mesh_pb2 as pb
from teachline.v1 import mesh_view_pb2 as view_pb

# The path or the bytes of an STL, PLY, OBJ or STEP file; or rows of x, y and z, with rows of three
# indexes into them.
MeshLike = str | os.PathLike[str] | bytes | tuple[ArrayLike, ArrayLike]
MeshUnit = Literal["mm", "cm", "m", "um", "inch", "foot"]


class MeshCalls(Calls):
    """A mesh is kept in mm. Without views of its own, the engine chooses them."""

    async def create_mesh(
        self,
        training_set: str,
        label: str,
        mesh: MeshLike,
        *,
        unit: MeshUnit | None = None,
        name: str = "",
    ) -> TrainingMesh:
        """Add a part's surface. `unit` is by default mm, or a STEP file's own."""
        if not name and isinstance(mesh, str | os.PathLike):
            name = as_text(Path(mesh).name)
        first = pb.CreateMeshRequest(training_set=training_set, label=label, name=name)
        if unit is not None:
            first.unit = enum_value(pb.MeshUnit, "MESH_UNIT", unit)
        pieces = _pieces(mesh)

        def requests() -> Iterator[pb.CreateMeshRequest]:
            yield first
            yield from pieces
            yield pb.CreateMeshRequest(last=True)

        method = self._transport.train.CreateMesh
        return read(TrainingMesh, await self._transport.call(method, requests(), None))

    async def create_mesh_from_scans(
        self,
        training_set: str,
        label: str,
        scans: Sequence[CloudLike],
        *,
        geometry: CloudGeometry | None = None,
        background: Literal["auto", "plane", "none"] = "auto",
        name: str = "",
    ) -> TrainingMesh:
        """Make a mesh from a list of scans of one good part, in the frame of the first."""
        if not isinstance(scans, list | tuple):
            raise TypeError("scans must be a list, even of one scan.")
        if not name and scans and isinstance(scans[0], str | os.PathLike):
            name = as_text(Path(scans[0]).name)
        first = pb.CreateMeshFromScansRequest(training_set=training_set, label=label, name=name)
        if background != "auto":
            first.background = enum_value(pb.ScanBackground, "SCAN_BACKGROUND", background)
        requests = [
            first,
            *(pb.CreateMeshFromScansRequest(scan=cloud_message(one, geometry)) for one in scans),
            pb.CreateMeshFromScansRequest(last=True),
        ]
        method = self._transport.train.CreateMeshFromScans
        return read(TrainingMesh, await self._transport.call(method, iter(requests), None))

    async def get_mesh(self, training_set: str, mesh_id: int) -> TrainingMesh:
        """Return what is known of one mesh."""
        request = pb.GetMeshRequest(training_set=training_set, id=mesh_id)
        return await self._get(TrainingMesh, self._transport.train.GetMesh, request)

    async def list_meshes(self, training_set: str) -> list[TrainingMesh]:
        """Return all meshes of a set."""
        request = pb.ListMeshesRequest(training_set=training_set)
        return await self._list(TrainingMesh, self._transport.train.ListMeshes, request, "meshes")

    async def update_mesh(
        self, training_set: str, mesh_id: int, *, label: str | None = None, name: str | None = None
    ) -> TrainingMesh:
        """Relabel or rename a mesh."""
        changed = changes(label=label, name=name)
        request = pb.UpdateMeshRequest(training_set=training_set, id=mesh_id, **changed)
        return await self._get(TrainingMesh, self._transport.train.UpdateMesh, request)

    async def delete_mesh(self, training_set: str, mesh_id: int) -> None:
        """Delete a mesh and its views."""
        request = pb.DeleteMeshRequest(training_set=training_set, id=mesh_id)
        await self._call(self._transport.train.DeleteMesh, request)

    async def download_mesh(
        self, training_set: str, mesh_id: int
    ) -> tuple[NDArray[np.float32], NDArray[np.int32]]:
        """Return a mesh's vertices, in mm, and its triangles."""
        request = pb.DownloadMeshRequest(training_set=training_set, id=mesh_id)
        pieces: list[pb.MeshArrays] = []
        method = self._transport.train.DownloadMesh
        await self._transport.call_each(method, request, None, pieces.append)
        vertices = np.frombuffer(bytearray().join(one.vertices for one in pieces), "<f4")
        triangles = np.frombuffer(bytearray().join(one.triangles for one in pieces), "<i4")
        return vertices.reshape(-1, 3), triangles.reshape(-1, 3)

    async def create_view(self, training_set: str, mesh_id: int, view: View) -> int:
        """Add one view, and return its id."""
        return (await self._create_views(training_set, mesh_id, single=_angles(view)))[0]

    async def create_view_series(
        self, training_set: str, mesh_id: int, first: View, increments: View, count: int
    ) -> range:
        """Add views whose angles grow by `increments` from one to the next; return their ids."""
        series = view_pb.ViewSeries(
            first=_angles(first), increments=_angles(increments), count=count
        )
        return await self._create_views(training_set, mesh_id, series=series)

    async def create_automatic_views(
        self,
        training_set: str,
        mesh_id: int,
        coverage: Literal["sphere", "stable"] = "sphere",
        *,
        step_deg: float | None = None,
    ) -> range:
        """Add the views of every pose, or of those in which the part rests; return their ids."""
        number = enum_value(view_pb.ViewCoverage, "VIEW_COVERAGE", coverage)
        automatic = view_pb.AutomaticViews(coverage=number, step_deg=step_deg)
        return await self._create_views(training_set, mesh_id, automatic=automatic)

    async def list_views(self, training_set: str, mesh_id: int) -> list[MeshView]:
        """Return all views of a mesh."""
        request = view_pb.ListViewsRequest(training_set=training_set, mesh_id=mesh_id)
        return await self._list(MeshView, self._transport.train.ListViews, request, "views")

    async def preview_view(
        self,
        training_set: str,
        mesh_id: int,
        view: View | int,
        *,
        resolution: float | None = None,
        fringe_mm: float | None = None,
        xyz: bool = False,
    ) -> NDArray[Any]:
        """Render any view, or the one with an id, at `resolution` pixels per mm.

        Returns rows x columns x 3: the shaded depth as RGB or, with `xyz`, the points in mm.
        """
        request = view_pb.PreviewViewRequest(
            training_set=training_set,
            mesh_id=mesh_id,
            resolution=resolution,
            fringe_mm=fringe_mm,
            xyz=xyz,
        )
        if isinstance(view, View):
            request.angles.CopyFrom(_angles(view))
        else:
            request.view_id = view
        return (await self._picture(self._transport.train.PreviewView, request)).pixels

    async def delete_view(self, training_set: str, mesh_id: int, view_id: int) -> None:
        """Delete one view."""
        request = view_pb.DeleteViewsRequest(
            training_set=training_set, mesh_id=mesh_id, view_id=view_id
        )
        await self._call(self._transport.train.DeleteViews, request)

    async def clear_views(self, training_set: str, mesh_id: int) -> None:
        """Delete all views of a mesh."""
        request = view_pb.DeleteViewsRequest(training_set=training_set, mesh_id=mesh_id, all=True)
        await self._call(self._transport.train.DeleteViews, request)

    async def _create_views(self, training_set: str, mesh_id: int, **views: Any) -> range:
        request = view_pb.CreateViewsRequest(training_set=training_set, mesh_id=mesh_id, **views)
        added = await self._transport.call(self._transport.train.CreateViews, request, None)
        return range(added.first_id, added.first_id + added.count)


def _angles(view: View) -> view_pb.ViewAngles:
    return view_pb.ViewAngles(**asdict(view))


def _pieces(mesh: MeshLike) -> Iterator[pb.CreateMeshRequest]:
    """Read or check a mesh at once, and return its messages one by one."""
    if isinstance(mesh, str | os.PathLike | bytes):
        return (pb.CreateMeshRequest(chunk=chunk) for chunk in file_chunks(mesh))
    vertices, triangles = map(np.asarray, mesh)
    if not (vertices.shape[1:] == triangles.shape[1:] == (3,) and triangles.dtype.kind in "iu"):
        raise TeachlineError(
            "A mesh needs rows of three coordinates and rows of three integers, not "
            f"{vertices.shape} and {triangles.shape} of {triangles.dtype}.",
            Reason.INVALID_MESH,
        )
    # An index that is too large must stay wrong, not wrap around.
    indexes = np.clip(triangles.astype(np.int64), -1, 2**31 - 1).astype("<i4")
    pieces = zip_longest(
        file_chunks(vertices.astype("<f4").tobytes()), file_chunks(indexes.tobytes()), fillvalue=b""
    )
    return (
        pb.CreateMeshRequest(arrays=pb.MeshArrays(vertices=points, triangles=corners))
        for points, corners in pieces
    )
