"""Loaded by the soak's server alone: its clock is ahead by the nanoseconds that a file holds."""

import mmap
import os
import time
from pathlib import Path

with Path(os.environ["SOAK_CLOCK_OFFSET"]).open("rb") as file:
    _offset = mmap.mmap(file.fileno(), 8, access=mmap.ACCESS_READ)
_time_ns = time.time_ns
time.time_ns = lambda: _time_ns() + int.from_bytes(_offset[:])
