/* The names in a directory, in version order: "cpu2" before "cpu10". A zeroed list is empty. */
#pragma once

#include "base/arena.h"
#include "base/array.h"

struct dir_list {
	ARRAY(const char *) names;
	struct arena strings;
};

#define SCOPED_DIR_LIST SCOPED(dir_list_free) struct dir_list

/* The path is relative to `dir`, which may be AT_FDCWD. Skips dotfiles. Sets errno on failure. */
bool dir_list_read(struct dir_list *directory, int dir, const char *path);
void dir_list_free(struct dir_list *directory);
