"""Each folder includes only what its layer allows."""

import os
import re
import unittest
from pathlib import Path

ROOT = Path(os.environ["SOURCE_ROOT"])

# From the bottom up. A folder may include itself, and those listed for it.
RECORDING = ["base", "stacks", "profiler/format", "profiler/recorder"]
ALLOWED = {
    "base": [],
    "stacks": ["base"],
    "profiler/format": ["base"],
    "profiler/inference": [],
    "profiler/recorder": ["base", "profiler/format", "profiler/inference"],
    "profiler/analysis": ["base", "profiler/format", "profiler/inference"],
    "profiler/export": ["base", "profiler/format", "profiler/analysis"],
    "profiler/cli": ["base", "profiler/format", "profiler/analysis", "profiler/export"],
    "sched": RECORDING,
    "runtime": RECORDING + ["sched"],
    "toolchain": ["base", "stacks", "profiler/recorder", "profiler/analysis", "profiler/export"],
    "examples": [],
    "bench": [],
}
USERS = ["examples", "bench"]
PUBLIC = {
    str(header.relative_to(folder)): header for folder in ROOT.glob("*/include") for header in folder.rglob("*.hpp")
}
LIBRARIES = re.compile(r"boost/|liburing|mimalloc|elfutils/|libelf|CLI/|fmt/|nlohmann/|zlib")


def layer_of(path):
    return next((layer for layer in ALLOWED if path.is_relative_to(ROOT / layer)), None)


def includes(text):
    return re.findall(r'^\s*#\s*include\s*([<"])([^>"]+)', text, re.MULTILINE)


def violations(path, text):
    layer = layer_of(path)
    for bracket, name in includes(text):
        if bracket == '"':
            target = next((each.resolve() for each in (ROOT / name, path.parent / name) if each.exists()), ROOT / name)
        else:
            target = PUBLIC.get(name)
        if path in PUBLIC.values() and (bracket == '"' or LIBRARIES.match(name)):
            yield f"the public header {path} includes {name}, which users do not have"
        elif target is None or layer_of(target) == layer:
            continue
        elif layer in USERS:
            if name not in PUBLIC or "/detail/" in name:
                yield f"{path} includes {name}, which is not public"
        elif layer_of(target) not in ALLOWED[layer]:
            yield f"{path} includes {name}, which {layer} may not see"


class Layers(unittest.TestCase):
    def sources(self):
        folders = {ROOT / layer.split("/")[0] for layer in ALLOWED}
        return [path for folder in folders for path in folder.rglob("*") if path.suffix in (".cpp", ".hpp", ".S")]

    def test_every_source_is_in_a_layer_and_keeps_to_it(self):
        sources = self.sources()
        self.assertGreater(len(sources), 100)
        self.assertEqual([path for path in sources if layer_of(path) is None], [])
        self.assertEqual([found for path in sources for found in violations(path, path.read_text())], [])

    def test_the_check_notices_each_kind_of_violation(self):
        for path, line in [
            ("base/x.cpp", '#include "sched/worker.hpp"'),
            ("sched/x.cpp", "#include <ldb/mutex.hpp>"),
            ("profiler/recorder/x.cpp", '#include "../../sched/worker.hpp"'),
            ("profiler/analysis/x.cpp", '#include "profiler/recorder/recorder.hpp"'),
            ("runtime/x.cpp", '#include "profiler/analysis/anything.hpp"'),
            ("runtime/include/ldb/mutex.hpp", "#include <liburing.h>"),
            ("examples/x.cpp", '#include "base/clock.hpp"'),
            ("bench/x.cpp", "#include <ldb/detail/spin_lock.hpp>"),
        ]:
            with self.subTest(path):
                self.assertEqual(len(list(violations(ROOT / path, line))), 1)

    def test_assembly_stays_in_its_architectures_folder(self):
        instruction = re.compile(r'\basm\s*(volatile)?\s*\(\s*"[^"]')
        with_assembly = [path for path in self.sources() if path.suffix == ".S" or instruction.search(path.read_text())]
        self.assertNotEqual(with_assembly, [])
        self.assertEqual([path for path in with_assembly if path.parent.name != "x86_64"], [])


if __name__ == "__main__":
    unittest.main()
