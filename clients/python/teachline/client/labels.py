"""The calls of TrainService that import and export label files."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, get_args

from teachline.client.calls import Calls
from teachline.client.errors import TeachlineError
from teachline.client.export_folder import export_folder
from teachline.client.folders import Sample, class_folder_files, image_files
from teachline.client.inputs import CHUNK_BYTES, as_text, read_file
from teachline.client.label_files import PictureFinder, label_files, require_no_unread_labels
from teachline.client.resources import read
from teachline.client.transport import Outbox
from teachline.v1 import labels_pb2 as pb

LabelFormat = Literal["folders", "coco", "voc", "labelme", "csv", "lines"]
OnProgress = Callable[[int, int], object] | None


@dataclass(frozen=True)
class LabelImport:
    """What an import has added. `notes` tell people what was skipped, cut or masked."""

    format: LabelFormat
    image_count: int
    instance_count: int
    notes: tuple[str, ...]


class LabelCalls(Calls):
    """The server reads and writes the formats; the client finds and moves the files."""

    @property
    def _train(self) -> Any:
        return self._transport.train

    async def detect_format(self, path: str | os.PathLike[str]) -> LabelFormat:
        """Return the format of a label file or a folder."""
        kind, _ = await self._read_labels(label_files(Path(path)), _options(Path(path), None))
        return kind

    async def import_labels(
        self,
        training_set: str,
        path: str | os.PathLike[str],
        *,
        format: LabelFormat | None = None,
        on_progress: OnProgress = None,
    ) -> LabelImport:
        """Add what a label file or a folder holds: all of it or, on an error, nothing.

        `on_progress` gets the number of files sent, and of all.
        """
        path = Path(path)
        files, options = label_files(path), _options(path, format)
        kind, named = await self._read_labels(files, options)
        if kind == "lines":
            raise TeachlineError(f"{as_text(path)} is a table of lines; use import_lines.")
        finder = PictureFinder(files, one_per_file=kind in ("voc", "labelme"))
        pictures = class_folder_files(path) if kind == "folders" else _found(finder, named)
        if kind == "folders" and format is None:
            require_no_unread_labels(path, pictures)
        first = pb.ImportLabelsRequest(training_set=training_set, options=options)
        outbox = Outbox()
        requests = _requests(first, files | pictures, outbox, on_progress)
        try:
            response = await self._transport.call(self._train.ImportLabels, requests, None)
        finally:
            outbox.raise_failure()
        added = read(LabelImport, response)
        if guesses := finder.guesses:
            note = f"Pictures found only by their path's end: {len(guesses)}, such as {guesses[0]}"
            added = replace(added, notes=(*added.notes, note))
        if path.is_dir() and kind != "folders":
            added = replace(added, notes=(*added.notes, *_left_out(path, pictures)))
        return added

    async def export_labels(
        self,
        training_set: str,
        folder: str | os.PathLike[str],
        *,
        format: LabelFormat,
        without_meshes: bool = False,
    ) -> None:
        """Write a training set into a new or empty folder, for `import_labels` and other tools.

        No label format carries meshes, so a set that has any needs `without_meshes`.
        """
        request = pb.ExportLabelsRequest(
            training_set=training_set, format=_number(format), without_meshes=without_meshes
        )
        with export_folder(Path(folder)) as write:
            await self._transport.call_each(self._train.ExportLabels, request, None, write)

    async def _read_lines(self, path: Path) -> list[Sample]:
        """Return a sample for each row of a table, labelled with its text."""
        files = label_files(path)
        _, named = await self._read_labels(files, _options(path, "lines"))
        finder = PictureFinder(files, one_per_file=False)
        samples = [Sample(finder.find(one), one.text, one.path) for one in named]
        # Teaching lines gives no notes that could tell of a guess.
        if finder.guesses:
            raise TeachlineError(
                f"{as_text(path)}: Found only {finder.guesses[0]}, which may be another picture. "
                "Correct the path."
            )
        return samples

    async def _read_labels(
        self, files: Mapping[str, Path], options: pb.LabelOptions
    ) -> tuple[LabelFormat, list[pb.NamedPicture]]:
        outbox, responses = Outbox(), list[pb.ReadLabelsResponse]()
        requests = _requests(pb.ReadLabelsRequest(options=options), files, outbox, None)
        try:
            method = self._train.ReadLabels
            await self._transport.call_each(method, requests, None, responses.append)
        finally:
            outbox.raise_failure()
        kind: Any = pb.LabelFormat.Name(responses[0].format).removeprefix("LABEL_FORMAT_").lower()
        return kind, [one for response in responses for one in response.pictures]


def _number(format: LabelFormat) -> pb.LabelFormat.ValueType:
    if format not in get_args(LabelFormat):
        raise ValueError(f"format must be one of {get_args(LabelFormat)}, but is {format!r}.")
    return pb.LabelFormat.Value(f"LABEL_FORMAT_{format.upper()}")


def _options(path: Path, format: LabelFormat | None) -> pb.LabelOptions:
    number = _number(format) if format else pb.LABEL_FORMAT_UNSPECIFIED
    return pb.LabelOptions(format=number, whole_folder=path.is_dir())


def _requests(
    first: pb.ReadLabelsRequest | pb.ImportLabelsRequest,
    files: Mapping[str, Path],
    outbox: Outbox,
    on_progress: OnProgress,
) -> Iterator[pb.ReadLabelsRequest | pb.ImportLabelsRequest]:
    with outbox.keeping_failure():
        yield first
        for count, (name, path) in enumerate(files.items(), 1):
            content = read_file(path)
            for start in range(0, len(content) or 1, CHUNK_BYTES):
                chunk = pb.FileChunk(name=name, data=content[start : start + CHUNK_BYTES])
                yield type(first)(chunk=chunk)
            if on_progress:
                on_progress(count, len(files))
        yield type(first)(last=True)


def _found(finder: PictureFinder, named: Sequence[pb.NamedPicture]) -> dict[str, Path]:
    """Return the pictures' files by their keys."""
    pictures, users = {}, dict[Path, pb.NamedPicture]()
    for one in named:
        if one.embedded:
            with suppress(TeachlineError):
                pictures[one.key] = finder.find(one)
            continue
        pictures[one.key] = path = finder.find(one)
        # Each copy would have the other's objects as counter-examples.
        if (other := users.setdefault(path.parent.resolve() / path.name, one)) is not one:
            raise TeachlineError(
                f"{other.path} in {other.label_file} and {one.path} in {one.label_file} are both "
                f"{as_text(path)}. Keep a picture's labels in one place, under one name."
            )
    return pictures


def _left_out(folder: Path, pictures: Mapping[str, Path]) -> list[str]:
    """Return a note on the pictures that no label file names. They may show anything."""
    used = {path.resolve() for path in pictures.values()}
    others = [path for path in image_files(folder) if path.resolve() not in used]
    if not others:
        return []
    example = as_text(others[0].relative_to(folder))
    return [f"Pictures left out, as no label file names them: {len(others)}, such as {example}"]
