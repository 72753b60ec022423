/* The modules of a profile, and which of them each mapped file of the input being read is. */
#pragma once

#include <pthread.h>

#include "analysis/stack.h"
#include "base/intern.h"
#include "format/metadata.h"
#include "process/table.h"

#define NOT_NUMBERED UINT32_MAX

struct dso_state {
	struct dso dso;	     /* first, so that the two convert */
	bool holds_jit_code; /* where it is executable, the process's JIT module stands in */
	struct jit *jit;
	uint64_t kernel_start, kernel_offset; /* as recorded */
};

static inline struct dso_state *dso_state(const struct dso *dso)
{
	return (struct dso_state *)dso;
}

struct dso_table {
	struct binaries *binaries;
	struct dso_state unknown[CODE_KIND_COUNT];

	pthread_mutex_t lock; /* for the next three */
	struct intern keys;
	ARRAY(struct dso_state *) by_key;
	struct arena storage;

	/* Of the input being read. */
	const struct metadata *metadata;
	struct intern paths; /* those that have a build-id, or were mapped without one */
	ARRAY(struct path_facts) by_path;
	size_t build_ids_taken;
	const struct dso *kernel_image;
};

void dso_table_init(struct dso_table *dsos, struct binaries *binaries);
void dso_table_free(struct dso_table *dsos);

/* Starts an input, and gives the hooks that make each mapped file's attachment its module. */
struct mapped_file_hooks dso_table_begin_input(struct dso_table *dsos,
					       const struct metadata *metadata);

static inline bool dso_table_have_new_build_ids(const struct dso_table *dsos)
{
	return dsos->build_ids_taken < dsos->metadata->build_ids.count;
}

/* Takes note of them. *came_late is set if a file was mapped before its id was known; then call
 * dso_table_reattach, while no worker is busy. */
bool dso_table_take_build_ids(struct dso_table *dsos, bool *came_late, struct reel_error *err);
bool dso_table_reattach(struct dso_table *dsos, const struct mapped_files *files,
			struct reel_error *err);

/* The JIT code of a process. Any thread may call this. */
struct dso_state *dso_table_jit(struct dso_table *dsos, int32_t pid, struct reel_error *err);
