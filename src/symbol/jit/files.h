/* Where a runtime's files are. It writes them under its own root, with the pid that it sees. */
#pragma once

#include "base/build_id.h"

struct jit_map_path {
	char text[32];
};

/* "/tmp/perf-PID.map", and back. */
struct jit_map_path jit_map_path(int32_t pid);
bool pid_of_jit_map(const char *path, int32_t *pid);

/* The root folder of a live process that does not share our pids, mounts and root; or -1. */
int open_container_root(int32_t pid);
int32_t namespace_pid(int32_t pid);
/* An O_PATH descriptor, or -1. No link can lead out of that root. */
int open_path_in_root(int root, const char *path, int flags);
/* The same, for reading a regular file that is not itself a link. */
int open_regular_in_root(int root, const char *path);

/* The store's key for one file of a process whose files go by this id. A NULL path is the map. */
struct build_id jit_file_id(const struct build_id *process_id, const char *dump_path);
