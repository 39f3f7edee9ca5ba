"""Tells CTest that a file was skipped when none of its tests could run."""

SKIPPED = 77


def pytest_sessionfinish(session, exitstatus):
    outcomes = session.config.pluginmanager.get_plugin("terminalreporter").stats
    if exitstatus in (0, 5) and outcomes.get("skipped") and not outcomes.get("passed"):
        session.exitstatus = SKIPPED
