"""The operators that follow from a sum and a multiple."""

from typing import Any


class Linear:
    """Gives `-` and `/` to a class that has `+` and `*` by a number."""

    def __neg__(self: Any) -> Any:
        return self * -1

    def __sub__(self: Any, other: Any) -> Any:
        return -(-self + other)  # so that `+` alone judges what `other` may be

    def __truediv__(self: Any, number: Any) -> Any:
        return self * (1 / number)
