/* The names in a folder, sorted as people count: "cpu2" before "cpu10". Zeroed means empty. */
#pragma once

#include "base/arena.h"
#include "base/array.h"

struct folder {
	ARRAY(const char *) names;
	struct arena texts;
};

#define SCOPED_FOLDER SCOPED(folder_free) struct folder

/* The path is relative to dir, or AT_FDCWD. Hidden names are left out. Sets errno. */
bool folder_read(struct folder *folder, int dir, const char *path);
void folder_free(struct folder *folder);
