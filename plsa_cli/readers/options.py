"""How the user asked for a corpus to be read."""

from dataclasses import dataclass, fields
from typing import Any


@dataclass(frozen=True)
class ReadOptions:
    """None stands for an option that was not given. Values are JSON, since a model stores them."""

    format: str | None = None
    encoding: str | None = None
    skip_invalid: bool | None = None

    def given(self) -> dict[str, Any]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in values.items() if value is not None}

    def over(self, stored: dict[str, Any]) -> "ReadOptions":
        """These options, with the rest taken from a stored corpus's `reading`: for a warm start."""
        return ReadOptions(**stored | self.given())
