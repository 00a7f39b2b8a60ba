"""run_tests.py BUILD [ARGUMENT]...: builds, runs `meson test`, and ends with the line 'N passed, N failed'."""

import json
import subprocess
import sys
from pathlib import Path


def closing_line(results: list[str]) -> str:
    passed = sum(result in ("OK", "EXPECTEDFAIL") for result in results)
    skipped = results.count("SKIP")
    line = f"{passed} passed, {len(results) - passed - skipped} failed"
    return f"{line}, {skipped} skipped" if skipped else line


def logs(build: Path) -> list[Path]:
    return list(build.glob("meson-logs/testlog*.json"))  # --setup and --wrapper add to the name


def main(build: Path, arguments: list[str]) -> int:
    for log in logs(build):
        log.unlink()  # or a run that never starts would report the last one's results
    status = subprocess.call(["ninja", "-C", build])
    if status == 0:
        status = subprocess.call(["meson", "test", "-C", build, "--no-rebuild", "--print-errorlogs", *arguments])
    results = [json.loads(line)["result"] for log in logs(build) for line in log.read_bytes().splitlines()]
    if results:
        print(closing_line(results))
    elif status != 0 or not {"--list", "--help", "-h"} & set(arguments):
        print("run: no test ran; the reason is above.", file=sys.stderr)
        return status or 1
    return status


if __name__ == "__main__":
    try:
        sys.exit(main(Path(sys.argv[1]), sys.argv[2:]))
    except KeyboardInterrupt:
        sys.exit(130)
