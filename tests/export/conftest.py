import contextlib

import pytest

from browser import Chromium, Firefox, find_chromium, find_firefox
from support import need


def started(kind, program, directory):
    need(program, f"{kind.__name__} is not installed; see tools/install-packages")
    return contextlib.closing(kind(program, directory))


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    with started(Chromium, find_chromium(), tmp_path_factory.mktemp("chromium")) as it:
        yield it


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    with started(Firefox, find_firefox(), tmp_path_factory.mktemp("firefox")) as it:
        yield it


# The sanitizers check what makes the page, and one browser is enough for that.
@pytest.fixture(params=["chromium", pytest.param("firefox", marks=pytest.mark.unsanitized)])
def browser(request):
    return request.getfixturevalue(request.param)
