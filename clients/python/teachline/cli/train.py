"""The commands that edit training sets."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import astuple
from pathlib import Path

from teachline.cli.connection import with_client
from teachline.cli.failure import CommandError
from teachline.cli.meshes import print_meshes
from teachline.cli.output import note, print_records, print_table, progress_bar
from teachline.cli.part_files import is_spatial_name
from teachline.cli.pictures import picture_named, save
from teachline.client import Client, Instance, Pose, Sample
from teachline.client.inputs import as_text
from teachline.client.label_files import LABEL_ENDINGS, TABLE_ENDINGS, label_files
from teachline.client.labels import LabelFormat

TYPING_STAGE = "Finding the typed characters (the first time, compiling takes up to a minute)"
_SET = (
    "name",
    "image_count",
    "class_count",
    "model_count",
    "instance_count",
    "mesh_count",
    "description",
)
_IMAGE = ("id", "name", "width", "height", "color", "has_mask")
_CLASS = ("label", "model_count", "instance_count", "mesh_count")
_MODEL = ("id", "label", "window", "reference_point", "advance", "has_mask", "instance_count")


@with_client
def list_sets(client: Client, arguments: Namespace) -> None:
    """Print every training set."""
    print_records(client.list_training_sets(), *_SET)


@with_client
def show_set(client: Client, arguments: Namespace) -> None:
    """Print all that a training set holds."""
    name = arguments.training_set
    print_records([client.get_training_set(name)], *_SET)
    print("\nImages")
    print_records(client.list_images(name), *_IMAGE)
    print("\nClasses")
    print_records(client.list_classes(name), *_CLASS)
    print("\nModels")
    print_records(client.list_models(name), *_MODEL)
    print("\nInstances")
    print_instances(client.list_instances(name))
    if meshes := client.list_meshes(name):
        print("\nMeshes")
        print_meshes(meshes)


@with_client
def create_set(client: Client, arguments: Namespace) -> None:
    """Create a training set."""
    client.create_training_set(arguments.training_set, description=arguments.description or "")


@with_client
def edit_set(client: Client, arguments: Namespace) -> None:
    """Rename or describe a training set."""
    client.update_training_set(
        arguments.training_set, new_name=arguments.name, description=arguments.description
    )


@with_client
def delete_set(client: Client, arguments: Namespace) -> None:
    """Delete a training set."""
    client.delete_training_set(arguments.training_set)


@with_client
def import_path(client: Client, arguments: Namespace) -> None:
    """Add labels, listed lines, or one picture as a sample of --label or of its own name."""
    path, name = arguments.path, arguments.training_set
    if is_spatial_name(path):
        raise CommandError("Add meshes and scans with `teachline meshes add`.")
    if not holds_many(path, arguments.format):
        sample = Sample(path, arguments.label or as_text(path.stem), as_text(path.name))
        client.import_images(name, [sample])
    elif arguments.label:
        raise CommandError("--label is for one picture; a folder or a file names its own classes.")
    else:
        import_many(client, name, path, arguments.format)
    print_records([client.get_training_set(name)], *_SET)


@with_client
def export_set(client: Client, arguments: Namespace) -> None:
    """Save a training set's pictures and labels."""
    if arguments.format is None:
        raise CommandError("Give --format: folders, coco, voc, labelme or csv.")
    client.export_labels(
        arguments.training_set,
        arguments.path,
        format=arguments.format,
        without_meshes=arguments.without_meshes,
    )
    print_records([client.get_training_set(arguments.training_set)], *_SET)


@with_client
def add_image(client: Client, arguments: Namespace) -> None:
    """Add a picture with nothing marked."""
    image = client.create_image(
        arguments.training_set, picture_named(arguments.file), mask=arguments.mask
    )
    print_records([image], *_IMAGE)


@with_client
def edit_image(client: Client, arguments: Namespace) -> None:
    """Rename a picture or change its mask."""
    image = client.update_image(
        arguments.training_set,
        arguments.id,
        name=arguments.name,
        mask=arguments.mask,
        clear_mask=arguments.clear_mask,
    )
    print_records([image], *_IMAGE)


@with_client
def save_image(client: Client, arguments: Namespace) -> None:
    """Save a picture or its mask."""
    download = client.download_image_mask if arguments.its_mask else client.download_image
    save(download(arguments.training_set, arguments.id), arguments.file)


@with_client
def delete_image(client: Client, arguments: Namespace) -> None:
    """Delete a picture."""
    client.delete_image(arguments.training_set, arguments.id)


@with_client
def add_class(client: Client, arguments: Namespace) -> None:
    """Add an empty class."""
    client.create_class(arguments.training_set, arguments.label)


@with_client
def rename_class(client: Client, arguments: Namespace) -> None:
    """Rename a class."""
    client.rename_class(arguments.training_set, arguments.label, arguments.new_label)


@with_client
def delete_class(client: Client, arguments: Namespace) -> None:
    """Delete a class."""
    client.delete_class(arguments.training_set, arguments.label)


@with_client
def add_model(client: Client, arguments: Namespace) -> None:
    """Mark a new model in a picture."""
    model = client.create_model(
        arguments.training_set,
        arguments.label,
        arguments.image,
        window=arguments.window,
        reference_point=arguments.reference,
        mask=arguments.mask,
        values=arguments.values or (),
    )
    print_records([model], *_MODEL)


@with_client
def edit_model(client: Client, arguments: Namespace) -> None:
    """Change a model."""
    model = client.update_model(
        arguments.training_set,
        arguments.id,
        label=arguments.label,
        window=arguments.window,
        reference_point=arguments.reference,
        mask=arguments.mask,
        clear_mask=arguments.clear_mask,
        advance=arguments.advance,
        clear_advance=arguments.clear_advance,
    )
    print_records([model], *_MODEL)


@with_client
def save_model_mask(client: Client, arguments: Namespace) -> None:
    """Save a model's mask."""
    save(client.download_model_mask(arguments.training_set, arguments.id), arguments.file)


@with_client
def delete_model(client: Client, arguments: Namespace) -> None:
    """Delete a model."""
    client.delete_model(arguments.training_set, arguments.id)


@with_client
def edit_instance(client: Client, arguments: Namespace) -> None:
    """Move an instance, give it to another model, or set its values."""
    pose = Pose.of(*arguments.at) if arguments.at else None
    instance = client.update_instance(
        arguments.training_set,
        arguments.id,
        pose=pose,
        model_id=arguments.model,
        values=arguments.values,
    )
    print_instances([instance])


@with_client
def delete_instance(client: Client, arguments: Namespace) -> None:
    """Delete an instance."""
    client.delete_instance(arguments.training_set, arguments.id)


def holds_many(path: Path, format: LabelFormat | None) -> bool:
    """Tell whether a path is a folder or a label file, rather than one picture."""
    return format is not None or path.is_dir() or path.suffix.lower() in LABEL_ENDINGS


def import_many(
    client: Client, training_set: str, path: Path, format: LabelFormat | None, pipeline: str = ""
) -> None:
    """Add labels, or the lines that a table lists, with a progress bar."""
    files = label_files(path) if format is None else {}
    may_list_lines = any(file.suffix.lower() in TABLE_ENDINGS for file in files.values())
    # Any other format stays unset, as one that is given turns off checks.
    if may_list_lines and client.detect_format(path) == "lines":
        format = "lines"
    stage = TYPING_STAGE if format == "lines" else "Importing pictures"
    with progress_bar() as show:

        def on_progress(done: int, total: int) -> None:
            show(done / total, stage, None)

        show(0, stage, None)
        if format == "lines":
            client.import_lines(training_set, path, pipeline=pipeline, on_progress=on_progress)
            return
        added = client.import_labels(training_set, path, format=format, on_progress=on_progress)
    for text in added.notes:
        note(text)


def print_instances(instances: Sequence[Instance]) -> None:
    """Print instances, with their values and their fit if they have any."""
    with_values = any(one.values for one in instances)
    rows = (
        (
            *(one.id, one.model_id, one.image_id, *astuple(one.pose)),
            *([",".join(f"{value:g}" for value in one.values)] if with_values else []),
            one.fit and round(one.fit, 3),
        )
        for one in instances
    )
    fit = "fit" if any(one.fit is not None for one in instances) else ""
    values = ["values"] if with_values else []
    print_table(("id", "model", "image", "position", "angle deg", "scale", *values, fit), rows)
