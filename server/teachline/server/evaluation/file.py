"""The file of one evaluation: safetensors, with its table and every sample as a message."""

import dataclasses
import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from safetensors import safe_open

from teachline.server.evaluation.table import Table
from teachline.v1.evaluation_pb2 import EvaluatedSample, Evaluation

_COLUMNS = [field.name for field in dataclasses.fields(Table) if field.name != "labels"]


def write_result(
    path: Path, evaluation: Evaluation, table: Table, samples: Sequence[EvaluatedSample]
) -> None:
    """Write the file."""
    messages = [sample.SerializeToString() for sample in samples]
    tensors = {name: np.ascontiguousarray(getattr(table, name)) for name in _COLUMNS} | {
        "evaluation": _tensor(evaluation.SerializeToString()),
        "labels": _tensor(json.dumps(table.labels, ensure_ascii=False).encode()),
        "samples": _tensor(b"".join(messages)),
        "sample_starts": np.cumsum([0, *map(len, messages)]),
    }
    path.write_bytes(safetensors.numpy.save(tensors))


def read_evaluation(path: Path) -> Evaluation:
    """Return what the test itself knew of its evaluation."""
    with _open(path) as file:
        return Evaluation.FromString(file.get_tensor("evaluation").tobytes())


def read_table(path: Path) -> Table:
    """Return the columns."""
    with _open(path) as file:
        labels = json.loads(file.get_tensor("labels").tobytes())
        return Table(labels, **{name: file.get_tensor(name) for name in _COLUMNS})


def read_samples(path: Path, rows: Iterable[int]) -> Iterator[EvaluatedSample]:
    """Yield some samples, without reading the others."""
    with _open(path) as file:
        starts, content = file.get_tensor("sample_starts"), file.get_slice("samples")
        for row in rows:
            yield EvaluatedSample.FromString(content[starts[row] : starts[row + 1]].tobytes())


def _open(path: Path) -> Any:
    return safe_open(path, "numpy")


def _tensor(content: bytes) -> NDArray[np.uint8]:
    return np.frombuffer(content, np.uint8)
