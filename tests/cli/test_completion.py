"""Completion, in the real shells."""

import os
import re

import pytest

from support import BUILD, peer, perfreel, run

pytestmark = pytest.mark.unsanitized

FILES = BUILD / "packaging"
# Types the line and a Tab into an interactive zsh, and then has it say what the line has become.
ZSH = r"""
zmodload zsh/zpty
zpty shell zsh -f
zpty -w shell "fpath=(${(q)1} \$fpath); autoload compinit; compinit -uD
    show() { print \"<\"\"<\$BUFFER>\"\">\" }; zle -N show; bindkey '^T' show"
zpty -w -n shell "$2"$'\t\C-t'
zpty -r shell output '*<<*>>*'
print -r -- ${${output##*<<}%%>>*}
"""


def complete(shell, line):
    """The last word of the line, once it is completed."""
    options = {"env": {**os.environ, "PATH": f"{BUILD}:{os.environ['PATH']}", "TERM": "xterm"}}
    if shell == "zsh":
        return run(peer("zsh"), "-fc", ZSH, "zsh", FILES, line, timeout=30,
                   **options).stdout.split()[-1].rstrip("=")
    if shell == "fish":
        script = "source $argv[1]; complete -C $argv[2]"
        return run(peer("fish"), "-c", script, FILES / "perfreel.fish", line,
                   **options).stdout.split()[0]
    script = ('. "$0"; COMP_WORDS=($1); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); '
              '_perfreel perfreel "" "${COMP_WORDS[-2]}"; echo $COMPREPLY')
    return run("bash", "-O", "extglob", "-c", script, FILES / "perfreel", line,
               **options).stdout.strip()


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_commands_flags_and_events_are_completed(shell):
    for line, word in [("annot", "annotate"), ("inject --outp", "--output"),
                       ("sched timeh", "timehist"), ("record -z --waker", "--waker-stacks"),
                       ("stat -e task-cl", "task-clock")]:
        assert complete(shell, f"perfreel {line}") == word


@pytest.mark.parametrize("name", ["perfreel", "_perfreel", "perfreel.fish"])
def test_every_command_and_flag_is_there(name):
    words = set(re.findall(r"\w[\w-]*", (FILES / name).read_text()))
    for command in re.findall(r"^  (\S+)", perfreel("help").stdout, re.MULTILINE):
        flags = re.findall(r"^ +(?:-\w, )?--([\w-]+)", perfreel("help", command).stdout, re.M)
        assert {command, *flags} <= words
