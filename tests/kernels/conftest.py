"""Runs each test that takes `guest` in each of its guests, booting every guest once."""

import pytest

from guest import EVERY_KERNEL, MACHINES, Guest


def pytest_addoption(parser):
    parser.addoption("--guest", action="append", choices=MACHINES, help="run its tests alone")


def pytest_generate_tests(metafunc):
    if "guest" in metafunc.fixturenames:
        marker = metafunc.definition.get_closest_marker("guests")
        names = marker.args if marker else EVERY_KERNEL
        guests = [pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in names]
        metafunc.parametrize("guest", guests, indirect=True)


def guest_of(item):
    return item.callspec.params["guest"] if "guest" in item.fixturenames else ""


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    wanted = config.getoption("guest") or ["", *MACHINES]
    config.hook.pytest_deselected(items=[item for item in items if guest_of(item) not in wanted])
    items[:] = sorted((item for item in items if guest_of(item) in wanted), key=guest_of)


@pytest.fixture(scope="session")
def running_guests():
    guests = {}
    yield guests
    for each in guests.values():
        each.stop()


@pytest.fixture
def guest(request, running_guests, tmp_path_factory):
    if request.param not in running_guests:
        while running_guests:
            running_guests.popitem()[1].stop()
        running_guests[request.param] = Guest(request.param, tmp_path_factory.mktemp("guest"))
    return running_guests[request.param]
