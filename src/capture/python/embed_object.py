"""Makes the compiled BPF program a C array. Usage: embed_object.py OBJECT OUT.c"""

import sys
from pathlib import Path


def main(compiled: str, output: str) -> None:
    data = Path(compiled).read_bytes()
    Path(output).write_text(
        f"_Alignas(8) const unsigned char python_walk_object[] = {{{','.join(map(str, data))}}};\n"
        f"const unsigned python_walk_object_size = {len(data)};\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
