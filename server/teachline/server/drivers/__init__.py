"""The built-in drivers. They register like any other plugin."""
