"""`stat` on the emulated Arm PMU, which has cycles, instructions and six general counters."""

import json

import pytest

pytestmark = pytest.mark.guests("big-little-5.10", "big-little-6.1", "big-little-6.12")


def stat(guest, flags, command):
    text = guest.run(f"perfreel stat -j {flags} -- {command}", "spin").stderr
    return [json.loads(line) for line in text.splitlines() if line.startswith("{")]


def count(row):
    return float(row["counter-value"])


@pytest.mark.parametrize("cpu", [0, 1])
def test_time_on_the_other_kind_of_core_is_not_scaled_up(guest, cpu):
    script = f"sh -c 'taskset -c {cpu} spin 200; taskset -c {1 - cpu} spin 20'"
    clock, *cycles = stat(guest, "-e task-clock,cycles", script)
    assert [row["event"] for row in cycles] == [f"armv8_cortex_a{n}/cycles/" for n in (53, 72)]
    assert count(cycles[cpu]) > count(cycles[1 - cpu]) > 0
    # The emulator's cycles are nanoseconds.
    assert sum(map(count, cycles)) == pytest.approx(count(clock) * 1e6, rel=0.2)


def test_more_events_than_counters_are_multiplexed_and_scaled(guest):
    events = "-C 0 -e " + ",".join(["armv8_cortex_a53/cpu_cycles/"] * 14)
    scaled = stat(guest, events, "taskset -c 0 spin 300")
    raw = stat(guest, f"--no-scale {events}", "taskset -c 0 spin 300")
    assert len(scaled) == 14 and all(0 < row["pcnt-running"] < 90 for row in scaled + raw)
    for row in scaled:
        enabled = row["event-runtime"] * 100 / row["pcnt-running"]
        assert count(row) == pytest.approx(enabled, rel=0.25)
    for row in raw:
        assert count(row) == pytest.approx(row["event-runtime"], rel=0.25)


def test_a_group_that_is_too_large_is_refused_unless_it_is_weak(guest):
    group = "{" + ",".join(["armv8_cortex_a53/cpu_cycles/"] * 9) + "}"
    result = guest.run(f"perfreel stat -C 0 -e '{group}' true", status=2)
    assert "does not fit in its group" in result.stderr
    rows = stat(guest, f"-C 0 -e '{group}:W'", "taskset -c 0 spin 100")
    assert len(rows) == 9 and all(count(row) > 0 for row in rows)


@pytest.mark.guests("arm-icount-6.1")
def test_instructions_follow_the_work_and_give_a_ratio(guest):
    (_, few), (cycles, many) = (stat(guest, "-e cycles:u,instructions:u", f"spin {millions}")
                                for millions in (10, 30))
    per_round = (count(many) - count(few)) / 20e6
    assert 3 <= round(per_round) <= 8 and per_round == pytest.approx(round(per_round), abs=0.05)
    assert many["metric-unit"] == "insn per cycle"
    assert many["metric-value"] == pytest.approx(count(many) / count(cycles), abs=1e-5)
