"""Imports and exports training sets in the label formats of other tools."""
