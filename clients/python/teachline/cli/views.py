"""The `views` commands."""

from argparse import Namespace
from dataclasses import astuple

from teachline.cli.connection import with_client
from teachline.cli.failure import CommandError
from teachline.cli.output import print_table, say
from teachline.cli.pictures import save
from teachline.client import Client, View


@with_client
def list_views(client: Client, arguments: Namespace) -> None:
    """Print a mesh's views."""
    views = client.list_views(arguments.training_set, arguments.mesh)
    rows = ((one.id, astuple(one.angles)[:3], *astuple(one.angles)[3:]) for one in views)
    print_table(("id", "rotation", "latitude", "longitude", "roll"), rows)


@with_client
def add_views(client: Client, arguments: Namespace) -> None:
    """Add one view, or a series."""
    first = _view(arguments.rotation, arguments.camera)
    increments = _view(arguments.rotation_step, arguments.camera_step)
    if arguments.count == 1 and increments != View():
        raise CommandError("--rotation-step and --camera-step need --count.")
    place = arguments.training_set, arguments.mesh
    _say_added(client.create_view_series(*place, first, increments, arguments.count))


@with_client
def add_automatic(client: Client, arguments: Namespace) -> None:
    """Add the views that cover a range of poses."""
    place = arguments.training_set, arguments.mesh
    _say_added(client.create_automatic_views(*place, arguments.coverage, step_deg=arguments.step))


@with_client
def preview(client: Client, arguments: Namespace) -> None:
    """Save the picture of a view, or its points."""
    if arguments.view and (arguments.rotation or arguments.camera):
        raise CommandError("Give --view or angles, not both.")
    rendered = client.preview_view(
        arguments.training_set,
        arguments.mesh,
        arguments.view or _view(arguments.rotation, arguments.camera),
        resolution=arguments.resolution,
        fringe_mm=arguments.fringe,
        xyz=arguments.file.suffix.lower() == ".npy",
    )
    save(rendered, arguments.file)
    say(f"Wrote {arguments.file}: {rendered.shape[1]}x{rendered.shape[0]} pixels.")


@with_client
def delete_views(client: Client, arguments: Namespace) -> None:
    """Delete one view, or all."""
    if arguments.all:
        client.clear_views(arguments.training_set, arguments.mesh)
    else:
        client.delete_view(arguments.training_set, arguments.mesh, arguments.view)


def _view(rotation: tuple[float, ...] | None, camera: tuple[float, ...] | None) -> View:
    return View(*(rotation or (0, 0, 0)), *(camera or ()))


def _say_added(ids: range) -> None:
    many = f"{len(ids)} views, {ids[0]} to {ids[-1]}"
    say(f"Added {many if len(ids) > 1 else f'view {ids[0]}'}.")
