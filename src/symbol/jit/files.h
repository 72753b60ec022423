/* Finds a runtime's JIT files. It writes them under its own root, with its own namespace's pid. */
#pragma once

#include "base/build_id.h"

struct jit_map_path {
	char text[32];
};

/* These convert between a pid and "/tmp/perf-PID.map". */
struct jit_map_path jit_map_path(int32_t pid);
bool pid_of_jit_map(const char *path, int32_t *pid);

/* Opens the root directory of a live process whose pid namespace, mount namespace or root differs
 * from ours. Returns -1 for any other process. */
int open_container_root(int32_t pid);
int32_t namespace_pid(int32_t pid);
/* Returns an O_PATH fd, or -1. Symbolic links cannot lead out of the root. */
int open_path_in_root(int root, const char *path, int flags);
/* The same without openat2(), one component at a time. */
int walk_path_in_root(int root, const char *path, int flags);
/* The same, but opens for reading a regular file that is not itself a symbolic link. */
int open_regular_in_root(int root, const char *path);

/* Derives the store key of one JIT file from its process's id. A NULL path means the map. */
struct build_id jit_file_id(const struct build_id *process_id, const char *dump_path);
