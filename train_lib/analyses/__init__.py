"""The papers' analyses. Each is a module with `add_arguments` and `analyze`."""
