"""Methods that mix two images, and their labels."""
