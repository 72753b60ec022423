"""tools/check-layers, on made-up source trees."""

from pathlib import Path

import pytest

from support import ROOT, run

pytestmark = pytest.mark.unsanitized

VALID = {
    "include/perfreel.h": "#include <stdint.h>\n",
    "src/base/map.h": "#include <perfreel.h>\n",
    "src/format/record.h": '#include "base/map.h"\n/*\n#include "capture/ring.h"\n*/\n',
    "src/events/spec.h": '#include "format/record.h"\n',
    "src/capture/ring.h": '#include "events/spec.h"\n#include "base/map.h"\n',
    "cli/flags.h": '#include "capture/ring.h"\n',
    "cli/main.c": '#include "flags.h"\n',
    "examples/count.c": "#include <perfreel.h>\n",
}


def problems(files, status=1):
    for name, text in (VALID | files).items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    return run(ROOT / "tools/check-layers", ".", status=status).stderr.splitlines()


def test_includes_that_go_down_pass():
    assert problems({}, status=0) == []


@pytest.mark.parametrize("source, layer, include, header", [
    ("src/events/open.c", "events", '"capture/ring.h"', "src/capture/ring.h"),
    ("src/base/deep/a.c", "base", "<format/record.h>", "src/format/record.h"),
    ("src/base/a.c", "base", '"../format/record.h"', "src/format/record.h"),
    ("src/profile/a.c", "profile", '"format/record.h"', "src/format/record.h"),
    ("src/analysis/a.c", "analysis", '"events/spec.h"', "src/events/spec.h"),
    ("src/api/a.c", "api", '"../../cli/flags.h"', "cli/flags.h"),
    ("src/view/a.c", "view", '"cli/flags.h"', "cli/flags.h"),
    ("examples/a.c", "examples", '"base/map.h"', "src/base/map.h"),
    ("include/extra.h", "include", '"base/map.h"', "src/base/map.h"),
])
def test_an_include_of_a_higher_or_unrelated_layer_fails(source, layer, include, header):
    [problem] = problems({source: f"/* two\n * lines */\n#include {include}\n"})
    assert problem.startswith(f"{source}:3: {layer} may not include {header}; ")


def test_a_directory_without_a_layer_fails():
    assert problems({"src/attic/old.c": ""}) == [
        "src/attic/old.c: 'attic' has no layer; add it to LAYERS in tools/check-layers"
    ]


def test_a_struct_tag_defined_in_two_files_fails():
    assert problems({
        "src/base/a.c": "struct span {\n\tint start;\n};\n",
        "cli/b.c": "static struct span { int end; } spans[2];\n",
        "cli/c.h": 'struct span;\n/* struct span { */\nchar *text = "struct span {";\n',
        "examples/d.c": "struct span { int length; };\n",
    }) == ["cli/b.c: struct span is also defined in src/base/a.c; rename one"]


@pytest.mark.parametrize("declaration", [
    "bool add(int a,\n\t int b);",
    "static inline struct sum *add(int a) { if (a) { return helper(a); } }",
    "PRINTF(1, 2) void add(const char *format, ...);",
    "DEFINE_SCOPED(add, struct sum, helper)",
])
def test_a_function_declared_in_two_headers_fails(declaration):
    others = """
        #define TWICE(a) \\
            helper(a)
        typedef bool visitor(void *context);
        struct OPS { bool (*visit)(void *context); };
        _Static_assert(sizeof(int) == 4, "helper()");
    """
    assert problems({
        "src/base/a.h": others.replace("OPS", "a") + "void add(void);\nint helper(int a);\n",
        "src/base/a.c": "void add(void) {}\n",
        "src/view/b.h": others.replace("OPS", "b") + declaration,
    }) == ["src/view/b.h: add() is also declared in src/base/a.h; rename one"]
