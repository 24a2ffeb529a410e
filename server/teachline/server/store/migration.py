"""Brings a database to today's format. `formats/N.sql` leads from format N - 1 to format N."""

import sqlite3
from importlib.resources import files

FORMAT_VERSION = 2


def migrate(database: sqlite3.Connection, version: int) -> None:
    """Take every step after `version` or, on any failure, none. An empty database has version 0."""
    steps = [
        files(__package__).joinpath("formats", f"{number}.sql").read_text(encoding="utf-8")
        for number in range(version + 1, FORMAT_VERSION + 1)
    ]
    if steps:
        with database:
            database.executescript(
                "\n".join(["BEGIN;", *steps, f"PRAGMA user_version = {FORMAT_VERSION};"])
            )
