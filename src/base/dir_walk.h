/* Visits everything in a directory and below it, while other processes may be changing it. */
#pragma once

#include <dirent.h>

#include "base/error.h"

/* Its strings last only for the visit. */
struct dir_entry {
	const char *path; /* starts with the root */
	const char *name; /* the end of the path */
	unsigned depth;	  /* 0 directly in the root */
	ino_t inode;	  /* as listed; some filesystems give stat() another number */
	uint8_t type;	  /* DT_REG, DT_DIR, DT_LNK... A link is never followed. */
	/* If not 0, this is a second visit to a directory that could not be listed. */
	int errnum;
};

enum walk_step {
	WALK_FAIL, /* the visitor has set the error */
	WALK_ON,
	WALK_SKIP, /* as WALK_ON, but a directory is not entered */
};

typedef enum walk_step dir_visitor(void *context, const struct dir_entry *entry,
				   struct reel_error *err);

/* Goes depth first and in version order, and visits a directory before its entries. Each directory
 * is listed at one instant, so a file that is being renamed within it has one of its names. Fails
 * if the root cannot be listed. A directory that vanishes is empty. */
bool dir_walk(const char *root, dir_visitor *visit, void *context, struct reel_error *err);

/* Whether the name is hidden, or is one that programs give a file until it is whole. */
bool is_temporary_name(const char *name);
