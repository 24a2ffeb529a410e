"""Finds, straightens and reads lines of print, for engines and for teaching by typed text."""
