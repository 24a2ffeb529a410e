"""Tests of classifiers and engines, written once for every engine."""
