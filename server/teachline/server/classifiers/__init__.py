"""Classifiers: their file, and the versions in memory."""
