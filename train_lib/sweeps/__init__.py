"""Many runs of one config: which they are, running them, and ranking them."""
