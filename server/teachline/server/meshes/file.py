"""How a mesh is kept in the file store."""

from pathlib import Path

import safetensors.numpy

from teachline.engines.space.meshes import Mesh


def save_mesh(mesh: Mesh, path: Path) -> None:
    """Write a mesh's two arrays."""
    arrays = {"vertices": mesh.vertices.copy(), "triangles": mesh.triangles.copy()}
    path.write_bytes(safetensors.numpy.save(arrays))


def load_mesh(path: Path) -> Mesh:
    """Read what `save_mesh` wrote."""
    return Mesh(**safetensors.numpy.load_file(path))
