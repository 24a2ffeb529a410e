"""Writes the reference of settings and parameters from their declarations."""

import sys
from collections.abc import Iterator
from pathlib import Path

from teachline.engines.options import OptionSpec
from teachline.engines.preprocess.pipeline import OPERATORS
from teachline.engines.registry import engine_names, get_engine
from teachline.server.config import Settings
from teachline.server.sources.driver import driver_names, get_driver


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
    yield from _table(engine.options.describe())


def drivers_section() -> Iterator[str]:
    """Yield the lines on the drivers of sources."""
    yield "\n## Drivers"
    for name in driver_names():
        yield f"\n### `{name}`\n\n{get_driver(name).__doc__}\n"
        yield from _table(get_driver(name).options.describe())


def operators_section() -> Iterator[str]:
    """Yield the lines on the steps of pipelines."""
    yield "\n## Operators"
    for name, operator in OPERATORS.items():
        yield f"\n### `{name}`\n\n{operator.__doc__}\n"
        yield from _table(operator.describe())
        for picture, meaning in operator.takes_pictures.items():
            yield f"| `{picture}` | | a picture | {meaning} |"


def _table(specs: list[OptionSpec]) -> Iterator[str]:
    has_overrides = any(spec.per_request for spec in specs)
    rows = [["Parameter", "Default", "Allowed", "Per request", "Meaning"], ["---"] * 5]
    for spec in specs:
        unset = "required" if spec.required else "chosen"
        shown = str(spec.default).lower() if spec.type == "boolean" else spec.default
        default = unset if spec.default is None else f"`{shown}`".replace("``", "")
        per_request = "yes" if spec.per_request else ""
        rows.append([f"`{spec.name}`", default, _allowed(spec), per_request, spec.description])
    for cells in rows if specs else ():
        yield f"| {' | '.join(cells if has_overrides else cells[:3] + cells[4:])} |"


def _allowed(spec: OptionSpec) -> str:
    if spec.type == "boolean":
        return "true, false"
    if spec.type == "string":
        return ", ".join(spec.choices) or "text"
    return f"{spec.minimum:.7g} to {spec.maximum:.7g} {spec.unit}".strip()


if __name__ == "__main__":
    lines = ["# Reference\n", "`make docs` writes this page from the code.\n", *settings_section()]
    for engine_name in engine_names():
        lines += engine_section(engine_name)
    lines += [*drivers_section(), *operators_section()]
    page = "\n".join(lines).replace("\n\n\n", "\n\n").rstrip()
    Path(sys.argv[1]).write_text(page + "\n", encoding="utf-8")
