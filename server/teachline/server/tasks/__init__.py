"""For each kind of search: from its request to an engine's query, and back to a response."""
