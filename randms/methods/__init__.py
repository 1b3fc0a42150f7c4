"""Methods that use the network, have weights, or keep state. See `randms.method`."""
