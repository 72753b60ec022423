/* The modules of a profile, and which of them each mapped file of the input being read is. */
#pragma once

#include <pthread.h>

#include "base/intern.h"
#include "format/metadata.h"
#include "process/table.h"
#include "profile/stack.h"

#define NOT_NUMBERED UINT32_MAX

struct module_state {
	struct module module; /* first, so that the two convert */
	bool holds_jit_code;  /* where it is executable, the process's JIT module stands in */
	struct jit *jit;
	uint64_t kernel_start, kernel_offset; /* as recorded */
};

static inline struct module_state *module_state(const struct module *module)
{
	return (struct module_state *)module;
}

struct modules {
	struct binaries *binaries;
	struct module_state unknown[CODE_KIND_COUNT];

	pthread_mutex_t lock; /* for the next three */
	struct intern keys;
	ARRAY(struct module_state *) by_key;
	struct arena storage;

	/* Of the input being read. */
	const struct metadata *metadata;
	struct intern paths; /* those that have a build-id, or were mapped without one */
	ARRAY(struct path_facts) by_path;
	size_t build_ids_taken;
	const struct module *kernel_image;
};

void modules_init(struct modules *modules, struct binaries *binaries);
void modules_free(struct modules *modules);

/* Starts an input, and gives the hooks that make each mapped file's attachment its module. */
struct mapped_file_hooks modules_begin_input(struct modules *modules,
					     const struct metadata *metadata);

static inline bool modules_have_new_build_ids(const struct modules *modules)
{
	return modules->build_ids_taken < modules->metadata->build_ids.count;
}

/* Takes note of them. *came_late is set if a file was mapped before its id was known; then call
 * modules_reattach, while no worker is busy. */
bool modules_take_build_ids(struct modules *modules, bool *came_late, struct reel_error *err);
bool modules_reattach(struct modules *modules, const struct mapped_files *files,
		      struct reel_error *err);

/* The JIT code of a process. Any thread may call this. */
struct module_state *modules_jit(struct modules *modules, int32_t pid, struct reel_error *err);
