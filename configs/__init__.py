"""The shipped configs. Each module has a `get_config()` and holds values only."""
