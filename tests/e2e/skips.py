"""A plugin that fails each skip whose reason is not in the file that TALLY_ALLOWED_SKIPS names."""
import os
from pathlib import Path

import pytest


def refuse_unlisted_skip(report):
    path = os.environ.get("TALLY_ALLOWED_SKIPS")
    if not path or not report.skipped:
        return
    # An expected failure counts as a skip, and has no place on the list.
    if hasattr(report, "wasxfail"):
        reason = f"expected to fail: {report.wasxfail}"
        del report.wasxfail
    else:
        reason = report.longrepr[2].removeprefix("Skipped: ")
    allowed = [line for line in Path(path).read_text().splitlines() if line[:1] not in ("", "#")]
    if reason not in allowed:
        report.outcome = "failed"
        report.longrepr = f"skipped for a reason that {path} does not list: {reason}"


@pytest.hookimpl(hookwrapper=True, tryfirst=True)  # around the hook that judges xfail
def pytest_runtest_makereport():
    refuse_unlisted_skip((yield).get_result())


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report():
    refuse_unlisted_skip((yield).get_result())
