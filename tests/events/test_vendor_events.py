"""Vendors' event names, on CPU models that libpfm4 is told to assume."""

import os
import platform
import re
from pathlib import Path

import pytest

from support import PERFREEL, need, need_recording, peer, perfreel, run


@pytest.fixture(autouse=True)
def on_x86():
    need(platform.machine() == "x86_64", "libpfm4 has only its own architecture's tables")
    need_recording()


def on(model, *arguments, **options):
    return perfreel(*arguments, env={**os.environ, "LIBPFM_FORCE_PMU": model}, **options)


def opened(model, command, event):
    """The type and config that reach the kernel, whatever it makes of them."""
    run(peer("strace"), "-o", "calls", "-X", "raw", "-e", "perf_event_open", PERFREEL, command,
        "-o", "out", "-e", event, "true", status=None,
        env={**os.environ, "LIBPFM_FORCE_PMU": model, "ASAN_OPTIONS": "detect_leaks=0"})
    return {int(config, 0) for config in
            re.findall(r"type=0x4, size=\w+, config=(\w+)", Path("calls").read_text())}


@pytest.mark.parametrize("command", ["stat", "record"])
@pytest.mark.parametrize("model", ["skl", "icx", "spr"])
def test_intels_names_give_the_manuals_codes(model, command):
    assert opened(model, command, "br_misp_retired.all_branches") == {0xc5}
    assert opened(model, command, "MEM_LOAD_RETIRED.L3_MISS:u") == {0x20d1}


@pytest.mark.parametrize("name, config", [
    ("ex_ret_brn", 0xc2), ("ex_ret_brn_misp", 0xc3), ("ex_ret_brn_tkn", 0xc4),
    ("ex_ret_brn_tkn_misp", 0xc5), ("ex_ret_brn_far", 0xc6), ("ex_ret_near_ret", 0xc8),
    ("ex_ret_near_ret_mispred", 0xc9), ("ex_ret_instr", 0xc0), ("ex_ret_ops", 0xc1),
    ("ex_ret_cond", 0xd1), ("ls_not_halted_cyc", 0x76), ("l2_cache_misses_from_dc_misses", 0x864),
    ("l2_cache_req_stat.ls_rd_blk_c", 0x864), ("l2_request_g1.rd_blk_l", 0x8060),
    ("ls_l1_d_tlb_miss.tlb_reload_4k_l2_hit", 0x145), ("retired_instructions", 0xc0),
])
def test_amds_events_go_by_perfs_names_too(name, config):
    assert opened("amd64_fam19h_zen3", "stat", name) == {config}


def test_list_shows_them_and_every_listed_family_parses():
    names = on("icx", "list", "--raw-dump", "br_misp_retired").stdout.split()
    assert "br_misp_retired.all_branches" in names and len(names) > 3
    text = on("icx", "stat", "-x,", "-e", ",".join(names), "true").stderr
    assert [line.split(",")[2] for line in text.splitlines()] == names
    assert "[Vendor event]" in on("icx", "list", "vendor").stdout


@pytest.mark.parametrize("name", ["br_misp_retired.all_branchs", "br_misp_retired.everything"])
def test_an_unknown_name_gets_the_nearest_ones(name):
    message = on("icx", "stat", "-e", name, "true", status=2).stderr
    nearest = re.findall(r"'(br_\w+\.\w+)'", message.split("did you mean")[1])
    assert len(nearest) == 3
    assert "branchs" not in name or nearest[0] == "br_misp_retired.all_branches"
