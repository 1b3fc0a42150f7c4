"""Everything between a config and a result: data, training and the commands."""
