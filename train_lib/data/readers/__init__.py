"""A file a format. Each tells which images a source has, with their classes and splits."""
