"""The commands for meshes and their views, and their options."""

from argparse import ArgumentParser
from pathlib import Path

from teachline.cli.cloud_arguments import add_geometry
from teachline.cli.parsing import Commands, command, group
from teachline.cli.values import counting_number, numbers

_CAMERA = "LAT,LON[,ROLL]"


def add_mesh_commands(commands: Commands) -> None:
    """Add `meshes` and `views`."""
    _add_meshes(group(commands, "meshes", "edit a training set's meshes"))
    _add_views(group(commands, "views", "edit and preview the views of a mesh"))


def add_mesh_options(parser: ArgumentParser) -> None:
    """Add what says how to read meshes and scans."""
    add_geometry(parser)
    parser.add_argument(
        "--background",
        choices=["auto", "plane", "none"],
        default="auto",
        help="what a scan shows beside the part",
    )


def _add_meshes(actions: Commands) -> None:
    one = ("training_set", "id")
    command(actions, "list", "list the meshes", "meshes:list_meshes", "training_set")
    summary = "add mesh files, folders of them, or one mesh made from scans"
    add = command(actions, "add", summary, "meshes:add_meshes", "training_set", "--label")
    add.add_argument("paths", nargs="+", type=Path, metavar="PATH")
    add_mesh_options(add)
    edit = command(actions, "edit", "change a mesh", "meshes:edit_mesh", *one, "--label")
    edit.add_argument("--name", help="a new name")
    command(actions, "save", "save a mesh in mm: STL, PLY or OBJ", "meshes:save_mesh", *one, "file")
    command(actions, "delete", "delete a mesh and its views", "meshes:delete_mesh", *one)


def _add_views(actions: Commands) -> None:
    def of_mesh(name: str, summary: str, run: str) -> ArgumentParser:
        parser = command(actions, name, summary, f"views:{run}", "training_set")
        parser.add_argument("mesh", type=counting_number, metavar="MESH", help="the mesh's id")
        return parser

    of_mesh("list", "list the views", "list_views")
    add = of_mesh("add", "add a view, or a series", "add_views")
    _add_angles(add, "", "in degrees")
    add.add_argument("--count", type=counting_number, default=1, metavar="N", help="of a series")
    _add_angles(add, "-step", "from one view of a series to the next")
    auto = of_mesh("auto", "add the views of all poses, or of the stable ones", "add_automatic")
    auto.add_argument("coverage", choices=["sphere", "stable"])
    auto.add_argument("--step", type=float, metavar="DEG", help="between neighbouring views")

    preview = of_mesh("preview", "render a view, added or not", "preview")
    preview.add_argument("file", type=Path, metavar="FILE", help="a picture, or .npy for X, Y, Z")
    preview.add_argument("--view", type=counting_number, metavar="ID", help="an added view")
    _add_angles(preview, "", "in degrees")
    preview.add_argument("--resolution", type=float, metavar="PX_PER_MM")
    preview.add_argument("--fringe", type=float, metavar="MM")
    delete = of_mesh("delete", "delete one view, or all", "delete_views")
    which = delete.add_mutually_exclusive_group(required=True)
    which.add_argument("--view", type=counting_number, metavar="ID")
    which.add_argument("--all", action="store_true")


def _add_angles(parser: ArgumentParser, suffix: str, meaning: str) -> None:
    parser.add_argument(
        f"--rotation{suffix}", type=numbers("X,Y,Z"), metavar="X,Y,Z", help=f"the part's, {meaning}"
    )
    parser.add_argument(
        f"--camera{suffix}",
        type=numbers(_CAMERA, optional=1),
        metavar=_CAMERA,
        help=f"latitude, longitude and roll, {meaning}",
    )
