"""Advice on privilege works when it is followed, also at Debian's perf_event_paranoid=3."""

import pytest

pytestmark = pytest.mark.guests("x86-5.10", "x86-6.1", "arm-6.12", "x86-current")

CAPABILITIES = {"CAP_SYS_PTRACE": 19, "CAP_SYS_ADMIN": 21, "CAP_PERFMON": 38}


def record(guest, flags, *capabilities, level, status=0, setup=""):
    numbers = " ".join(str(CAPABILITIES[name]) for name in capabilities)
    return guest.run(f"""
        echo {level} >/proc/sys/kernel/perf_event_paranoid; {setup}
        HOME=/home/alice with-caps 1000 {numbers} -- perfreel record -o perf.data {flags} -- true
    """, "with-caps", "puppet", status=status).stderr


@pytest.mark.parametrize("level, flags", [(3, ""), (3, "-a"), (2, "-a")])
def test_the_advised_capability_is_enough(guest, level, flags):
    messages = record(guest, flags, level=level, status=1)
    (advised,) = (name for name in CAPABILITIES if name in messages)
    record(guest, flags, advised, level=level)
    assert level == 3 or advised == "CAP_PERFMON"


@pytest.mark.guests("x86-5.10", "x86-6.1")
def test_at_level_3_cap_perfmon_is_not_advised_to_who_has_it(guest):
    messages = record(guest, "", "CAP_PERFMON", level=3, status=1)
    assert "CAP_SYS_ADMIN" in messages and "CAP_PERFMON" not in messages


@pytest.mark.guests("x86-5.10", "x86-6.1", "arm-6.12")
@pytest.mark.parametrize("target", ["-p $puppet", "-a"])
def test_hidden_mappings_are_explained(guest, target):
    def has_maps():
        return "/bin/puppet" in "".join(guest.perf_lines("perf.data", "comm", "--show-mmap-events"))

    options = {"level": 2, "setup": "start_puppet"}
    assert "maps needs CAP_SYS_PTRACE" in record(guest, target, "CAP_PERFMON", **options)
    assert not has_maps()
    assert "PTRACE" not in record(guest, target, "CAP_PERFMON", "CAP_SYS_PTRACE", **options)
    assert has_maps()
