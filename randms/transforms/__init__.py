"""Methods that change one image, and not its label."""
