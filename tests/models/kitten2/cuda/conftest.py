import contextlib

import pytest
from pretend_cuda import environment


@pytest.fixture(scope="session")
def children_have_the_device():
    """Processes that start inside its block have the pretend device, and import the named modules."""

    @contextlib.contextmanager
    def block(*modules):
        with pytest.MonkeyPatch.context() as patch:
            for name, value in environment("few_graphs", *modules).items():
                patch.setenv(name, value)
            yield

    return block
