"""A pipeline as JSON: for the store, for export, and inside a classifier."""

import codecs
import hashlib
from typing import Annotated

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, StrictBool, ValidationError

from teachline.engines.errors import InvalidPipelineError
from teachline.engines.preprocess.operator import Pictures
from teachline.engines.preprocess.pipeline import Pipeline, Step
from teachline.server import fields, images
from teachline.server.errors import ServiceError
from teachline.server.pixels import guess_bits, to_8_bits
from teachline.v1 import preprocess_pb2 as pb

FORMAT_VERSION = 1
MOST_BYTES = 256 * 2**20
# What a ParameterValue can carry.
StoredValue = StrictBool | Annotated[int, Field(strict=True, gt=-(2**31), lt=2**31)] | float | str


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", ser_json_bytes="base64", val_json_bytes="base64")


class _Versioned(BaseModel):
    format: int = FORMAT_VERSION


class StoredStep(_Strict):
    """A step, with its pictures as files."""

    operator: str
    parameters: dict[str, StoredValue] = {}
    pictures: dict[str, bytes] = {}


class PipelineFile(_Strict, _Versioned):
    """The content of a pipeline's file."""

    name: str = ""
    description: Annotated[str, Field(max_length=4096)] = ""
    steps: list[StoredStep]

    @classmethod
    def from_bytes(cls, content: bytes) -> "PipelineFile":
        """Read a file that people may have edited."""
        content = content.removeprefix(codecs.BOM_UTF8)
        try:
            if _Versioned.model_validate_json(content).format > FORMAT_VERSION:
                raise InvalidPipelineError(
                    "A newer Teachline wrote the pipeline; upgrade this one."
                )
            return cls.model_validate_json(content)
        except ValidationError as error:
            problem = error.errors(include_input=False)[0]
            place = (str(key + 1 if isinstance(key, int) else key) for key in problem["loc"][:4])
            raise InvalidPipelineError(
                f"The file is no pipeline in JSON and UTF-8. {problem['msg']} "
                f"({' / '.join(place) or 'whole file'})."
            ) from None

    def to_bytes(self) -> bytes:
        """Return the file."""
        content = self.model_dump_json(indent=2).encode() + b"\n"
        if len(content) > MOST_BYTES:
            raise InvalidPipelineError(f"The pipeline's pictures take over {MOST_BYTES} bytes.")
        return content

    def load(self, max_pixels: int) -> Pipeline:
        """Check the steps and return what runs them."""
        steps, room = [], max_pixels
        for number, step in enumerate(self.steps, 1):
            pictures = {}
            for name, file in step.pictures.items():
                try:
                    pictures[name] = images.decode_values(file, room)
                except ServiceError as error:
                    message = f'Picture "{name}" of step {number} ({step.operator}): {error}'
                    raise InvalidPipelineError(message) from None
                # All of them together may have as many pixels as one image.
                room -= pictures[name].shape[0] * pictures[name].shape[1]
            steps.append(Step(step.operator, step.parameters, _in_8_bits(pictures, number)))
        return Pipeline(steps, max_pixels, self.name)

    def pictures_by_id(self) -> dict[str, bytes]:
        """Return the pictures of all steps."""
        return {_id(file): file for step in self.steps for file in step.pictures.values()}

    def typed(self, loaded: Pipeline) -> "PipelineFile":
        """Return a copy in which each value that was given as text has its own type."""
        steps = [
            step.model_copy(update={"parameters": operator.model_dump(exclude_unset=True)})
            for step, operator in zip(self.steps, loaded.operators, strict=True)
        ]
        return self.model_copy(update={"steps": steps})

    def summary(self) -> pb.Pipeline:
        """Return its message."""
        message = pb.Pipeline(name=self.name, description=self.description)
        for step in self.steps:
            message.steps.add(
                operator=step.operator,
                parameters=fields.parameter_messages(step.parameters),
                pictures={key: pb.StepPicture(id=_id(file)) for key, file in step.pictures.items()},
            )
        return message


class PipelineCopy(BaseModel):
    """A pipeline for a child process."""

    file: PipelineFile
    max_pixels: int

    def load(self) -> Pipeline:
        """Return what runs it."""
        return self.file.load(self.max_pixels)


def _in_8_bits(pictures: Pictures, step_number: int) -> Pictures:
    """A dark frame cannot tell its own depth, so the pictures of a step share the greatest."""
    deep = {name: one for name, one in pictures.items() if one.dtype == np.uint16}
    if list(deep) == ["dark"]:
        raise InvalidPipelineError(
            f'Picture "dark" of step {step_number} has 16 bits, so "white" must have them too.'
        )
    bits = max(map(guess_bits, deep.values()), default=8)
    return {**pictures, **{name: to_8_bits(one, bits) for name, one in deep.items()}}


def _id(file: bytes) -> str:
    return hashlib.sha256(file).hexdigest()
