"""Checks that nothing that failed, or did not run, is counted as passed."""

import json
import tempfile
import unittest
from pathlib import Path

from count_tests import Event, report_on

SUCCESS = {"finished": {"overallSuccess": True}}


class CountTest(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def result(self, cases: str, status: str = "PASSED") -> Event:
        report = self.folder / "report.xml"
        report.write_text(f"<testsuite>{cases}</testsuite>")
        output = {"name": "test.xml", "uri": report.as_uri()}
        return {
            "id": {"testResult": {"label": "//:ran"}},
            "testResult": {"status": status, "testActionOutput": [output]},
        }

    def report(self, *events: Event) -> list[str]:
        text = "\n".join(map(json.dumps, events))
        (self.folder / "run.json").write_text(text)
        return list(report_on(self.folder))

    def test_skipped_cases_are_listed_with_their_reason(self) -> None:
        skip = '<testcase><skipped message="a.cc:1&#10;no tool"/></testcase>'
        self.assertEqual(
            self.report(self.result("<testcase/>" + 2 * skip), SUCCESS),
            ["Skipped in //:ran (2): no tool", "1 passed, 0 failed, 2 skipped"],
        )

    def test_a_target_with_no_result_is_skipped(self) -> None:
        (self.folder / "tests.xml").write_text(
            '<query><rule name="//:ran"/><rule name="//:other"/>'
            '<rule name="//:cuda"><list name="tags"><string value="gpu"/>'
            "</list></rule></query>"
        )
        self.assertEqual(
            self.report(self.result("<testcase/>"), SUCCESS),
            [
                "Skipped in //:cuda (1): the whole target needs a GPU",
                "Skipped in //:other (1): no stage ran the target",
                "1 passed, 0 failed, 2 skipped",
            ],
        )

    def test_a_process_that_fails_after_its_cases_is_a_failure(self) -> None:
        self.assertEqual(
            self.report(self.result("<testcase/>", "FAILED")),
            ["1 passed, 1 failed, 0 skipped"],
        )

    def test_a_target_that_does_not_build_is_a_failure(self) -> None:
        (self.folder / "tests.xml").write_text(
            '<query><rule name="//:broken"/></query>'
        )
        broken = {
            "id": {"targetCompleted": {"label": "//:broken"}},
            "completed": {},
        }
        self.assertEqual(self.report(broken), ["0 passed, 1 failed, 0 skipped"])

    def test_a_run_that_does_not_finish_is_a_failure(self) -> None:
        self.assertEqual(self.report(), ["0 passed, 1 failed, 0 skipped"])


if __name__ == "__main__":
    unittest.main()
