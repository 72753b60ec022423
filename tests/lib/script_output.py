"""Runs `script`, and parses the stacks that it prints."""

import re
from collections import namedtuple

from support import perfreel

Frame = namedtuple("Frame", "name dso")


def frames_in(text):
    """The stacks in the output of `script -F ip,sym,dso`, each from its root to its leaf."""
    line = re.compile(r"^\s+[0-9a-f]+ (.*) \((?!deleted)(.*)\)$", re.M)
    return [[Frame(*fields) for fields in reversed(line.findall(block))]
            for block in text.split("\n\n") if block.strip()]


def stacks(path, *flags, **options):
    """Each sample's stack as a list of function names, from the root."""
    text = perfreel("script", "-i", path, "-F", "ip,sym,dso", *flags, **options).stdout
    return [[frame.name for frame in stack] for stack in frames_in(text)]


def leaves(path, *flags, **options):
    return [stack[-1] for stack in stacks(path, *flags, **options)]


def samples(*flags):
    """Each sample as (comm, period, "root;...;leaf"). A made-up function is named by its DSO."""
    found = []
    text = perfreel("script", "-F", "comm,period,ip,sym,dso", *flags).stdout
    for head, *lines in (block.splitlines() for block in text.split("\n\n")[:-1]):
        frames = (re.fullmatch(r"\s+\w+ (.*) \((?:/made/)?(.*)\)", line) for line in lines)
        names = [frame[2] if frame[1] == "[unknown]" else frame[1] for frame in frames]
        found.append((head.split()[0], int(head.split()[1]), ";".join(reversed(names))))
    return found
