"""Lists the tests that did not run, and prints `N passed, N failed, N skipped`.

Usage: count_tests.py FOLDER

FOLDER holds one --build_event_json_file for each run of `bazel test`. Reading
those, rather than bazel-testlogs, leaves out the results of earlier runs. It
may also hold tests.xml, from `bazel query --output=xml`. Each target there that
has no result counts as one skipped case.
"""

import dataclasses
import json
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse
from xml.etree import ElementTree

Event = dict[str, Any]


@dataclasses.dataclass
class Tally:
    """What the runs that have been read so far came to."""

    passed: int = 0
    failed: int = 0
    # The number of cases, for each target and reason.
    skipped: Counter[tuple[str, str]] = dataclasses.field(
        default_factory=Counter
    )
    # The targets that have a result, or failed to build.
    seen: set[str] = dataclasses.field(default_factory=set)

    def add_case(self, target: str, case: ElementTree.Element) -> None:
        """Counts one <testcase> of a JUnit report."""
        skip = case.find("skipped")
        if case.find("failure") is not None or case.find("error") is not None:
            self.failed += 1
        elif skip is not None:
            # googletest puts the file and the line before the reason.
            lines = skip.get("message", "").strip().splitlines()
            self.skipped[target, lines[-1] if lines else "no reason given"] += 1
        elif case.get("status") == "notrun":
            self.skipped[target, "it is disabled"] += 1
        else:
            self.passed += 1

    def add_process(self, target: str, result: Event) -> None:
        """Counts the cases that one test process ran."""
        failed_before = self.failed
        for output in result.get("testActionOutput", []):
            if output["name"] != "test.xml":
                continue
            try:
                report = ElementTree.parse(
                    unquote(urlparse(output["uri"]).path)
                )
            except (OSError, ElementTree.ParseError):
                self.failed += 1
            else:
                for case in report.iter("testcase"):
                    self.add_case(target, case)
        # A process can fail after all its cases passed, as it does for a leak.
        if result.get("status") != "PASSED" and self.failed == failed_before:
            self.failed += 1

    def add_run(self, events: list[Event]) -> None:
        """Counts a run of Bazel. A target that did not build is one failure."""
        failed_before = self.failed
        for event in events:
            if "testResult" in event:
                target = event["id"]["testResult"]["label"]
                self.add_process(target, event["testResult"])
                self.seen.add(target)
            elif "completed" in event and not event["completed"].get("success"):
                self.failed += 1
                self.seen.add(event["id"]["targetCompleted"]["label"])
        finished = any(
            event.get("finished", {}).get("overallSuccess") for event in events
        )
        if not finished and self.failed == failed_before:
            self.failed += 1

    def add_missing(self, query: ElementTree.Element) -> None:
        """Counts the targets of a query that no run has reached."""
        for rule in query.iter("rule"):
            target = rule.attrib["name"]
            if target in self.seen:
                continue
            tags = {
                t.get("value") for t in rule.findall("list[@name='tags']/*")
            }
            if "gpu" in tags:
                reason = "the whole target needs a GPU"
            elif "requires-network" in tags:
                reason = "the whole target needs the network"
            else:
                reason = "no stage ran the target"
            self.skipped[target, reason] += 1


def report_on(folder: Path) -> Iterator[str]:
    """Yields a line for each group of skipped cases, and then the totals."""
    tally = Tally()
    for path in folder.glob("*.json"):
        lines = path.read_text(encoding="utf-8").splitlines()
        tally.add_run([json.loads(line) for line in lines])
    if (query := folder / "tests.xml").exists():
        try:
            tally.add_missing(ElementTree.parse(query).getroot())
        except ElementTree.ParseError:
            tally.failed += 1
    for (target, reason), count in sorted(tally.skipped.items()):
        yield f"Skipped in {target} ({count}): {reason}"
    yield (
        f"{tally.passed} passed, {tally.failed} failed, "
        f"{tally.skipped.total()} skipped"
    )


if __name__ == "__main__":
    print(*report_on(Path(sys.argv[1])), sep="\n")
