"""With --strict-skips, as in CI, a skipped test fails unless its reason is listed here."""

import pytest

ALLOWED = {
    "the public circuit files are not here",  # they are not ours to ship
    'needs the "libraries" extra',  # RLlib would take minutes to install and run
    "needs BenchMARL, and so an older TorchRL",
    "only POSIX limits a file's size",  # on Windows
}


def pytest_addoption(parser):
    parser.addoption("--strict-skips", action="store_true", help="fail a test that skips for an unlisted reason")


def judged(report, config):
    if report.skipped and config.getoption("--strict-skips") and not hasattr(report, "wasxfail"):
        reason = report.longrepr[2].removeprefix("Skipped: ")
        if reason not in ALLOWED:
            report.outcome, report.longrepr = "failed", f"Skipped for a reason that tests/skips.py lacks: {reason}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item):
    return judged((yield), item.config)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report(collector):
    return judged((yield), collector.config)
