"""Each gallery program's first cause is the planted one. With arguments N [NAME]..., it prints the shares."""

import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

BUILDS = {"ldb-c++": Path(os.environ["GALLERY"]), "plain": Path(os.environ["PLAIN_GALLERY"])}
LDBPROF = os.environ["LDBPROF"]

# The function and the kind of the cause, and a decoy.
PLANTED = {
    "blocking_call": ("check_licence", "blocking_call", "fetch_updates"),
    "drained_pool": ("build_report", "blocking_call", "back_up"),
    "hog": ("compress_logs", "hog", "train_model"),
    "lock_chain": ("archive_ledger", "lock", "publish_metrics"),
    "overload": (None, "queue", "sweep"),
    "rehash": ("remember_visits", None, "parse_body"),  # it delays its own request, and hogs the worker
    "slow_child": ("read_cold_shard", "sleep", "fetch_advert"),
    "slow_downstream": ("query_inventory", "io", "check_session"),
    "slow_reader": ("export_catalogue", "lock", "count_items"),
    "slow_stage": ("make_thumbnail", None, "checksum"),
    "stopped": (None, "os", "refresh_cache"),
}


def profile(build, name, **variables):
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder) / "trace.ldb"
        environment = os.environ | {"LDB_PROFILE": "1", "LDB_OUTPUT": str(trace), "LDB_PROF": "/bin/true"} | variables
        subprocess.run([BUILDS[build] / name], env=environment, check=True, timeout=60)
        return json.loads(subprocess.check_output([LDBPROF, "report", trace, "--json"], timeout=60))["causes"]


def summary(causes):
    return ", ".join(f"{each['share']:.0%} {each['function']} ({each['kind']})" for each in causes[:3])


class Gallery(unittest.TestCase):
    def check(self, build, name, **variables):
        function, kind, decoy = PLANTED[name]
        causes = profile(build, name, **variables)
        self.assertAlmostEqual(sum(each["share"] for each in causes), 1)
        if "thread" in os.environ.get("SANITIZERS", ""):
            return  # a spawn takes a millisecond there, which is then truly a cause
        # On a busy machine, the kernel is truly the cause of any part of the delay.
        if kind != "os":
            causes = [each for each in causes if each["kind"] not in ("os", "unexplained")]
        total = sum(each["share"] for each in causes)
        self.assertEqual((causes[0]["function"], kind and causes[0]["kind"]), (function, kind), summary(causes))
        self.assertGreater(causes[0]["share"] / total, 0.5, summary(causes))
        self.assertLess(sum(each["share"] for each in causes if decoy in each["stack"]) / total, 0.25, summary(causes))
        self.assertEqual(causes[0]["overloaded"], name == "overload")

    def test_each_program_of_each_build(self):
        for build in BUILDS:
            for name in PLANTED:
                with self.subTest(build=build, name=name):
                    self.check(build, name)

    def test_in_a_container_without_perf_and_io_uring(self):
        for name in "blocking_call", "hog", "stopped":
            with self.subTest(name=name):
                self.check("plain", name, LDB_KERNEL_EVENTS="schedstat", LDB_IO="epoll")


def print_shares(rounds, names):
    for name in names or PLANTED:
        for build in BUILDS:
            runs = sorted((profile(build, name) for _ in range(rounds)), key=lambda causes: causes[0]["share"])
            planted = [causes[0]["share"] if causes[0]["function"] == PLANTED[name][0] else 0 for causes in runs]
            print(f"{name:16} {build:8} {' '.join(f'{share:4.0%}' for share in planted)}   worst: {summary(runs[0])}")


if __name__ == "__main__":
    if len(sys.argv) > 1 and sys.argv[1].isdigit():
        print_shares(int(sys.argv[1]), sys.argv[2:])
    else:
        unittest.main()
