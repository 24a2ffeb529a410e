"""Transactions on classifiers and their versions."""

import time
from typing import cast

from teachline.server import fields
from teachline.server.errors import ServiceError, not_found
from teachline.server.store.paging import page
from teachline.server.store.store import Database, Row, timestamp
from teachline.v1 import classifier_pb2, error_pb2
from teachline.v1.classifier_pb2 import Classifier, ClassifierVersion

_CLASSIFIERS = """
    SELECT classifiers.*, version AS active, message,
        (SELECT count(*) FROM versions WHERE classifier = name) AS version_count
    FROM classifiers LEFT JOIN versions ON classifier = name
        AND version = (SELECT version FROM activations WHERE classifier = name ORDER BY id DESC)"""


def active_versions(database: Database) -> dict[str, int]:
    """Return each classifier's active version, the most recently changed first."""
    rows = database.execute(f"{_CLASSIFIERS} ORDER BY update_time DESC")
    return {row["name"]: row["active"] for row in rows if row["active"]}


def get_classifier(database: Database, name: str) -> Classifier:
    """See GetClassifier."""
    return _classifier_message(_classifier(database, name))


def list_classifiers(
    database: Database, request: classifier_pb2.ListClassifiersRequest
) -> classifier_pb2.ListClassifiersResponse:
    """See ListClassifiers."""
    rows, token = page(database, request, _CLASSIFIERS, (), "name")
    classifiers = map(_classifier_message, rows)
    return classifier_pb2.ListClassifiersResponse(classifiers=classifiers, next_page_token=token)


def describe_classifier(database: Database, name: str, description: str) -> Classifier:
    """See UpdateClassifier."""
    text = fields.text(description, "description")
    database.execute("UPDATE classifiers SET description = ? WHERE name = ?", (text, name))
    return _touched(database, name)


def delete_classifier(database: Database, name: str) -> list[str]:
    """See DeleteClassifier. Returns the files that it used."""
    _classifier(database, name)
    used = database.execute("SELECT file FROM versions WHERE classifier = ?", (name,)).fetchall()
    database.execute("DELETE FROM classifiers WHERE name = ?", (name,))
    return [row["file"] for row in used]


def add_version(database: Database, draft: ClassifierVersion, file: str) -> int:
    """Record a version under the next number, which is returned."""
    name, now = draft.classifier, time.time_ns()
    database.execute("INSERT OR IGNORE INTO classifiers VALUES (?, '', ?, ?)", (name, now, now))
    database.execute("INSERT OR IGNORE INTO version_counters VALUES (?, 0)", (name,))
    counter = "version_counters SET last_version = last_version + 1 WHERE classifier = ?"
    database.execute(f"UPDATE {counter}", (name,))
    query = "SELECT last_version FROM version_counters WHERE classifier = ?"
    (draft.version,) = database.execute(query, (name,)).fetchone()
    draft.create_time.CopyFrom(timestamp(now))
    row = (name, draft.version, file, draft.SerializeToString())
    database.execute("INSERT INTO versions VALUES (?, ?, ?, ?)", row)
    _touched(database, name)
    return int(draft.version)


def get_version(database: Database, name: str, version: int) -> ClassifierVersion:
    """See GetVersion."""
    return _version_message(version_row(database, name, version), _classifier(database, name))


def version_row(database: Database, name: str, version: int) -> Row:
    """Return the row of a version, or of the active one for 0."""
    version = version or _classifier(database, name)["active"]
    if not version:
        raise ServiceError(
            error_pb2.ERROR_REASON_NO_VERSION,
            f'Classifier "{name}" has no active version; activate one, or name a version.',
        )
    query = "SELECT * FROM versions WHERE classifier = ? AND version = ?"
    row = database.execute(query, (name, version)).fetchone()
    if row is None:
        _classifier(database, name)
        raise not_found(f'Classifier "{name}" has no version {version}.')
    return cast(Row, row)


def list_versions(
    database: Database, request: classifier_pb2.ListVersionsRequest
) -> classifier_pb2.ListVersionsResponse:
    """See ListVersions."""
    classifier = _classifier(database, request.classifier)
    query = "SELECT * FROM versions WHERE classifier = ?"
    rows, token = page(database, request, query, [request.classifier], "version", newest_first=True)
    versions = (_version_message(row, classifier) for row in rows)
    return classifier_pb2.ListVersionsResponse(versions=versions, next_page_token=token)


def delete_version(database: Database, name: str, version: int) -> list[str]:
    """See DeleteVersion. Returns the file that it used."""
    row = version_row(database, name, version)
    if row["version"] == _classifier(database, name)["active"]:
        raise ServiceError(
            error_pb2.ERROR_REASON_IN_USE,
            f'Version {row["version"]} of "{name}" is active; activate another one first, or '
            "delete the whole classifier.",
        )
    database.execute("DELETE FROM versions WHERE classifier = ? AND version = ?", (name, version))
    _touched(database, name)
    return [row["file"]]


def activate(database: Database, name: str, version: int) -> Classifier:
    """Make a version the active one."""
    database.execute("INSERT INTO activations (classifier, version) VALUES (?, ?)", (name, version))
    return _touched(database, name)


def previous_activation(database: Database, name: str) -> Row:
    """Return the latest activation of a version other than the active one."""
    row = database.execute(
        "SELECT * FROM activations WHERE classifier = ? AND version != ? ORDER BY id DESC",
        (name, _classifier(database, name)["active"]),
    ).fetchone()
    if row is None:
        raise ServiceError(
            error_pb2.ERROR_REASON_NO_VERSION,
            f'No other version of "{name}" was active before; activate one by its number.',
        )
    return cast(Row, row)


def return_to(database: Database, activation: Row) -> Classifier:
    """Undo every activation after this one."""
    name = activation["classifier"]
    query = "DELETE FROM activations WHERE classifier = ? AND id > ?"
    database.execute(query, (name, activation["id"]))
    return _touched(database, name)


def _classifier(database: Database, name: str) -> Row:
    row = database.execute(f"{_CLASSIFIERS} WHERE name = ?", (name,)).fetchone()
    if row is None:
        raise not_found(f'There is no classifier "{name}"; learn or import it first.')
    return cast(Row, row)


def _touched(database: Database, name: str) -> Classifier:
    database.execute(
        "UPDATE classifiers SET update_time = ? WHERE name = ?", (time.time_ns(), name)
    )
    return get_classifier(database, name)


def _version_message(row: Row, classifier: Row) -> ClassifierVersion:
    message = ClassifierVersion.FromString(row["message"])
    message.active = message.version == classifier["active"]
    return message


def _classifier_message(row: Row) -> Classifier:
    return Classifier(
        name=row["name"],
        description=row["description"],
        active=_version_message(row, row) if row["active"] else None,
        version_count=row["version_count"],
        create_time=timestamp(row["create_time"]),
        update_time=timestamp(row["update_time"]),
    )
