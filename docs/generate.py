"""Writes the reference of settings and engine parameters from their declarations."""

import sys
from collections.abc import Iterator
from pathlib import Path

from teachline.engines.options import OptionSpec
from teachline.engines.registry import engine_names, get_engine
from teachline.server.config import Settings


def settings_section() -> Iterator[str]:
    """Yield the lines on the server's settings."""
    yield "## Settings\n"
    yield "[Operations](operations.md#configuration) says where to set them.\n"
    yield "| Key | Default | Meaning |\n| --- | --- | --- |"
    for name, field in Settings.model_fields.items():
        default = "" if field.default_factory else f"`{field.default}`"
        yield f"| `{name}` | {default} | {field.description} |"


def engine_section(name: str) -> Iterator[str]:
    """Yield the lines on one engine."""
    engine = get_engine(name)
    yield f"\n## Engine `{name}`\n\n{engine.summary}\n"
    yield "| Parameter | Default | Allowed | Per request | Meaning |"
    yield "| --- | --- | --- | --- | --- |"
    for spec in engine.options.describe():
        default = "chosen" if spec.default is None else f"`{str(spec.default).lower()}`"
        per_request = "yes" if spec.per_request else ""
        cells = (f"`{spec.name}`", default, _allowed(spec), per_request, spec.description)
        yield f"| {' | '.join(cells)} |"


def _allowed(spec: OptionSpec) -> str:
    if spec.type == "boolean":
        return "true, false"
    return ", ".join(spec.choices) or f"{spec.minimum:g} to {spec.maximum:g} {spec.unit}".strip()


if __name__ == "__main__":
    lines = ["# Reference\n", "`make docs` writes this page from the code.\n", *settings_section()]
    for engine_name in engine_names():
        lines += engine_section(engine_name)
    Path(sys.argv[1]).write_text("\n".join(lines) + "\n", encoding="utf-8")
