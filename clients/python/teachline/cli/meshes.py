"""The `meshes` commands."""

from argparse import Namespace
from collections.abc import Sequence
from typing import cast

from teachline.cli.clouds import geometry_of
from teachline.cli.connection import with_client
from teachline.cli.failure import CommandError
from teachline.cli.output import note, print_table, say
from teachline.cli.part_files import Part, parts_in
from teachline.cli.pictures import picture_named
from teachline.cli.values import unit_name
from teachline.client import Client, TeachlineError, TrainingMesh
from teachline.client.meshes import MeshUnit

FIRST_TIME = "(the first time, compiling takes up to a minute)"


@with_client
def list_meshes(client: Client, arguments: Namespace) -> None:
    """Print a set's meshes."""
    print_meshes(client.list_meshes(arguments.training_set))


@with_client
def add_meshes(client: Client, arguments: Namespace) -> None:
    """Add mesh files, or a mesh that is made from scans."""
    parts = parts_in(arguments.paths, arguments.label, None)
    add_parts(client, arguments.training_set, parts, arguments)


@with_client
def edit_mesh(client: Client, arguments: Namespace) -> None:
    """Relabel or rename a mesh."""
    place = arguments.training_set, arguments.id
    print_meshes([client.update_mesh(*place, label=arguments.label, name=arguments.name)])


@with_client
def save_mesh(client: Client, arguments: Namespace) -> None:
    """Save a mesh in the format that the file's ending names."""
    kind = arguments.file.suffix.lower().lstrip(".")
    if kind not in ("stl", "ply", "obj"):
        raise CommandError(f"{arguments.file} must end in .stl, .ply or .obj.")
    # It is slow to import, and no other command needs it.
    import trimesh

    mesh = trimesh.Trimesh(
        *client.download_mesh(arguments.training_set, arguments.id), process=False
    )
    with arguments.file.open("wb") as file:
        mesh.export(file, kind)


@with_client
def delete_mesh(client: Client, arguments: Namespace) -> None:
    """Delete a mesh."""
    client.delete_mesh(arguments.training_set, arguments.id)


def add_parts(
    client: Client, training_set: str, parts: Sequence[Part], arguments: Namespace
) -> None:
    """Add parts and say how large each is: all of them or, on an error, none."""
    added: list[TrainingMesh] = []
    try:
        for part in parts:
            names = ", ".join(file.name for file in part.files)
            note(f"Reading {names} {'' if added else FIRST_TIME}".strip())
            added.append(_add(client, training_set, part, arguments))
            say_mesh(added[-1])
    except (TeachlineError, KeyboardInterrupt):
        for mesh in added:
            client.delete_mesh(training_set, mesh.id)
        if added:
            note("Nothing was added.")
        raise


def say_mesh(mesh: TrainingMesh) -> None:
    """Print a new mesh's size, by which a wrong unit is seen."""
    shape = f"{_size(mesh)} mm, with {mesh.triangle_count} triangles"
    say(f'Mesh {mesh.id}, "{mesh.label}", is {shape}. {mesh.symmetries}')
    for text in mesh.notes:
        note(text)


def print_meshes(meshes: Sequence[TrainingMesh]) -> None:
    """Print meshes as a table."""
    rows = (
        (
            one.id,
            one.label,
            one.name,
            _size(one),
            one.triangle_count,
            one.view_count,
            one.symmetries,
        )
        for one in meshes
    )
    print_table(("id", "label", "name", "size mm", "triangles", "views", "symmetries"), rows)


def _add(client: Client, training_set: str, part: Part, arguments: Namespace) -> TrainingMesh:
    if not part.is_scanned:
        unit = cast(MeshUnit, unit_name(arguments.unit)) if arguments.unit else None
        return client.create_mesh(training_set, part.label, part.files[0], unit=unit)
    scans, geometry = list(map(picture_named, part.files)), geometry_of(arguments)
    return client.create_mesh_from_scans(
        training_set, part.label, scans, geometry=geometry, background=arguments.background
    )


def _size(mesh: TrainingMesh) -> str:
    return " x ".join(f"{length:.5g}" for length in mesh.size_mm)
