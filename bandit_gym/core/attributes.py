"""Attributes that compiled code was built around, and that assignment must therefore not change."""


class Frozen:
    """Fixed once the instance has the attribute `after`. With no `__get__`, reading it costs no call."""

    def __init__(self, after: str, instead: str) -> None:
        self._after, self._instead = after, instead

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __set__(self, instance: object, value: object) -> None:
        if self._after in vars(instance) and vars(instance).get(self._name, value) != value:
            raise AttributeError(
                f"{self._name} is fixed when a {type(instance).__name__} is made; {self._instead}"
            )
        vars(instance)[self._name] = value
