"""ldbprof report --html, without a browser."""

import json
import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

LDBPROF = os.path.abspath(os.environ["LDBPROF"])
TIMEOUT = 120


def data_of(page):
    return json.loads(re.search(r'<script id="data" type="application/json">([^<]*)</script>', page)[1])


class Command(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = Path(tempfile.mkdtemp(prefix="ldb-html-"))
        cls.addClassCleanup(shutil.rmtree, cls.folder)
        subprocess.run([os.environ["HTML_SAMPLES"], cls.folder], check=True, timeout=TIMEOUT)

    def report(self, *arguments, status=0, **variables):
        done = subprocess.run(
            [LDBPROF, "report", *arguments],
            cwd=self.folder,
            env=os.environ | variables,
            capture_output=True,
            encoding="utf-8",
            timeout=TIMEOUT,
        )
        self.assertEqual(done.returncode, status, done.stderr)
        return done

    def test_it_says_in_one_line_where_the_page_went_and_a_dash_is_the_standard_output(self):
        self.assertRegex(self.report("single.ldb", "--html", "out.html").stdout, r"\AWrote out\.html\..*\n\Z")
        page = (self.folder / "out.html").read_text("utf-8")
        self.assertTrue(page.startswith("<!DOCTYPE html>"))
        self.assertEqual(self.report("single.ldb", "--html", "-").stdout, page)

    def test_it_takes_slow(self):
        self.assertEqual(data_of(self.report("single.ldb", "--html", "-", "--slow", "1s").stdout)["causes"], [])

    def test_it_excludes_json(self):
        self.assertIn("excludes", self.report("single.ldb", "--html", "both.html", "--json", status=2).stderr)
        self.assertFalse((self.folder / "both.html").exists())

    def test_it_leaves_the_trace_alone_under_any_name(self):
        before = (self.folder / "single.ldb").read_bytes()
        (self.folder / "link.html").symlink_to("single.ldb")
        for name in ("single.ldb", "link.html"):
            self.report("single.ldb", "--html", name, status=2)
        self.assertEqual((self.folder / "single.ldb").read_bytes(), before)

    def test_an_error_names_its_cause_and_leaves_no_page(self):
        self.assertIn("No such file", self.report("single.ldb", "--html", "missing/out.html", status=2).stderr)
        self.assertIn("No such file", self.report("missing.ldb", "--html", "none.html", status=2).stderr)
        self.assertFalse((self.folder / "none.html").exists())

    def test_the_page_is_written_without_graphviz(self):
        done = self.report("single.ldb", "--html", "-", PATH="/nonexistent")
        self.assertIn("Install graphviz", done.stderr)
        self.assertNotEqual(data_of(done.stdout)["graph"]["whole"]["nodes"], [])

    def test_hostile_names_are_only_in_the_data_and_are_printable(self):
        hostile, busy = ((self.folder / f"{name}.html").read_text("utf-8") for name in ("hostile", "busy"))
        self.assertIn("</script>", data_of(hostile)["program"])
        self.assertNotRegex(hostile, r"\x1b|\\u001b|\ufffd")
        without_data = [re.sub(r'application/json">[^<]*', "", page) for page in (hostile, busy)]
        self.assertEqual(*without_data)

    def test_a_vast_report_is_cut_to_size_and_its_timelines_stay_whole(self):
        page = (self.folder / "vast.html").read_text("utf-8")
        self.assertLess(len(page), 300_000)
        for line in data_of(page)["timelines"]:
            self.assertLessEqual(len(line["spans"]), 101)
            self.assertEqual(sum(end - start for start, end, *_ in line["spans"]), line["length"])


if __name__ == "__main__":
    unittest.main()
