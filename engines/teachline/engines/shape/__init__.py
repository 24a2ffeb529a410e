"""Finds parts by the directions of their edges, coarse to fine, to a sub-pixel pose."""
