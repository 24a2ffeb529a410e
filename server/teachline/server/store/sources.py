"""Transactions on the settings of sources."""

from teachline.server.store.pipelines import pipeline_row
from teachline.server.store.store import Database
from teachline.v1.source_pb2 import Source


def all_sources(database: Database) -> list[Source]:
    """Return each source as it was stored."""
    return [Source.FromString(row["message"]) for row in database.execute("SELECT * FROM sources")]


def put_source(database: Database, source: Source) -> None:
    """Store a new or a changed source."""
    if source.pipeline:
        pipeline_row(database, source.pipeline)
    row = (source.name, source.pipeline or None, source.SerializeToString())
    database.execute("INSERT OR REPLACE INTO sources VALUES (?, ?, ?)", row)


def delete_source(database: Database, name: str) -> None:
    """Delete a source."""
    database.execute("DELETE FROM sources WHERE name = ?", (name,))
