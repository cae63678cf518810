"""Times every command from the shell and from Python, and measures the memory that it needs.

The photos are AMFD's, moved, lit anew and resized, and their ratings are made up. Linux only.
Example:  python benchmarks/commands.py DIR --faces 100 --side 3464
"""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
from bench import write_photos

import raytraits


def in_shell(*arguments):
    """Seconds, and the most gigabytes that all its processes held at once."""
    command, most = [sys.executable, "-m", "raytraits", *map(str, arguments)], 0
    started, quiet = time.perf_counter(), subprocess.DEVNULL
    process = psutil.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet)
    while True:
        with suppress(psutil.TimeoutExpired):
            if process.wait(1):
                sys.exit(f"{command} failed")
            return time.perf_counter() - started, most / 1e9
        with suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            most = max(most, sum(one.memory_full_info().pss for one in family))


def steps(folder, out, given):
    """Each command's arguments in the shell, and its call in Python."""
    study, other, photos = folder / "faces.yaml", folder / "other.yaml", folder / "faces"
    results, one, table = out / "faces", photos / "0.jpg", folder / "faces.csv"
    shell = ["--out", out, "--set", f"models=[{given.model}]", "--cpus", given.cpus]
    own = {"out": out, "overrides": {"models": [given.model]}, "cpus": given.cpus, "quiet": True}
    new, many = out.with_suffix(".yaml"), sorted(photos.iterdir())[:1000]
    return {
        "--help": (["--help"], None),
        "init": (
            ["init", photos, table, "-o", new],
            lambda: raytraits.init(photos, table, output=new),
        ),
        "check": (["check", study, *shell], lambda: raytraits.check(study, **own)),
        "tune": (["tune", study, *shell], lambda: raytraits.tune(study, **own)),
        "tune again": (["tune", study, *shell], lambda: raytraits.tune(study, **own)),
        "report": (["report", results], lambda: raytraits.report(results, quiet=True)),
        "predict 1": (
            ["predict", results, one, "-o", out / "one.csv"],
            lambda: raytraits.predict(results, one, quiet=True),
        ),
        f"predict {len(many):,}": (
            ["predict", results, *many, "-o", out / "many.csv"],
            lambda: raytraits.predict(results, many, quiet=True),
        ),
        "evaluate 100": (
            ["evaluate", results, other, "--out", out],
            lambda: raytraits.evaluate(results, other, out=out, quiet=True),
        ),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--faces", type=int, default=100)
    parser.add_argument("--side", type=int, default=320, help="3464 gives 12 million pixels")
    parser.add_argument("--model", default="encoder")
    parser.add_argument("--cpus", type=int, default=len(psutil.Process().cpu_affinity()))
    parser.add_argument("--ways", nargs="+", default=["shell", "python"])
    parser.add_argument("--only", nargs="+", help="such as tune report")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_photos(given.data / "amfd/images", folder / "faces", given.faces, given.side)
        write_photos(given.data / "3dsk/images", folder / "other", 100, given.side)
        for way in given.ways:
            for name, (arguments, call) in steps(folder, folder / way, given).items():
                if given.only and name.split()[0] not in given.only:
                    continue
                if way == "shell":
                    print("shell  {:16}{:7.1f} s{:6.1f} GB".format(name, *in_shell(*arguments)))
                elif call:
                    started = time.perf_counter()
                    call()
                    print(f"Python {name:16}{time.perf_counter() - started:7.1f} s")
                sys.stdout.flush()
