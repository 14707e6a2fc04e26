"""What the generators make, and the dice that they share."""

import random
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

Grammar = Mapping[str, Sequence[str]]


@dataclass
class Case:
    text: str
    variables: dict[str, object] = field(default_factory=dict)
    settings: dict[str, object] = field(default_factory=dict)


class Dice(random.Random):
    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def soup(self, pieces: Sequence[str], most: int) -> str:
        return "".join(self.choices(pieces, k=self.randint(1, most)))

    def expand(self, text: str, pick: Callable[[str, int], str], depth: int) -> str:
        """Replaces each `<Name>` with what `pick` gives for it, and so on within that."""
        return re.sub(r"<([A-Z][a-z]+)>", lambda hole: self.expand(pick(hole[1], depth), pick, depth - 1), text)


def rules(text: str) -> list[str]:
    """Alternatives, written one a line or with `;;` between them."""
    return [rule.strip() for rule in re.split(r"\n|;;", text) if rule.strip()]
