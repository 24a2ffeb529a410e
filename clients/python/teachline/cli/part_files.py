"""Sorts the files that a command names into parts: a mesh file, or the scans that make one."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from teachline.cli.clouds import CLOUD_ENDINGS
from teachline.cli.failure import CommandError
from teachline.cli.pictures import picture_named
from teachline.client.folders import is_picture_name, visible_files
from teachline.client.inputs import as_text

_MESH_ENDINGS = {".stl", ".ply", ".obj", ".step", ".stp"}
_LONGEST_PLY_HEADER = 2**16


class Part(NamedTuple):
    """What becomes one mesh."""

    label: str
    files: list[Path]
    is_scanned: bool


def is_spatial_name(path: Path) -> bool:
    """Tell whether a name ends as only a mesh's or a cloud's does."""
    return path.suffix.lower() in {*_MESH_ENDINGS, ".pcd"}


def parts_in(paths: Sequence[Path], label: str | None, fallback: str | None) -> list[Part]:
    """Return the parts in files and folders, all of the class `label` if that is given.

    Otherwise a class folder labels its files, and a mesh in no class folder has its file's name.
    `fallback` labels the scans outside class folders, and a mesh file that is named by itself.
    """
    parts, scans = [], defaultdict(list)
    for path in paths:
        for file, folder in _files_in(path) if path.is_dir() else [(path, None)]:
            if _is_scan(file):
                scans[label or folder or fallback or as_text(paths[0].resolve().stem)].append(file)
            else:
                own = folder or (fallback if file == path else None) or as_text(file.stem)
                parts.append(Part(label or own, [file], is_scanned=False))
    return parts + [Part(name, files, is_scanned=True) for name, files in scans.items()]


def _files_in(root: Path) -> list[tuple[Path, str | None]]:
    """Return each file with its class folder. Pictures count only where nothing else does."""
    by_folder = defaultdict(list)
    for file in visible_files(root):
        folder, *rest = file.relative_to(root).parts
        by_folder[as_text(folder) if rest else None].append(file)
    found = []
    has_spatial = any(is_spatial_name(file) for files in by_folder.values() for file in files)
    for name, files in by_folder.items():
        chosen = list(filter(is_spatial_name, files))
        if not chosen and (name or not has_spatial):
            chosen = [file for file in files if file.suffix.lower() in CLOUD_ENDINGS]
        if name and name.lower() == "_background":
            continue
        if name and not chosen:
            raise CommandError(
                f"Class folder {root / name} has no mesh or scan; fill or remove it."
            )
        found += [(file, name) for file in chosen]
    if not found:
        raise CommandError(f"{root} has no mesh (STL, PLY, OBJ or STEP) and no scan.")
    return found


def _is_scan(file: Path) -> bool:
    if picture_named(file) != file:
        return True
    if file.suffix.lower() != ".ply":
        return file.suffix.lower() in CLOUD_ENDINGS or is_picture_name(file)
    with file.open("rb") as opened:
        header, end, _ = opened.read(_LONGEST_PLY_HEADER).partition(b"end_header")
    return bool(end) and not re.search(rb"element\s+face\s+0*[1-9]", header)
