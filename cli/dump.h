/* Raw views of a recording, which `report` and `script` also offer through flags. Each takes the
 * path, or NULL for the default, and returns the exit status. */
#pragma once

#include <stdbool.h>

int print_dump(const char *path);
int print_stats(const char *path);
int print_header(const char *path, bool in_full);
