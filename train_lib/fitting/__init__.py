"""From a config and images to a model: resolve the settings, and then run the stages."""
