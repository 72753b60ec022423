/* The user's own directories, as the XDG specification places them. */
#pragma once

#include <sys/types.h>

#include "base/common.h"

/* Gives the directory that the variable names, or else `in_home` below the home directory. False if
 * the user has neither. */
bool find_user_dir(const char *variable, const char *in_home, char *path, size_t size);
/* As mkdir -p. Sets errno on failure. */
bool make_dirs(const char *path, mode_t mode);
