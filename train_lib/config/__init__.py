"""From a config's name and overrides to checked settings."""

from randms.train_lib.config.files import load_config
from randms.train_lib.config.overrides import Changes, Config, override, parse_overrides
from randms.train_lib.config.settings import Request, Settings

__all__ = ["Changes", "Config", "Request", "Settings", "load_config", "override", "parse_overrides"]
