"""The page in Chromium. After each test, nothing was logged and nothing but the page was fetched."""

import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from browser import CHROMIUM, Browser

SKIPPED = 77
TIMEOUT = 120
HOSTILE = "</script><img src=x onerror=hit=1><!--"


class Page(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = Path(tempfile.mkdtemp(prefix="ldb-html-"))
        cls.addClassCleanup(shutil.rmtree, cls.folder)
        subprocess.run([os.environ["HTML_SAMPLES"], cls.folder], check=True, timeout=TIMEOUT)
        cls.browser = Browser()
        cls.addClassCleanup(cls.browser.close)

    def open(self, name, **look):
        page = (self.folder / f"{name}.html").resolve()
        self.browser.open(page, **look)
        self.addCleanup(self.assert_was_quiet, page)
        return self.browser

    def assert_was_quiet(self, page):
        self.browser.evaluate("0")  # its answer comes after the events so far
        self.assertEqual(self.browser.problems, [])
        self.assertEqual([url for url in self.browser.requests if not url.startswith("data:")], [page.as_uri()])
        self.assertNotRegex(self.text("main"), r"NaN|undefined|Infinity|\bnull\b|\[object")

    def open_from_ldbprof(self, trace, **variables):
        command = [os.environ["LDBPROF"], "report", trace, "--html", self.folder / "written.html"]
        subprocess.run(command, env=os.environ | variables, check=True, capture_output=True, timeout=TIMEOUT)
        return self.open("written")

    def text(self, selector):
        return "\n".join(self.browser.texts(selector))

    def sections(self):
        return self.browser.each("section", "it.id")

    def assert_fits_the_window(self):
        self.assertTrue(self.browser.evaluate("document.documentElement.scrollWidth <= innerWidth"))

    def test_the_answer_comes_first_and_every_section_is_drawn(self):
        page = self.open("busy")
        self.assertEqual(self.sections(), ["answer", "latency", "requests", "flame", "graph", "zones"])
        self.assertRegex(self.text("#answer"), r'(?s)\d+%write_rows\(\).*holding "db".*snapshot.*Next step\w+')
        self.assertEqual(len(page.texts(".dot")), len(page.texts(".request")))
        self.assertEqual(len(page.texts("#over-time path")), 3)
        self.assertNotEqual(page.texts("#distribution .slow"), [])
        if shutil.which("dot"):
            self.assertRegex(self.text(".node.suffered"), r"lock · suffered \d+%handle\(\)")
            self.assertRegex(self.text(".edge.caused"), r"caused \d+%")
        self.assert_fits_the_window()

    def test_a_cause_leads_to_its_requests_and_a_request_to_its_timeline(self):
        page = self.open("busy")
        everything = page.texts(".request")
        for rank, (cause, name, count) in enumerate([("write_rows", "SET", 12), ("compact", "GET", 6)]):
            page.click(".cause > button", rank)
            self.assertEqual(len(page.texts(".request")), count)
            self.assertEqual(len(page.texts(".dot:not(.filtered)")), count)
            for row in page.texts(".request"):
                self.assertRegex(row, rf"^{name} .*% {cause}\(\)$")

        page.click("#show-all")
        self.assertEqual(page.texts(".request"), everything)
        page.click("#answer .button")
        page.click(".request", 5)
        number = page.each(".request", "it.dataset.id")[5]
        self.assertEqual(self.text("#timeline code"), f"ldbprof explain run.ldb --request {number}")
        self.assertRegex(self.text(".lanes"), r'waiting for a lock at handle\(\).*snapshot\(\): holding "db"')
        self.assertRegex(self.text(".lanes"), r'Calls of thread "snapshotter"snapshot\(\).*write_rows\(\)')

        # The call and the wait end together, so on one scale their right edges meet.
        edges = page.each(".lane .block", "[it.textContent, it.getBoundingClientRect().right]")
        wait = next(right for text, right in edges if text.startswith("waiting for a lock"))
        self.assertAlmostEqual(wait, edges[-1][1], delta=1)

    def test_a_dot_opens_its_request_even_if_it_was_filtered_out(self):
        page = self.open("busy")
        page.click(".cause > button", 1)
        slowest = page.each(".dot", "it.dataset.id")[-1]
        page.click(f'.dot[data-id="{slowest}"]')
        self.assertIn(f"Request {slowest},", self.text("#timeline h3"))
        self.assertEqual(page.each('.request[aria-current="true"]', "it.dataset.id"), [slowest])

    def test_the_flame_graph_tells_on_hover_and_zooms(self):
        page = self.open("busy")
        frames = "#flame-frames button"
        whole = page.texts(frames)
        index = next(index for index, text in enumerate(whole) if text.startswith("compact()"))
        page.hover(frames, index)
        self.assertRegex(self.text("#tip"), r"compact\(\)\d+% of the delay")
        page.click(frames, index)
        self.assertNotIn("write_rows", self.text(frames))
        page.click(frames, 0)
        self.assertEqual(page.texts(frames), whole)
        page.click("#flame-views button", 2)
        self.assertRegex(page.texts(frames)[1], "^SET")

    def test_the_keyboard_is_enough_in_a_narrow_dark_window(self):
        page = self.open("busy", width=800, dark=True)
        self.assert_fits_the_window()
        page.evaluate("document.querySelector('#answer .button').focus()")
        page.press("Enter")
        for _ in range(len(page.texts(".cause")) + 1):  # past the other causes and "Show all"
            page.press("Tab")
        page.press("ArrowDown")
        page.press("Enter")
        self.assertEqual(page.each(".request", "it.ariaCurrent").index("true"), 1)

    def test_hostile_names_stay_text(self):
        page = self.open("hostile", width=800)
        page.click("#answer .button")
        page.click("#graph summary")
        page.hover("#flame-frames button", 1)
        places = ["h1", "#answer h2", "#answer .parts", "#names", ".cause", ".request", ".lane.calls", "#timeline h3"]
        for place in places + ["#flame-frames", "#graph table", "#zones", "#tip"]:
            self.assertIn(HOSTILE, self.text(place), place)
        self.assertIn(r"\n\x1b[1m\xff&lt;{{script}}", page.evaluate("document.title"))
        self.assertEqual(page.evaluate("[document.images.length, document.scripts.length]"), [0, 2])
        self.assertFalse(page.evaluate("'hit' in window"))
        self.assert_fits_the_window()

    def test_the_policy_refuses_markup_and_fetches(self):
        self.browser.open(self.folder / "empty.html")
        with self.assertRaisesRegex(RuntimeError, "TrustedHTML"):
            self.browser.evaluate("document.body.innerHTML = '<b>'")
        refusal = self.browser.evaluate(
            """new Promise((resolve) => {
                document.addEventListener('securitypolicyviolation', (event) => {
                    if (event.effectiveDirective === 'connect-src') resolve(event.disposition);
                });
                fetch('data:,text').then(() => resolve('fetched'), () => {});
            })"""
        )
        self.assertEqual(refusal, "enforce")

    def test_a_vast_report_says_what_it_leaves_out(self):
        page = self.open("vast")
        page.click("#cause-list > .link")
        self.assertRegex(self.text("#cause-list"), r"Left out: \d+ smaller causes")
        page.click("#graph-views button", 1)
        self.assertRegex(self.text("#graph"), r"Left out: \d+ places .* ldbprof graph draws all")
        self.assertIn("narrow frames", self.text("#flame"))
        self.assertIn("a sample", self.text("#request-count"))
        page.click("#timeline summary")
        self.assertIn("short steps, mostly", self.text("#timeline table"))

    def test_no_slow_request(self):
        self.open("calm")
        self.assertIn("No request took over 1 ms", self.text("#answer"))
        self.assertEqual(self.sections(), ["answer", "latency", "requests", "graph"])

    def test_no_requests(self):
        self.open("untagged")
        self.assertIn("ldb::request", self.text("#answer"))
        self.assertIn("sleep rest()", self.text("#graph table"))

    def test_no_events(self):
        self.open("empty")
        self.assertEqual(self.sections(), ["answer"])

    def test_lost_events(self):
        self.open("lossy")
        self.assertIn("1,234 events lost", self.text("header"))
        self.assertIn("LDB_BUFFER", self.text("#notes"))

    def test_a_trace_that_was_cut_short(self):
        cut = self.folder / "cut.ldb"
        cut.write_bytes((self.folder / "busy.ldb").read_bytes()[:-5])
        self.open_from_ldbprof(cut)
        self.assertIn("cut short", self.text("#notes"))

    def test_without_graphviz_the_graph_is_a_table(self):
        page = self.open_from_ldbprof(self.folder / "single.ldb", PATH="/nonexistent")
        self.assertEqual(page.texts("#graph svg"), [])
        self.assertRegex(self.text("#graph table"), r"lock.*100%")


if __name__ == "__main__":
    if not CHROMIUM:
        print("chromium is not on the PATH, so the page is not tested. Install Debian's chromium.")
        sys.exit(SKIPPED)
    unittest.main()
