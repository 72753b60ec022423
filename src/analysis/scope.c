#include "analysis/scope.h"

#include "base/kernel_names.h"

struct path_build_id {
	struct build_id build_id;
	bool is_awaited; /* the path has been mapped with no id */
};

static struct path_build_id *entry_for_path(struct process_scope *scope, const char *path,
					    struct reel_error *err)
{
	uint32_t id = intern_add(&scope->paths, path, strlen(path));

	if (id != INTERN_NONE && array_extend(&scope->by_path, (size_t)id + 1))
		return &scope->by_path.items[id];
	fail_no_memory(err);
	return NULL;
}

static bool look_up_build_id(struct process_scope *scope, struct mapped_file *file,
			     struct reel_error *err)
{
	if (file->build_id.size || file->kind == MAPPED_KSYMBOL)
		return true;
	const char *path = file->kind == MAPPED_KERNEL ? KERNEL_DSO_NAME : file->path;
	bool is_compat = file->is_compat_vdso && scope->run->info.is_64_bit;
	struct path_build_id *known =
		entry_for_path(scope, is_compat ? COMPAT_VDSO_NAME : path, err);

	if (!known)
		return false;
	file->build_id = known->build_id;
	known->is_awaited = !file->build_id.size;
	return true;
}

static bool bind_file(struct process_scope *scope, struct mapped_file *file,
		      struct dso_mapping mapping, struct reel_error *err)
{
	file->dso = dso_table_file(&scope->symbolizer->dsos, file, mapping, err);
	if (file->kind == MAPPED_KERNEL)
		scope->kernel_image = file->dso;
	return file->dso;
}

static bool bind_new_file(void *scope, struct mapped_file *file, const struct mmap_record *mmap,
			  struct reel_error *err)
{
	struct dso_mapping mapping = {
		.start = mmap->start,
		.end = mmap->start + MIN(mmap->length, UINT64_MAX - mmap->start),
		.file_offset = mmap->file_offset,
	};

	return look_up_build_id(scope, file, err) && bind_file(scope, file, mapping, err);
}

static bool is_on_monotonic_clock(const struct metadata *metadata)
{
	array_for (event, &metadata->events)
		if ((*event)->attr.use_clockid && (*event)->attr.clockid == CLOCK_MONOTONIC)
			return true;
	return false;
}

static void renew_serial(struct process_scope *scope)
{
	enum { MAPS_SERIAL_BITS = 34 };

	scope->serial = (uint64_t)++scope->symbolizer->frames.serials->scopes << MAPS_SERIAL_BITS;
}

struct process_scope *scope_new(const struct run *run, struct symbolizer *symbolizer,
				const struct metadata *metadata, struct reel_error *err)
{
	struct process_scope *scope = NEW(struct process_scope, err);

	if (!scope) {
		symbolizer_put(symbolizer);
		return NULL;
	}
	scope->refcount = scope->users = 1;
	scope->run = run;
	scope->symbolizer = symbolizer;
	renew_serial(scope);
	process_table_init(&scope->table,
			   &(struct mapped_file_hooks){ .added = bind_new_file, .context = scope });
	scope->jit = jit_table_new(symbolizer->binaries, is_on_monotonic_clock(metadata), err);
	if (scope->jit && ((recording_labels_init(&scope->labels, metadata) &&
			    wall_clock_add_all(&scope->wall_clock, &metadata->wall_clock)) ||
			   fail_no_memory(err)))
		return scope;
	scope_put(scope);
	return NULL;
}

void scope_put(struct process_scope *scope)
{
	if (!scope || atomic_fetch_sub_explicit(&scope->refcount, 1, memory_order_acq_rel) > 1)
		return;
	process_table_free(&scope->table);
	cgroup_table_free(&scope->cgroups);
	wall_clock_free(&scope->wall_clock);
	recording_labels_free(&scope->labels);
	intern_free(&scope->paths);
	array_free(&scope->by_path);
	jit_table_free(scope->jit);
	symbolizer_put(scope->symbolizer);
	free(scope);
}

void scope_leave(struct process_scope *scope)
{
	if (scope && !--scope->users)
		process_table_clear(&scope->table);
	scope_put(scope);
}

bool scope_add_build_id(struct process_scope *scope, const struct build_id_record *entry,
			bool *came_late, struct reel_error *err)
{
	bool is_image = entry->cpumode == PERF_RECORD_MISC_KERNEL &&
			build_id_path_is_kernel_image(entry->path);
	struct path_build_id *known =
		entry_for_path(scope, is_image ? KERNEL_DSO_NAME : entry->path, err);

	if (!known || !jit_table_note_copy(scope->jit, entry->path, &entry->build_id, err))
		return false;
	if (entry->cpumode == PERF_RECORD_MISC_GUEST_KERNEL ||
	    entry->cpumode == PERF_RECORD_MISC_GUEST_USER)
		return true;
	*came_late |= known->is_awaited;
	*known = (struct path_build_id){ .build_id = entry->build_id };
	return true;
}

static bool rebind_file(struct process_scope *scope, struct mapped_file *file,
			struct reel_error *err)
{
	const struct profile_dso *old = &file->dso->info;
	struct dso_mapping mapping = { .start = old->start,
				       .end = old->end,
				       .file_offset = old->file_offset };

	return file->build_id.size ||
	       (look_up_build_id(scope, file, err) &&
		(!file->build_id.size || bind_file(scope, file, mapping, err)));
}

bool scope_rebind_files(struct process_scope *scope, struct reel_error *err)
{
	renew_serial(scope);
	map_for (entry, &scope->table.files.by_hash)
		for (struct mapped_file *file = entry->value.pointer; file; file = file->same_hash)
			if (!rebind_file(scope, file, err))
				return false;
	return true;
}
