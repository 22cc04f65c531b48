"""A pytest plugin for the processes in which test.sh runs two tests at once."""

import fcntl
from pathlib import Path

import pytest

COSTLY_FIXTURES = ("qualification", "kittenmls")  # several files use them


@pytest.hookimpl(tryfirst=True)  # before xdist reads the groups
def pytest_collection_modifyitems(items):
    """The tests of a file, or of a costly fixture, stay in one process, so that what they share is made once."""
    for item in items:
        costly = [name for name in COSTLY_FIXTURES if name in item.fixturenames]
        group = costly[0] if costly else item.module.__name__
        item.add_marker(pytest.mark.xdist_group(group))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """A test that is marked `alone` waits for the other process's test to end, and holds up its next."""
    if not hasattr(item.config, "workerinput"):
        return (yield)
    shared_folder = Path(item.config.option.basetemp).parent
    with (shared_folder / "running.lock").open("w") as running:
        with (shared_folder / "next.lock").open("w") as next_in_line:  # or quick tests would overtake it for ever
            fcntl.flock(next_in_line, fcntl.LOCK_EX)
            fcntl.flock(running, fcntl.LOCK_EX if item.get_closest_marker("alone") else fcntl.LOCK_SH)
        try:
            return (yield)
        finally:
            fcntl.flock(running, fcntl.LOCK_UN)  # a forked child may still have the file open
