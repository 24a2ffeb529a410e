"""The pattern engine: a few contrast features for each model, and the reading of text."""
