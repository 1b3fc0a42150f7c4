"""A backbone's embeddings and their cache, and what is done with them, as functions of arrays."""
