"""Breaks a small real shop, and prints how Wakeline's wakes compare with the true causes."""

import argparse
import asyncio
import signal
import sys
import tempfile
from pathlib import Path

from lab.faults import FAULTS
from lab.rebrief import rebrief
from lab.run import FULL, SHORT, run
from lab.score import miscounted, misremembered, print_table


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m lab", description=__doc__)
    add = parser.add_argument
    add("faults", nargs="*", metavar="FAULT", help=f"any of {', '.join(FAULTS)}; all by default")
    add("--short", action="store_true", help="a short calm and one fault, bad_deploy by default")
    add("--keep", type=Path, metavar="DIR", help="keep the data, logs, wakes and causes there")
    add("--rebrief", type=Path, metavar="DIR", help="compose a kept run's briefings again")
    options = parser.parse_args()
    if unknown := [name for name in options.faults if name not in FAULTS]:
        parser.error(f"there is no fault {unknown[0]}; pick from {', '.join(FAULTS)}")
    if options.short and len(options.faults) > 1:
        parser.error("--short takes one fault, as it does not wait for the alerts to clear")
    if options.rebrief and (options.short or options.keep):
        parser.error("--rebrief runs nothing, so it takes neither --short nor --keep")
    if options.rebrief and not (options.rebrief / "periods.json").exists():
        parser.error(f"{options.rebrief} holds no run; make one with --keep")
    if (keep := options.keep) and keep.exists() and (keep.is_file() or any(keep.iterdir())):
        parser.error(f"--keep needs a new or empty directory, which {keep} is not")
    return options


async def main(options):
    for number in (signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, asyncio.current_task().cancel)
    if options.rebrief:
        print_table(await rebrief(options.rebrief, options.faults))
        return None
    names = options.faults or (["bad_deploy"] if options.short else list(FAULTS))
    with tempfile.TemporaryDirectory(prefix="wakeline-lab-") as scratch:
        home = (options.keep or Path(scratch)).resolve()
        home.mkdir(parents=True, exist_ok=True)
        recording = await run(home, names, SHORT if options.short else FULL)
    print_table(recording)
    complaints = [_complaint(recording, period) for period in miscounted(recording)]
    complaints += [
        f"{one.name}: its earlier incidents are wrong" for one in misremembered(recording)
    ]
    return "\n".join(complaints) or None


def _complaint(recording, period):
    counts = f"{len(recording.wakes_in(period))} wakes, not {len(period.causes)}"
    return f"{period.name}: {counts}. Firings: {', '.join(period.firings) or 'none'}"


if __name__ == "__main__":
    try:
        sys.exit(asyncio.run(main(parse_arguments())))
    except (KeyboardInterrupt, asyncio.CancelledError):
        sys.exit("Stopped.")
