"""The options that say how a sensor's values become millimetres, and those of `find3d`."""

from argparse import ArgumentParser

from teachline.cli.values import length_unit, numbers, positive_number

_INTRINSICS, _BOX = "FX,FY,CX,CY", "X,Y,Z,DX,DY,DZ[,RX,RY,RZ]"
_GRID = "DX,DY[,X,Y,Z]"


def add_geometry(parser: ArgumentParser) -> None:
    """Add the options of a cloud's geometry."""
    geometry = parser.add_argument_group("range data")
    either = geometry.add_mutually_exclusive_group()
    either.add_argument(
        "--intrinsics", type=numbers(_INTRINSICS), metavar=_INTRINSICS, help="of a depth image"
    )
    either.add_argument(
        "--height-grid",
        type=numbers(_GRID, optional=3),
        metavar=_GRID,
        help="of a height map: mm from column to column and from row to row, and its origin",
    )
    geometry.add_argument(
        "--depth-scale",
        type=positive_number,
        default=0,
        metavar="MM",
        help="what a depth or a height of 1 stands for; by default 1",
    )
    geometry.add_argument(
        "--unit",
        type=length_unit,
        default=0,
        help="of XYZ points and of meshes: um, mm (default), cm, m, inch or foot",
    )
    geometry.add_argument(
        "--frame",
        choices=["auto", "sensor", "object"],
        default="auto",
        help="whether z points away from the sensor, or towards it",
    )


def add_find3d_options(parser: ArgumentParser) -> None:
    """Add what `find3d` has beyond other searches."""
    parser.add_argument("--order", choices=["score", "topmost"], default="score")
    parser.add_argument(
        "--label", action="append", default=[], help="look only for this part; repeatable"
    )
    parser.add_argument(
        "--box",
        type=numbers(_BOX, optional=3),
        metavar=_BOX,
        help="where centres may lie: middle and size in mm, and degrees about x, then y, then z",
    )
    add_geometry(parser)
