"""The file of one classifier version: safetensors, with a JSON manifest and a checksum."""

import hashlib
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from pydantic import BaseModel, Field, ValidationError
from safetensors import SafetensorError

from teachline.engines.contract import Model, State
from teachline.engines.errors import EngineError, UnknownEngineError
from teachline.engines.preprocess.imprints import Imprint
from teachline.engines.preprocess.searches import Piped
from teachline.engines.registry import get_engine
from teachline.server import fields
from teachline.server.errors import ServiceError
from teachline.server.pipelines.file import PipelineFile, StoredValue
from teachline.server.store.store import timestamp
from teachline.v1 import error_pb2
from teachline.v1.classifier_pb2 import ClassifierVersion

FORMAT_VERSION = 1
# The engine's arrays have this prefix; the two others hold bytes.
_ARRAYS, _MANIFEST, _CHECKSUM = "arrays/", "manifest", "checksum"
# Optional, and only for evaluations: a reader that does not know it loses nothing else.
_TAUGHT = "taught_pictures"


class Provenance(BaseModel):
    """Where a version comes from."""

    classifier: str
    engine: str
    description: Annotated[str, Field(max_length=4096)]
    training_set: Annotated[str, Field(max_length=128)]


class _Versioned(BaseModel):
    format: int


class _Manifest(_Versioned):
    provenance: Provenance
    learn_time_ns: Annotated[int, Field(ge=0, lt=2**63)]
    labels: list[str]
    options: dict[str, StoredValue]
    details: dict[str, Any]
    pipeline: PipelineFile | None
    imprints: list[Imprint]


@dataclass(frozen=True)
class ClassifierFile:
    """The content of a classifier file."""

    provenance: Provenance
    learn_time_ns: int
    state: State
    pipeline: PipelineFile | None = None
    imprints: Sequence[Imprint] = ()
    # The fingerprints of the pictures that it was taught from, if it records them.
    taught_pictures: Set[int] = frozenset()

    def to_bytes(self) -> bytes:
        """Return the file."""
        manifest = _Manifest(
            format=FORMAT_VERSION,
            provenance=self.provenance,
            learn_time_ns=self.learn_time_ns,
            labels=list(self.state.labels),
            options=dict(self.state.options),
            details=dict(self.state.details),
            pipeline=self.pipeline,
            imprints=list(self.imprints),
        )
        tensors = {_ARRAYS + k: np.asarray(v, order="C") for k, v in self.state.arrays.items()}
        tensors[_MANIFEST] = np.frombuffer(manifest.model_dump_json().encode(), np.uint8)
        if self.taught_pictures:
            tensors[_TAUGHT] = np.array(sorted(self.taught_pictures), np.uint64)
        tensors[_CHECKSUM] = np.frombuffer(_checksum(tensors), np.uint8)
        return safetensors.numpy.save(tensors)

    @classmethod
    def from_bytes(cls, content: bytes) -> "ClassifierFile":
        """Read a file, refusing one that is not whole."""
        try:
            tensors = safetensors.numpy.load(content)
            checksum, text = tensors.pop(_CHECKSUM).tobytes(), tensors[_MANIFEST].tobytes()
        except (SafetensorError, KeyError, TypeError, ValueError):
            raise _invalid("It is no Teachline classifier, or is damaged or truncated.") from None
        try:
            if _Versioned.model_validate_json(text).format > FORMAT_VERSION:
                raise _invalid("A newer Teachline wrote it; upgrade this server.")
            manifest = _Manifest.model_validate_json(text)
        except ValidationError:
            raise _invalid("Its manifest is damaged.") from None
        if checksum != _checksum(tensors):
            raise _invalid("It is damaged: its checksum does not match. Copy or export it again.")
        arrays = {k.removeprefix(_ARRAYS): v for k, v in tensors.items() if k.startswith(_ARRAYS)}
        state = State(
            labels=manifest.labels,
            options=manifest.options,
            arrays=arrays,
            details=manifest.details,
        )
        taught = frozenset(np.ravel(tensors.get(_TAUGHT, ())).tolist())
        return cls(
            manifest.provenance,
            manifest.learn_time_ns,
            state,
            manifest.pipeline,
            manifest.imprints,
            taught,
        )

    def load(self, max_pixels: int) -> Model:
        """Return the engine's model, behind the pipeline if there is one."""
        model = self.load_engine()
        if self.pipeline is None:
            return model
        if not all(imprint.is_sound for imprint in self.imprints):
            raise _invalid("Its manifest is damaged.")
        return Piped(model, self.pipeline.load(max_pixels), self.imprints, self.state.options)

    def load_engine(self) -> Model:
        """Have the engine check the state and return its model."""
        try:
            return get_engine(self.provenance.engine).load(self.state)
        except UnknownEngineError as error:
            raise _invalid(f"{error} Install that engine.") from None
        except EngineError as error:
            raise _invalid(f"Its engine refuses it: {error}") from None

    def summary(self) -> ClassifierVersion:
        """Return what the file itself says of its version."""
        return ClassifierVersion(
            **self.provenance.model_dump(),
            labels=self.state.labels,
            parameters=fields.parameter_messages(self.state.options),
            learn_time=timestamp(self.learn_time_ns),
            pipeline=self.pipeline.summary() if self.pipeline else None,
        )


def _checksum(tensors: Mapping[str, NDArray[Any]]) -> bytes:
    digest = hashlib.sha256()
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.dtype.name} {list(tensor.shape)}\n".encode())
        digest.update(tensor.reshape(-1).view(np.uint8).data)
    return digest.digest()


def _invalid(cause: str) -> ServiceError:
    return ServiceError(
        error_pb2.ERROR_REASON_INVALID_CLASSIFIER, f"Cannot load the classifier file. {cause}"
    )
