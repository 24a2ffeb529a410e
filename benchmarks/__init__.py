"""Timings and accuracy figures. See docs/performance.md."""
