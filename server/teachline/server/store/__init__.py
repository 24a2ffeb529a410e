"""What the server keeps on disk: SQLite for metadata, content-addressed files for the rest."""
