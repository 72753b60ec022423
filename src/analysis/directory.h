/* The files of a directory that a recorder or `push` may be changing: at any moment a file may be
 * renamed, as when it is finished, or pruned. */
#pragma once

#include "base/arena.h"
#include "base/array.h"
#include "stream/read/input_file.h"

/* Tells a file from one that has taken its name, or its inode number. Zeroed matches any file. */
struct file_identity {
	uint64_t device, inode, birth;
};

struct directory_member {
	const char *path;
	struct file_identity identity;
	uint64_t size;
};

typedef ARRAY(struct directory_member) member_list;

/* Whether the path is a directory, other than one recording in perf's directory format. */
bool is_directory_of_inputs(const char *path);

/* Lists the files in the directory and below it, but for hidden and temporary ones. A recording in
 * directory format counts as a file. The paths are kept in `storage`. */
bool directory_list(const char *root, member_list *members, struct arena *storage,
		    const struct notices *notices, struct reel_error *err);

/* Opens the file, under whatever name it now has in its directory. Fails with ENOENT if it has
 * none. */
struct input_file *directory_open_member(const char *listed, struct file_identity identity,
					 struct reel_error *err);
