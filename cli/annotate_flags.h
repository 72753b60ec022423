/* The flags for disassembly and sources, which `annotate`, `report` and `top` share. */
#pragma once

#include "flags.h"

/* For a group whose offset is that of a struct annotate_options. */
extern const struct flag annotation_flags[];
