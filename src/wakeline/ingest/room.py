"""The bound on request bodies held in memory, from their first byte until they are stored."""

from wakeline.model.errors import Unavailable

_SMALL = 64 * 1024  # alerts are under this size, and some of their senders never retry


class Room:
    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.used = 0

    def claim(self) -> "Claim":
        return Claim(self)


class Claim:
    """One request's share, given back at the end of a `with`."""

    __slots__ = ("_room", "size")

    def __init__(self, room: Room) -> None:
        self._room = room
        self.size = 0

    def __enter__(self) -> "Claim":
        return self

    def __exit__(self, *_: object) -> None:
        self._room.used -= self.size

    def grow(self, size: int) -> None:
        room = self._room
        # Large requests leave an eighth to small ones.
        limit = room.capacity if self.size + size <= _SMALL else room.capacity * 7 // 8
        if room.used + size > limit and room.used > self.size:
            raise Unavailable("Wakeline is taking in all that it can; try again in a moment")
        room.used += size
        self.size += size
