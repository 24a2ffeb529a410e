"""Meshes, clouds and views: what everything in three dimensions shares. Lengths are in mm."""
