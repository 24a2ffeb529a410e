"""Transactions on all that a training set holds, for imports and exports."""

from teachline.engines.geometry import Point, Pose
from teachline.server.labels.parcels import (
    Fingerprint,
    InstanceRecord,
    ModelRecord,
    Parcel,
    PictureRecord,
    StoredFile,
)
from teachline.server.store.files import Files
from teachline.server.store.instances import (
    advance_of,
    insert_instance,
    pose_of,
    values_of,
    window_of,
)
from teachline.server.store.store import Database, Row
from teachline.server.store.training_images import NewImage, insert_image
from teachline.server.store.training_sets import edited_set_id, ensure_class, get_set, set_id

_NO_SHIFT = Point(0.0, 0.0)


def hold_contents(database: Database, training_set: str, files: Files, held: list[str]) -> Parcel:
    """Copy a training set's rows, and hold its files."""
    in_set = (set_id(database, training_set),)

    def rows(table: str) -> dict[int, Row]:
        query = f"SELECT * FROM {table} WHERE set_id = ? ORDER BY id"
        return {row["id"]: row for row in database.execute(query, in_set)}

    labels = {class_id: row["label"] for class_id, row in rows("classes").items()}
    models = rows("models")
    index_of = {model_id: index for index, model_id in enumerate(models)}
    pictures = {image_id: _picture(row) for image_id, row in rows("images").items()}
    for rank, row in enumerate(rows("instances").values()):
        model, values = index_of[row["model_id"]], values_of(row) or None
        instance = InstanceRecord(model=model, pose=pose_of(row), rank=rank, values=values)
        pictures[row["image_id"]].instances.append(instance)
    query = "SELECT r.* FROM rejections r JOIN images ON id = image_id WHERE set_id = ?"
    for row in database.execute(f"{query} ORDER BY r.rowid", in_set):
        pictures[row["image_id"]].rejections.append((index_of[row["model_id"]], row["x"], row["y"]))
    digests = [picture.file.sha256 for picture in pictures.values()]
    files.hold(digests)
    held += digests
    return Parcel(
        description=get_set(database, training_set).description,
        classes=sorted(labels.values()),
        models=[_model(row, labels[row["class_id"]]) for row in models.values()],
        pictures=list(pictures.values()),
        files=[StoredFile("", path, 0, path.stat().st_size) for path in map(files.path, digests)],
    )


def add_contents(database: Database, training_set: str, parcel: Parcel) -> None:
    """See ImportLabels. The pictures' files must be written."""
    in_set = edited_set_id(database, training_set)
    query = "UPDATE training_sets SET description = ? WHERE id = ? AND description = ''"
    database.execute(query, (parcel.description, in_set))
    for label in parcel.classes:
        ensure_class(database, in_set, label)
    # Looked up before any is added, so that boxes join only models that the set already had.
    joined = {i: _alike(database, in_set, parcel.models[i]) for i in parcel.plain_models}
    models = [
        joined.get(index) or (_insert_model(database, in_set, model), _NO_SHIFT)
        for index, model in enumerate(parcel.models)
    ]
    instances = []
    for picture in parcel.pictures:
        facts = picture.model_dump(include={"name", "width", "height", "color", "mask_png"})
        image_id = insert_image(database, in_set, NewImage(file=picture.file.sha256, **facts))
        instances += [(one, image_id) for one in picture.instances]
        rejections = [(models[model][0], image_id, x, y) for model, x, y in picture.rejections]
        database.executemany("INSERT INTO rejections VALUES (?, ?, ?, ?)", rejections)
    for instance, image_id in sorted(instances, key=lambda pair: pair[0].rank):
        (model_id, shift), (x, y, angle_deg, scale) = models[instance.model], instance.pose
        pose = Pose(x + shift.x, y + shift.y, angle_deg, scale)
        insert_instance(database, in_set, model_id, image_id, pose, instance.values or ())


def _alike(database: Database, in_set: int, model: ModelRecord) -> tuple[int, Point] | None:
    """Return a model of the same class and size, and how far off its reference point lies."""
    row = database.execute(
        "SELECT * FROM models WHERE class_id = ? AND width = ? AND height = ? ORDER BY id",
        (ensure_class(database, in_set, model.label), model.width, model.height),
    ).fetchone()
    if row is None:
        return None
    theirs, ours = window_of(row).reference, model.window.reference
    return row["id"], Point(theirs.x - ours.x, theirs.y - ours.y)


def _insert_model(database: Database, in_set: int, model: ModelRecord) -> int:
    of_class = ensure_class(database, in_set, model.label)
    window, advance = (model.x, model.y, model.width, model.height), model.advance or (None, None)
    inserted = database.execute(
        """INSERT INTO models (set_id, class_id, x, y, width, height, reference_x, reference_y,
        advance_x, advance_y, mask_png) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)""",
        (in_set, of_class, *window, *model.reference, *advance, model.mask_png),
    )
    return inserted.lastrowid or 0


def _model(row: Row, label: str) -> ModelRecord:
    return ModelRecord(
        label=label,
        reference=(row["reference_x"], row["reference_y"]),
        advance=advance_of(row),
        **{name: row[name] for name in ("x", "y", "width", "height", "mask_png")},
    )


def _picture(row: Row) -> PictureRecord:
    return PictureRecord(
        file=Fingerprint("", row["file"]),
        **{name: row[name] for name in ("name", "width", "height", "color", "mask_png")},
    )
