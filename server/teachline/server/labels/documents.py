"""Parses JSON, XML and numbers within limits, with errors that say where the fault lies."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from pydantic import ValidationError
from pydantic_core import from_json

from teachline.engines.samples import LARGEST_VALUE
from teachline.server.errors import invalid_field
from teachline.server.labels.shapes import FARTHEST

# The JSON parser has the same limit.
_DEEPEST = 200
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE)


def as_text(content: bytes) -> str:
    """Decode a file."""
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        text = None
    if text is None or "\0" in text:
        raise invalid_field('It is not UTF-8 text; save it as UTF-8, or as "CSV UTF-8".')
    return text


def parse_json(content: bytes) -> Any:
    """Return the value of a JSON file."""
    try:
        return from_json(as_text(content))
    except ValueError as error:
        raise invalid_field(f"It is not valid JSON: {error}.") from None


def json_file(value: object) -> bytes:
    """Return JSON in ASCII, as many tools read it in their machine's code page."""
    return json.dumps(value, indent=1).encode() + b"\n"


@contextmanager
def validating() -> Iterator[None]:
    """Report the first fault that pydantic finds."""
    try:
        yield
    except ValidationError as error:
        fault = error.errors()[0]
        place = "".join(f"[{one}]" if isinstance(one, int) else f".{one}" for one in fault["loc"])
        found = "" if fault["type"] == "missing" else f", but is {fault['input']!r:.60}"
        raise invalid_field(f"{place.lstrip('.') or 'Content'}: {fault['msg']}{found}.") from None


def parse_xml(content: bytes) -> Element:
    """Return the root of an XML file, with tags in lower case and without prefixes."""
    builder, open_elements = TreeBuilder(), list[Element]()

    def start(tag: str, attributes: dict[str, str]) -> None:
        open_elements.append(builder.start(tag.rpartition(":")[2].lower(), attributes))
        if len(open_elements) > _DEEPEST:
            raise invalid_field(f"Its elements are nested more than {_DEEPEST} deep.")

    def refuse_entity(*declaration: object) -> NoReturn:
        raise invalid_field("It declares or needs entities, which are not read; write them out.")

    parser = expat.ParserCreate()
    parser.StartElementHandler = start
    parser.EndElementHandler = lambda tag: builder.end(open_elements.pop().tag)
    parser.CharacterDataHandler = builder.data
    parser.EntityDeclHandler = parser.SkippedEntityHandler = refuse_entity
    try:
        parser.Parse(content, True)
    except (expat.ExpatError, LookupError, ValueError) as error:
        raise invalid_field(f"It is not valid XML in the encoding it states: {error}.") from None
    return builder.close()


def label_value(text: str, name: str) -> float:
    """Return a number of a vector label."""
    if not (_NUMBER.fullmatch(text) and abs(float(text)) < LARGEST_VALUE):
        raise invalid_field(
            f"{name} must be a finite number below {LARGEST_VALUE:g}, written like -1234.5, "
            f'but is "{text}".'
        )
    return float(text)


def number(text: str, name: str) -> float:
    """Return a number of pixels."""
    if not (_NUMBER.fullmatch(text) and abs(float(text)) <= FARTHEST):
        raise invalid_field(f'{name} must be a number of pixels, such as 12.5, but is "{text}".')
    return float(text)
