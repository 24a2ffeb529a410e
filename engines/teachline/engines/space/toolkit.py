"""The way to Open3D, which holds the GIL and may lack its system libraries: for children only."""

import importlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from teachline.engines.errors import MissingLibraryError
from teachline.engines.space.meshes import Mesh

INSTALL_LINE = "apt-get install libusb-1.0-0 libegl1 libgl1 libx11-6 libudev1 libidn2-0"


def open3d() -> Any:
    """Return the library, or raise MissingLibraryError."""
    try:
        library = importlib.import_module("open3d")
    except (ImportError, OSError) as error:
        raise MissingLibraryError(
            f"Open3D cannot be loaded on the server ({error}). Install its system libraries: "
            f"{INSTALL_LINE}"
        ) from None
    library.utility.set_verbosity_level(library.utility.VerbosityLevel.Error)
    return library


def cloud_of(points: NDArray[np.floating]) -> Any:
    """Return rows of points as Open3D's own cloud."""
    o3d = open3d()
    return o3d.geometry.PointCloud(o3d.utility.Vector3dVector(points.astype(np.float64)))


def to_open3d(mesh: Mesh) -> Any:
    """Return a mesh as Open3D's own."""
    o3d = open3d()
    return o3d.geometry.TriangleMesh(
        o3d.utility.Vector3dVector(mesh.vertices.astype(np.float64)),
        o3d.utility.Vector3iVector(mesh.triangles.copy()),
    )


def from_open3d(mesh: Any) -> Mesh:
    """Undo `to_open3d`, and drop the vertices that no triangle uses."""
    mesh.remove_degenerate_triangles().remove_unreferenced_vertices()
    return Mesh(np.array(mesh.vertices, np.float32), np.array(mesh.triangles, np.int32))


class Surface:
    """Measures how far points lie from a mesh."""

    def __init__(self, mesh: Mesh) -> None:
        self._tensor = open3d().core.Tensor
        self._scene = open3d().t.geometry.RaycastingScene(1)
        self._scene.add_triangles(
            self._tensor(mesh.vertices), self._tensor(mesh.triangles.astype(np.uint32))
        )

    def distances(self, points: NDArray[np.floating]) -> NDArray[np.float32]:
        """Return the distance of each row."""
        found = self._scene.compute_distance(self._tensor(points.astype(np.float32)), nthreads=1)
        return np.asarray(found.numpy())
