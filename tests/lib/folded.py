"""The stacks of a recording as `convert --to folded` shows them."""

from collections import Counter

from support import perfreel


def folded(path="perf.data", *flags):
    """Counts the samples by stack, which is a tuple from the root, without the comm."""
    text = perfreel("convert", "--to", "folded", "--weight", "samples", "-i", path, *flags).stdout
    counts = Counter()
    for stack, count in (line.rsplit(" ", 1) for line in text.splitlines()):
        counts[tuple(stack.split(";")[1:])] += int(count)
    return counts


def heaviest(*arguments):
    return folded(*arguments).most_common(1)[0][0]
