/* The threads, maps and JIT files that one input describes, and any later inputs that inherit them.
 *
 * The ordered pass changes a scope. Workers read only its first group of fields, and the address
 * spaces that they were given. A scope owns the files of those, so whoever keeps one of its address
 * spaces references the scope too, and drops that reference last. */
#pragma once

#include "analysis/sample_labels.h"
#include "analysis/symbolizer.h"
#include "symbol/jit/jit.h"

struct process_scope {
	atomic_uint refcount;
	/* With that of an address space added, it is unique in the stream. It changes if the files
	 * get other DSOs. */
	uint64_t serial;
	const struct run *run;
	struct symbolizer *symbolizer;
	struct jit_table *jit;
	_Atomic enum unwind_arch arch;
	const struct dso *_Atomic kernel_image;
	struct recording_labels labels;
	struct wall_clock wall_clock; /* it gains anchors only while no worker is busy */

	size_t index;		     /* among the scopes of its machine */
	unsigned users;		     /* inputs and machines that may still look up threads */
	struct process_table table;  /* each mapped file's `dso` is set */
	struct cgroup_table cgroups; /* its threads point into this */
	struct intern paths;	     /* that have a build-id, or were mapped without one */
	ARRAY(struct path_build_id) by_path;
};

/* Takes the reference to the symbolizer, even on failure. The caller is the first user. */
struct process_scope *scope_new(const struct run *run, struct symbolizer *symbolizer,
				const struct metadata *metadata, struct reel_error *err);

static inline struct process_scope *scope_get(struct process_scope *scope)
{
	atomic_fetch_add_explicit(&scope->refcount, 1, memory_order_relaxed);
	return scope;
}

/* Accepts NULL. */
void scope_put(struct process_scope *scope);

/* A user holds a reference. When the last one leaves, the threads and their maps are freed, so that
 * a wait that lasts for many files keeps no more of its first file than its own maps. */
static inline struct process_scope *scope_join(struct process_scope *scope)
{
	scope->users++;
	return scope_get(scope);
}

/* Accepts NULL. */
void scope_leave(struct process_scope *scope);

/* Sets *came_late if its file was mapped before the id was known. Then call scope_rebind_files,
 * while no worker is busy. */
bool scope_add_build_id(struct process_scope *scope, const struct build_id_record *entry,
			bool *came_late, struct reel_error *err);
bool scope_rebind_files(struct process_scope *scope, struct reel_error *err);
