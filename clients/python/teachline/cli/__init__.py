"""The `teachline` command."""
