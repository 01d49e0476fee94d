"""`headrace split` against two piped mawk commands, on a generated file of eight record types.

python benchmarks/split.py 45000000
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from hashlib import file_digest
from pathlib import Path

# The first adds the parent's key and changes the delimiter, and the second routes each line. Neither quotes or pads.
MAWK = r"""
mawk -F'*' -v OFS=, '$1 == "01" { key = $2 } { $1 = $1 OFS key; print }' "$1" |
mawk -v out="$2" '{ print substr($0, 4) > (out "/" substr($0, 1, 2) ".csv") }'
"""
NAMES = ["ADAMS", "BERG", "CHOWDHURY", "DIAZ", "EKWUEME", "FISCHER", "GAO", "HOLM"]


def generate(path: Path, records: int, *, commas: bool = False) -> None:
    """Each account is a record of type 01 and seven more. With `commas`, its name and address need quotes in CSV."""
    pick, gap = random.Random(1), ", " if commas else " "
    families = []
    for _ in range(1000):
        name, other = pick.sample(NAMES, 2)
        day, amount = f"2031-{pick.randint(1, 12):02}-{pick.randint(1, 28):02}", pick.randrange(10**6) / 100
        families.append(
            f"01*%09d*{name}{gap}{other}*{day}*ACTIVE\n"
            f"02*{pick.randint(1, 999)} {other} STREET{gap}FLOOR 2*{name}VILLE*{pick.randrange(10**5):05}\n"
            f"03*HOME*555-{pick.randrange(10**4):04}\n"
            f"04*{day}*{amount:.2f}*EUR*CARD PAYMENT\n"
            f"05*{pick.randrange(10**12):012}*{day}**Y\n"
            f"06*LIMIT*{amount * 3:.2f}\n"
            f"07*{day}*CALLED ABOUT THE STATEMENT*{other}\n"
            f"08*7*{amount:.2f}\n"
        )
    whole, rest = divmod(records, 8)
    with path.open("w") as file:
        file.writelines(families[key % 1000] % key for key in range(whole))
        file.writelines((families[0] % whole).splitlines(keepends=True)[:rest])


def measured(command: list[str | Path]) -> dict[str, float]:
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command[0]} failed.")
    return {
        "seconds": round(time.perf_counter() - start, 2),
        "cpu_seconds": round(usage.ru_utime + usage.ru_stime, 2),
        "peak_mb": usage.ru_maxrss >> 10,
    }


def compare(records: int, folder: Path, *, commas: bool = False) -> dict[str, dict[str, float]]:
    """The figures of both. Unless values need quotes, their rows must be the same, byte for byte."""
    source, ours, theirs = folder / "accounts.txt", folder / "headrace", folder / "mawk"
    generate(source, records, commas=commas)
    theirs.mkdir()
    options = ["--delimiter", "*", "--parent", "01", "--key-field", "2", "--out", ours]
    commands = {
        "mawk": ["sh", "-c", MAWK, "sh", source, theirs],
        "headrace": [sys.executable, "-m", "headrace", "split", source, *options],
    }
    figures = {}
    for name, command in commands.items():
        os.sync()  # so that neither waits for the disk to take what the other wrote
        figures[name] = measured(command)
    for path in [] if commas else theirs.iterdir():
        with path.open("rb") as expected, (ours / path.name).open("rb") as actual:
            actual.readline()
            if file_digest(expected, "sha1").digest() != file_digest(actual, "sha1").digest():
                sys.exit(f"The rows of {path.name} differ.")
    return figures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("records", type=int, nargs="?", default=45_000_000)
    parser.add_argument("--commas", action="store_true", help="put commas in values, which mawk does not quote")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        print(json.dumps(compare(arguments.records, Path(scratch), commas=arguments.commas), indent=2))
