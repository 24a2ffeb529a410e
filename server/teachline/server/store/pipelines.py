"""Transactions on pipelines."""

import time
from typing import cast

from teachline.server.errors import ServiceError, not_found
from teachline.server.store.paging import page
from teachline.server.store.store import Database, Row, timestamp
from teachline.v1 import error_pb2
from teachline.v1 import preprocess_pb2 as pb

_WITHOUT_FILES = "SELECT name, message, create_time, update_time FROM pipelines"


def pipeline_row(database: Database, name: str) -> Row:
    """Return a pipeline's row, without its file."""
    row = database.execute(f"{_WITHOUT_FILES} WHERE name = ?", (name,)).fetchone()
    if row is None:
        raise not_found(f'There is no pipeline "{name}".')
    return cast(Row, row)


def get_pipeline(database: Database, name: str) -> pb.Pipeline:
    """See GetPipeline."""
    return _message(pipeline_row(database, name))


def pipeline_file(database: Database, name: str) -> bytes:
    """Return a pipeline as it is exported."""
    pipeline_row(database, name)
    return bytes(
        database.execute("SELECT file FROM pipelines WHERE name = ?", (name,)).fetchone()[0]
    )


def list_pipelines(
    database: Database, request: pb.ListPipelinesRequest
) -> pb.ListPipelinesResponse:
    """See ListPipelines."""
    rows, token = page(database, request, _WITHOUT_FILES, (), "name")
    return pb.ListPipelinesResponse(pipelines=map(_message, rows), next_page_token=token)


def put_pipeline(
    database: Database, summary: pb.Pipeline, file: bytes, *, replace: bool
) -> pb.Pipeline:
    """Store a new pipeline or, if allowed, replace one."""
    taken = database.execute("SELECT 1 FROM pipelines WHERE name = ?", (summary.name,)).fetchone()
    if taken and not replace:
        raise ServiceError(
            error_pb2.ERROR_REASON_ALREADY_EXISTS,
            f'There already is a pipeline "{summary.name}"; choose another name, or replace it.',
        )
    database.execute(
        """INSERT INTO pipelines VALUES (?1, ?2, ?3, ?3, ?4)
        ON CONFLICT (name) DO UPDATE SET message = ?2, update_time = ?3, file = ?4""",
        (summary.name, summary.SerializeToString(), time.time_ns(), file),
    )
    return get_pipeline(database, summary.name)


def delete_pipeline(database: Database, name: str) -> None:
    """See DeletePipeline."""
    pipeline_row(database, name)
    user = database.execute("SELECT name FROM sources WHERE pipeline = ?", (name,)).fetchone()
    if user:
        raise ServiceError(
            error_pb2.ERROR_REASON_IN_USE,
            f'Source "{user["name"]}" uses pipeline "{name}"; detach it first.',
        )
    database.execute("DELETE FROM pipelines WHERE name = ?", (name,))


def _message(row: Row) -> pb.Pipeline:
    message = pb.Pipeline.FromString(row["message"])
    message.create_time.CopyFrom(timestamp(row["create_time"]))
    message.update_time.CopyFrom(timestamp(row["update_time"]))
    return message
