"""Classifies and regresses with a multi-resolution filter and ridge regression."""
