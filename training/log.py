"""What a run tells its user as it goes."""

import sys
from dataclasses import dataclass, field


@dataclass
class Log:
    progress: bool
    notes: list[str] = field(default_factory=list)

    def say(self, message: str) -> None:
        if self.progress:
            print(message, file=sys.stderr, flush=True)

    def note(self, *notes: str) -> None:
        """Said now, and kept in the bundle."""
        self.notes += notes
        for note in notes:
            self.say(note)
