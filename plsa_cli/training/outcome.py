"""What a sequence of fits hands back to be stored."""

from dataclasses import dataclass, field
from typing import Any

from plsa_cli.model import Member


@dataclass(frozen=True)
class Outcome:
    """The fields of `Model` that training decides. The main member is first."""

    members: list[Member]
    choices: dict[str, str] = field(default_factory=dict)
    scoring: dict[str, Any] = field(default_factory=dict)
