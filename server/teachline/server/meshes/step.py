"""Turns the exact surfaces of a STEP file into triangles."""

import io
import re

import cascadio
import numpy as np
import trimesh

from teachline.server.errors import invalid_field
from teachline.server.meshes.checks import Arrays, Unit, invalid_mesh

# How far a triangle may lie from the surface, and how far it may turn from its neighbour.
TOLERANCE_MM, _TOLERANCE_RAD = 0.01, 0.3
_TEXT_OR_COMMENT = re.compile(rb"'[^']*'|/\*.*?\*/", re.DOTALL)
_OTHER_FILES = re.compile(
    rb"=\(?(DOCUMENT_FILE|APPLIED_EXTERNAL_IDENTIFICATION_ASSIGNMENT"
    rb"|PRODUCT_DEFINITION_WITH_ASSOCIATED_DOCUMENTS)\("
)
_UNIT_SIGNS: dict[Unit, bytes] = {
    "mm": rb"\.MILLI\.,\.METRE\.|'MILLIMET(RE|ER)S?'",
    "cm": rb"\.CENTI\.,\.METRE\.|'CENTIMET(RE|ER)S?'",
    "m": rb"\$,\.METRE\.|'MET(RE|ER)S?'",
    "um": rb"\.MICRO\.,\.METRE\.",
    "inch": rb"'INCH(ES)?'",
    "foot": rb"'(FOOT|FEET)'",
}


def read_step(text: bytes, stated: Unit | None) -> Arrays:
    """Return vertices in metres, whatever the file's unit, and triangles."""
    bare = _bare(text)
    if b"END-ISO-10303-21" not in bare:
        raise invalid_mesh("The STEP file is truncated: it lacks its last line.")
    # The converter would go and open them.
    if _OTHER_FILES.search(bare):
        raise invalid_mesh("The STEP file refers to other files; export the part as one file.")
    # The converter would skip faces, or crash.
    if missing := set(re.findall(rb"#[1-9]\d*", bare)) - set(re.findall(rb"(#\d+)=", bare)):
        raise invalid_mesh(f"The STEP file is damaged: it lacks {min(missing).decode()}.")
    own = _units(bare)
    if stated and stated not in own:
        raise invalid_field(
            f"The STEP file states its own unit ({', '.join(own) or 'an unusual one'}), which is "
            f"not {stated}. Leave the unit out."
        )
    converted = cascadio.load(
        text, tol_linear=TOLERANCE_MM, tol_angular=_TOLERANCE_RAD, use_parallel=False
    )
    if not converted:
        raise invalid_mesh("The STEP file is damaged, or holds no surfaces.")
    mesh = trimesh.load_scene(io.BytesIO(converted), "glb", skip_materials=True).to_mesh()
    return np.asarray(mesh.vertices), np.asarray(mesh.faces)


def _bare(text: bytes) -> bytes:
    """Return the file in capitals, without spaces, comments and any text but single words."""
    plain = _TEXT_OR_COMMENT.sub(lambda found: found[0] * found[0][1:-1].isalpha(), text)
    return plain.translate(None, b" \t\r\n").upper()


def _units(bare: bytes) -> list[Unit]:
    """Return the units that lengths are given in. Others only serve to define these."""
    contexts = re.findall(rb"GLOBAL_UNIT_ASSIGNED_CONTEXT\(\(([#\d,]*)", bare)
    assigned = set(b",".join(contexts).split(b","))
    entities = (one.partition(b"=") for one in bare.split(b";") if b"LENGTH_UNIT" in one)
    in_use = b";".join(content for number, _, content in entities if number in assigned)
    return [unit for unit, sign in _UNIT_SIGNS.items() if re.search(sign, in_use)]
