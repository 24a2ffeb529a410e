"""Operators on pictures, pipelines of them, and the way back to the pixels that came in."""
