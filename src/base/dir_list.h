/* The names in a folder, sorted as people count: "cpu2" before "cpu10". Zeroed means empty. */
#pragma once

#include "base/arena.h"
#include "base/array.h"

struct dir_list {
	ARRAY(const char *) names;
	struct arena texts;
};

#define SCOPED_DIR_LIST SCOPED(dir_list_free) struct dir_list

/* The path is relative to dir, or AT_FDCWD. Hidden names are left out. Sets errno. */
bool dir_list_read(struct dir_list *directory, int dir, const char *path);
void dir_list_free(struct dir_list *directory);
