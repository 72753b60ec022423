"""Makes the page one file, and that file a C string. Usage: embed.py PAGE.html OUT.c OUT.d

The style sheet and the scripts take the place of the tags that name them. The scripts are modules
that become one, so they may import only with `import { ... } from './NAME.js';`, and their
top-level names must all differ.
"""

import base64
import hashlib
import re
import sys
from pathlib import Path

IMPORT = re.compile(r"^import \{[^}]*\} from '\./([\w.]+)';\n", re.M)
sources: list[Path] = []


def read(path: Path) -> str:
    sources.append(path)
    return path.read_text(encoding="utf-8")


def bundle(path: Path) -> str:
    """The module, after those of its imports that have not been given yet."""
    if path in sources:
        return ""
    text = read(path)
    imported = "".join(bundle(path.with_name(name)) for name in IMPORT.findall(text))
    return imported + re.sub(r"^export ", "", IMPORT.sub("", text), flags=re.M)


def permit(text: str) -> str:
    """The words with which a content security policy allows just this script or style."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def assemble(path: Path) -> str:
    style, script = read(path.with_name("page.css")), bundle(path.with_name("main.js"))
    return (read(path)
            .replace("script-src 'self'", f"script-src {permit(script)}")
            .replace("style-src 'self'", f"style-src {permit(style)}")
            .replace('<link rel="stylesheet" href="page.css">', f"<style>{style}</style>")
            .replace(' src="main.js">', f">{script}"))


def c_array(name: str, text: str) -> str:
    numbers = ",".join(f"'\\{byte:o}'" for byte in text.encode() + b"\0")
    return f"const char {name}[] = {{{numbers}}};\n"


def main(page: str, output: str, dependencies: str) -> None:
    start, end = assemble(Path(page)).split("<!-- profile -->\n")
    Path(output).write_text(c_array("html_page_start", start) + c_array("html_page_end", end))
    paths = " ".join(str(path).replace(" ", "\\ ") for path in sources)
    Path(dependencies).write_text(f"{output}: {paths}\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
