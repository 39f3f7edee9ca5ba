"""Lets CTest run a file in parts, and tells it when none of a file's tests could run."""

SKIPPED = 77


def pytest_addoption(parser):
    parser.addoption(
        "--part", default="1/1", help="with 2/4, run every fourth test from the second"
    )


def pytest_collection_modifyitems(config, items):
    part, count = map(int, config.getoption("part").split("/"))
    items[:] = items[part - 1 :: count]


def pytest_sessionfinish(session, exitstatus):
    outcomes = session.config.pluginmanager.get_plugin("terminalreporter").stats
    if exitstatus in (0, 5) and outcomes.get("skipped") and not outcomes.get("passed"):
        session.exitstatus = SKIPPED
