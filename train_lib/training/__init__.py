"""Settings and data in, a run folder out: build, step, loop, results."""
