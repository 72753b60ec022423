"""The names of C++ that libiberty cannot read, and of assembly with labels."""

import os
import re
from pathlib import Path

from elf import addresses
from perfdata import Recording
from script_output import leaves
from support import run

BIAS = 0x550000000000
# Each has a construct that is newer than some libiberty, which may print more than this.
NEW_MANGLINGS = {
    "_ZN3app11constrainedITkSt8integraliEEvT_": "app::constrained<...>",
    "_ZN3app5autopITnDaLi3EEEvv": "app::autop<...>",
    "_ZN3app5needsIiQgtstT_Li1EEEvS1_": "app::needs<...>",
    "_ZNH3app4Self1fERS0_": "app::Self::f",
    "_ZNKSt6ranges4lessclIRiS2_Q20totally_ordered_withIT_T0_EEEbOS3_OS4_":
        "std::ranges::less::operator()<...>",
    "_Z3topITkSt8integraliEvT_.cold": "top<...>",
    "_ZN3app3BoxIiE3putITkSt8integrallEEvT_": "app::Box<int>::put<...>",
    "_ZN3app3BoxITnDaLi3EEC2Ev": "app::Box<...>::Box",
    "_ZThn8_N3app3BoxITnDaLi3EED1Ev": "non-virtual thunk to app::Box<...>::~Box",
    "_ZZN3app3runITkSt8integraliEEvT_ENKUlvE0_clEv":
        "app::run<...>(...)::{lambda...#2}::operator()",
    "_ZN12_GLOBAL__N_14pickIiQrqXcldtfp_4sizeENRSt8integralTNT_4typeEEEEvv":
        "(anonymous namespace)::pick<...>",
    "_ZN3app3BoxIiEF4peekERS1_Q1CIT_E": "app::Box<int>::peek",
    # No compiler writes these.
    "_ZN3app3BoxIYYYE3putEv": "app::Box<...>::...",
    "_ZN3app4deepI" + "1aI" * 5000 + "i" + "E" * 5001 + "Evv": "app::deep<...>::...",
    "_ZN3app4wideI" + "i" * 5000 + "E3getEv": "app::wide<...>::get",
}


def library(text):
    Path("code.s").write_text(text + '\n.section .note.GNU-stack, ""\n')
    run("cc", "-shared", "-nostdlib", "code.s", "-o", "code.so")
    recording = Recording(arch=os.uname().machine)
    recording.map_program("code.so", BIAS)
    return recording, addresses("code.so")


def test_a_name_that_libiberty_cannot_read_is_still_qualified():
    function = ".type {0}, %function; {0}: nop; .size {0}, . - {0}\n"
    recording, at = library("".join(map(function.format, NEW_MANGLINGS)))
    for name in NEW_MANGLINGS:
        recording.sample(BIAS + at[name])
    for found, right in zip(leaves(recording.save()), NEW_MANGLINGS.values(), strict=True):
        # A newer libiberty reads some of them itself, and marks a friend.
        assert re.fullmatch(re.escape(right).replace(r"\.\.\.", ".*"),
                            found.removesuffix("[friend]"))


def test_local_labels_do_not_hide_the_function_around_them():
    recording, at = library("""
        .type copy, %function
        copy: nop
        loop: nop
        tail: nop
        .size copy, . - copy
        outside: nop""")
    for name in ("copy", "loop", "tail", "outside"):
        recording.sample(BIAS + at[name])
    assert leaves(recording.save()) == ["copy", "copy", "copy", "outside"]
