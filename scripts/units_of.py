"""units_of.py BUILD SOURCE...: prints translation units that hold the sources, which the build compiles in groups."""

import json
import re
import sys
from pathlib import Path


def sources_in(unit: Path) -> set[Path]:
    included = re.findall(r'^#include ?[<"](/.*\.cpp)[>"]$', unit.read_text(), re.MULTILINE)
    return {unit}.union(*(sources_in(Path(each).resolve()) for each in included))


def main(build: Path, wanted: set[Path]) -> int:
    commands = json.loads((build / "compile_commands.json").read_text())
    units = {Path(each["directory"], each["file"]).resolve() for each in commands}
    contents = {unit: sources_in(unit) for unit in units if unit.exists()}
    # The largest first, so that the last to finish is a short one.
    for unit in sorted(contents, key=lambda unit: (-sum(each.stat().st_size for each in contents[unit]), unit)):
        if contents[unit] & wanted:
            wanted -= contents[unit]
            print(unit)
    for source in sorted(wanted):
        print(f"lint: no target of the build has {source}", file=sys.stderr)
    return 1 if wanted else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), {Path(each).resolve() for each in sys.argv[2:]}))
