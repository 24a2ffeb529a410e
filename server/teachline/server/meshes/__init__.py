"""Reads, makes and renders the meshes of training sets."""
