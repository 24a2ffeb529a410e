"""Pipelines: their file, and the stored ones in memory."""
