"""Transactions on evaluations."""

from collections.abc import Sequence
from typing import cast

from teachline.server.errors import not_found
from teachline.server.store.paging import page
from teachline.server.store.store import Database, Row
from teachline.v1 import evaluation_pb2
from teachline.v1.evaluation_pb2 import Evaluation


def add_evaluations(database: Database, results: Sequence[tuple[Evaluation, str]]) -> list[int]:
    """Record evaluations, each with its file, and return their ids."""
    query, ids = "INSERT INTO evaluations (file, message) VALUES (?, ?)", []
    for evaluation, file in results:
        evaluation.create_time.GetCurrentTime()
        ids.append(database.execute(query, (file, evaluation.SerializeToString())).lastrowid or 0)
    return ids


def get_evaluation(database: Database, evaluation_id: int) -> Evaluation:
    """See GetEvaluation."""
    return _message(_row(database, evaluation_id))


def file_of(database: Database, evaluation_id: int) -> str:
    """Return the file that holds an evaluation's samples."""
    return str(_row(database, evaluation_id)["file"])


def list_evaluations(
    database: Database, request: evaluation_pb2.ListEvaluationsRequest
) -> evaluation_pb2.ListEvaluationsResponse:
    """See ListEvaluations."""
    rows, token = page(database, request, "SELECT * FROM evaluations", (), "id", newest_first=True)
    return evaluation_pb2.ListEvaluationsResponse(
        evaluations=map(_message, rows), next_page_token=token
    )


def delete_evaluation(database: Database, evaluation_id: int) -> list[str]:
    """See DeleteEvaluation. Returns the file that it used."""
    file = file_of(database, evaluation_id)
    database.execute("DELETE FROM evaluations WHERE id = ?", (evaluation_id,))
    return [file]


def _row(database: Database, evaluation_id: int) -> Row:
    row = database.execute("SELECT * FROM evaluations WHERE id = ?", (evaluation_id,)).fetchone()
    if row is None:
        raise not_found(f"There is no evaluation with id {evaluation_id}.")
    return cast(Row, row)


def _message(row: Row) -> Evaluation:
    evaluation = Evaluation.FromString(row["message"])
    evaluation.id = row["id"]
    return evaluation
