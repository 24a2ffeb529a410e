"""The correlation engine: template matching by grey values."""
