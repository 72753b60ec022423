/* The views of a recording as a file, which flags of `report` and `script` also lead to. Each takes
 * the path, or NULL for the default, and gives the exit status. */
#pragma once

#include <stdbool.h>

int print_dump(const char *path);
int print_stats(const char *path);
int print_header(const char *path, bool in_full);
