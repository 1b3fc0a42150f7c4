"""Checks on a factory's options, which are plain Python values."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise ValueError(message)
