"""The clouds that commands name, and the geometry that their options describe."""

from argparse import Namespace
from pathlib import Path

from teachline.cli.pictures import files_in
from teachline.client import CloudGeometry, HeightGrid

CLOUD_ENDINGS = (".pcd", ".ply", ".png", ".pgm", ".tif", ".tiff", ".npy")


def clouds_in(paths: list[Path]) -> list[Path]:
    """As `pictures_in`, for files of range data."""
    return files_in(paths, lambda file: file.suffix.lower() in CLOUD_ENDINGS)


def geometry_of(arguments: Namespace) -> CloudGeometry | None:
    """Return the geometry, unless no option says anything of it."""
    grid = None
    if arguments.height_grid:
        x_step, y_step, x, y, z = [*arguments.height_grid, 0, 0, 0][:5]
        grid = HeightGrid(x_step, y_step, (x, y, z))
    geometry = CloudGeometry(
        intrinsics=arguments.intrinsics,
        height_grid=grid,
        depth_scale_mm=arguments.depth_scale,
        point_unit_mm=arguments.unit,
        frame=arguments.frame,
    )
    return None if geometry == CloudGeometry() else geometry
