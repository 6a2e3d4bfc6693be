"""What a check of health finds. `doctor --json` prints it as it is."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime

from parsewatch.plurals import counted

RECENT_DAYS = 7
_KEYS_LISTED = 5


@dataclass
class OtherSpool:
    """Calls on this host that wait for another warehouse."""

    name: str
    address: str | None
    """Without its password. None where 0.1.0 made the spool."""
    calls: int


@dataclass
class Coverage:
    """One app's responses of the last week. A retry counts with its call."""

    app: str
    judged: int = 0
    chat: int = 0
    unjudged: int = 0
    """Responses that looked structured, and that nothing was seen to judge."""
    unread_frames: int = 0
    """The times that a parser or a template could not be found on the stack."""

    def __str__(self) -> str:
        counts = f"{self.judged:,} judged, {self.chat:,} plain chat, {self.unjudged:,} unjudged"
        frames = f", {counted(self.unread_frames, 'frame')} not read" * bool(self.unread_frames)
        return f"{self.app}: {counts}{frames}"


@dataclass
class Health:
    warehouse: str
    hash_key_id: str
    spool_folder: str
    error: str | None = None
    schema_version: str | None = None
    calls: int = 0
    """All that the trends count, the pruned ones too."""
    stored_calls: int = 0
    last_call: datetime | None = None
    size_bytes: int = 0
    calls_a_day: float = 0.0
    growth_bytes_a_day: int = 0
    spool_files: int = 0
    spool_bytes: int = 0
    spool_calls: int = 0
    other_spools: list[OtherSpool] = field(default_factory=list)
    drops: dict[str, int] = field(default_factory=dict)
    hash_keys: dict[str, int] = field(default_factory=dict)
    """Calls by the id of the key that hashed their input."""
    folded: dict[str, int] = field(default_factory=dict)
    """How often each kind of name was recently counted as `(other)`."""
    coverage: list[Coverage] = field(default_factory=list)
    arriving: bool = False
    """Some app's last call is as recent as its past leads one to expect."""
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What is worth knowing, and may well be as intended."""

    @property
    def is_sound(self) -> bool:
        return self.arriving and not self.problems

    @property
    def summary(self) -> str:
        """What to say where there is no problem to name."""
        if self.arriving:
            return "No problems found."
        calls = "No recent calls" if self.calls else "No calls yet"
        return f"{calls}, so nothing shows that records arrive."

    @property
    def calls_listed(self) -> str:
        pruned = self.calls - self.stored_calls
        return f"{self.stored_calls:,}" + f" stored, {pruned:,} pruned" * bool(pruned)

    @property
    def hash_keys_listed(self) -> str:
        """Containers may have made thousands."""
        keys = Counter(self.hash_keys).most_common(_KEYS_LISTED)
        listed = [f"{key} ({counted(calls, 'call')})" for key, calls in keys]
        more = len(self.hash_keys) - len(keys)
        return ", ".join(listed + [f"and {more:,} more"] * bool(more)) or "none"
