"""Finds parts in point clouds from their meshes: templates, ICP, and a rendered comparison."""
