"""Transactions on the record of learn jobs."""

from teachline.server.errors import not_found
from teachline.server.store.paging import page
from teachline.server.store.store import Database, Row
from teachline.v1 import learn_pb2
from teachline.v1.learn_pb2 import LearnJob


def insert_job(database: Database, job: LearnJob) -> int:
    """Record a new job and return its id."""
    query = "INSERT INTO jobs (ended, message) VALUES (0, ?)"
    return database.execute(query, (job.SerializeToString(),)).lastrowid or 0


def end_job(database: Database, job: LearnJob) -> None:
    """Record how a job ended."""
    query = "UPDATE jobs SET ended = 1, message = ? WHERE id = ?"
    database.execute(query, (job.SerializeToString(), job.id))


def get_job(database: Database, job_id: int) -> LearnJob:
    """Return a job as it was last recorded."""
    row = database.execute("SELECT * FROM jobs WHERE id = ?", (job_id,)).fetchone()
    if row is None:
        raise not_found(f"There is no learn job with id {job_id}.")
    return _message(row)


def unended_jobs(database: Database) -> list[LearnJob]:
    """Return the jobs whose end was not recorded."""
    return [_message(row) for row in database.execute("SELECT * FROM jobs WHERE NOT ended")]


def list_jobs(
    database: Database, request: learn_pb2.ListLearnJobsRequest
) -> learn_pb2.ListLearnJobsResponse:
    """Return a page of jobs as they were last recorded."""
    rows, token = page(database, request, "SELECT * FROM jobs", (), "id", newest_first=True)
    return learn_pb2.ListLearnJobsResponse(jobs=map(_message, rows), next_page_token=token)


def _message(row: Row) -> LearnJob:
    job = LearnJob.FromString(row["message"])
    job.id = row["id"]
    # Format 1 has only jobs that learn, and does not say so.
    job.kind = job.kind or learn_pb2.JOB_KIND_LEARN
    return job
