"""On overlayfs, MMAP2 and stat() may give different inodes for one file."""

import re

import pytest

from support import peer, run

OVERLAY = """
modprobe overlay
mkdir -p /tmp/lower /tmp/layers /tmp/merged
mount -t tmpfs lower /tmp/lower
mount -t tmpfs layers /tmp/layers
mkdir /tmp/layers/upper /tmp/layers/work
cp /bin/puppet /tmp/lower/server
mount -t overlay overlay /tmp/merged \
    -o lowerdir=/tmp/lower,upperdir=/tmp/layers/upper,workdir=/tmp/layers/work,xino={xino}
{change}
export XDG_CACHE_HOME=/tmp/cache-$$
start_recorder -a -F 99
"""
SETUPS = pytest.mark.parametrize("xino, change", [("on", ""), ("off", "touch /tmp/merged/server")],
                                 ids=["xino", "copied up"])


def build_ids():
    listed = run(peer("perf-new"), "buildid-list", "-f", "-i", "perf.data").stdout
    return [line.split()[0] for line in listed.splitlines() if line.endswith("/merged/server")]


def check_it_was_kept(guest, cache):
    notes = run("readelf", "-n", guest.workload("puppet")).stdout
    assert build_ids() == re.findall(r"Build ID: (\w+)", notes) and "/tmp/merged/server" in cache


@SETUPS
@pytest.mark.guests("x86-5.10", "x86-6.1", "arm-6.12", "x86-current")
def test_a_running_binary_gets_its_build_id_and_its_copy(guest, xino, change):
    script = OVERLAY.format(xino=xino, change=change) + """
        start_puppet sh -c 'exec /tmp/merged/server'
        stop_recorder
        perfreel cache"""
    check_it_was_kept(guest, guest.run(script, "puppet").stdout)


@SETUPS
@pytest.mark.guests("x86-5.10", "x86-6.1", "x86-current")
def test_so_does_one_that_has_exited(guest, xino, change):
    script = OVERLAY.format(xino=xino, change=change) + """
        kill -STOP $recorder
        /tmp/merged/server </dev/null
        kill -CONT $recorder
        stop_recorder
        perfreel cache"""
    check_it_was_kept(guest, guest.run(script, "puppet").stdout)


@pytest.mark.guests("x86-5.10", "x86-6.1", "arm-6.12", "x86-current")
def test_a_file_that_replaced_it_is_not_taken_for_it(guest):
    script = OVERLAY.format(xino="on", change="") + """
        kill -STOP $recorder
        /tmp/merged/server </dev/null
        cp /bin/spin /tmp/merged/new
        mv /tmp/merged/new /tmp/merged/server
        kill -CONT $recorder
        stop_recorder"""
    guest.run(script, "puppet", "spin")
    assert build_ids() == []
