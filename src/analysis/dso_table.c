#include "analysis/dso_table.h"

#include <stdio.h>

#include "base/buffer.h"
#include "symbol/jit/jit.h"

static const char kernel_name[] = "[kernel.kallsyms]";

struct path_facts {
	struct build_id build_id;
	bool is_waiting; /* it has been mapped with no id */
};

void dso_table_init(struct dso_table *dsos, struct binaries *binaries)
{
	*dsos = (struct dso_table){ .binaries = binaries, .lock = PTHREAD_MUTEX_INITIALIZER };
	for (enum code_kind kind = 0; kind < CODE_KIND_COUNT; kind++)
		dsos->unknown[kind].dso = (struct dso){
			.id = NOT_NUMBERED,
			.kind = kind,
			.is_unknown = true,
			.path = "[unknown]",
			.name = "[unknown]",
		};
}

void dso_table_free(struct dso_table *dsos)
{
	intern_free(&dsos->keys);
	array_free(&dsos->by_key);
	arena_free(&dsos->storage);
	intern_free(&dsos->paths);
	array_free(&dsos->by_path);
}

/* The module that equals the model, which is copied if it is new. */
static struct dso_state *intern_dso(struct dso_table *dsos, const struct dso_state *model,
				    struct reel_error *err)
{
	const struct dso *dso = &model->dso;
	struct dso_state *state = NULL;
	SCOPED_BUFFER key = { 0 };

	put_u32(&key, dso->kind);
	put_u64(&key, model->kernel_start);
	put_bytes(&key, dso->build_id.bytes, sizeof dso->build_id.bytes);
	put_text(&key, dso->path);
	pthread_mutex_lock(&dsos->lock);
	uint32_t number = key.failed ? INTERN_NONE : intern_add(&dsos->keys, key.data, key.size);

	if (number != INTERN_NONE && array_extend(&dsos->by_key, (size_t)number + 1))
		state = dsos->by_key.items[number];
	if (!state && number < dsos->by_key.count) {
		const char *path = arena_strdup(&dsos->storage, dso->path);
		const char *name = arena_strdup(&dsos->storage, dso->name);

		state = path && name ? arena_copy(&dsos->storage, model, sizeof *model) : NULL;
		if (state) {
			state->dso.id = NOT_NUMBERED;
			state->dso.path = path;
			state->dso.name = name;
		}
		dsos->by_key.items[number] = state;
	}
	pthread_mutex_unlock(&dsos->lock);
	if (!state)
		fail_no_memory(err);
	return state;
}

struct dso_state *dso_table_jit(struct dso_table *dsos, int32_t pid, struct reel_error *err)
{
	char path[32], name[32];
	struct dso_state model = {
		.dso = { .kind = CODE_JIT, .path = path, .name = name },
		.jit = binaries_jit(dsos->binaries, pid, err),
	};

	snprintf(path, sizeof path, "/tmp/perf-%d.map", pid);
	snprintf(name, sizeof name, "[JIT] tid %d", pid);
	return model.jit ? intern_dso(dsos, &model, err) : NULL;
}

static const char *base_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash && slash[1] && !starts_with(path, "//") ? slash + 1 : path;
}

/* "/lib/modules/6.1/snd-pcm.ko.xz" is "[snd_pcm]". */
static const char *kernel_module_name(const char *path, char *name, size_t size)
{
	const char *base = base_name(path), *suffix = strstr(base, ".ko");

	if (!suffix)
		return base;
	snprintf(name, size, "[%.*s]", (int)(suffix - base), base);
	for (char *dash = name; (dash = strchr(dash, '-'));)
		*dash = '_';
	return name;
}

static bool find_binary(struct dso_table *dsos, const struct mapped_file *file,
			struct dso_state *model, struct reel_error *err)
{
	struct kernel_mapping kernel = {
		.path = file->path,
		.build_id = file->build_id,
		.start = model->kernel_start,
		.end = model->dso.end,
		.file_offset = model->kernel_offset,
	};
	struct binary **binary = &model->dso.binary;

	if (file->kind == MAPPED_KSYMBOL || model->holds_jit_code)
		return true;
	if (file->kind != MAPPED_USER)
		return (*binary = binaries_kernel(dsos->binaries, &kernel, err)) != NULL;
	if (file->path[0] == '[' && strcmp(file->path, "[vdso]") != 0)
		return true;
	/* A 32-bit process has a vdso of its own, for which ours must not stand in. */
	bool is_other_vdso =
		file->path[0] == '[' && !file->build_id.size && model->dso.start <= UINT32_MAX;
	*binary = binaries_file(dsos->binaries, is_other_vdso ? "[vdso32]" : file->path,
				&file->build_id, err);
	return *binary;
}

static bool attach(struct dso_table *dsos, struct mapped_file *file, uint64_t start,
		   uint64_t length, uint64_t file_offset, struct reel_error *err)
{
	bool is_user = file->kind == MAPPED_USER;
	char name[128];
	struct dso_state model = {
		.dso = {
			.kind = is_user ? CODE_USER : CODE_KERNEL,
			.path = file->kind == MAPPED_KERNEL ? kernel_name : file->path,
			.build_id = file->build_id,
			.start = start,
			.end = length > UINT64_MAX - start ? UINT64_MAX : start + length,
			.file_offset = file_offset,
			.bias = is_user ? start - file_offset : 0,
		},
		.holds_jit_code = is_user && !file->build_id.size && path_holds_jit_code(file->path),
		.kernel_start = is_user ? 0 : start,
		.kernel_offset = is_user ? 0 : file_offset,
	};

	model.dso.name = file->kind == MAPPED_MODULE
				 ? kernel_module_name(file->path, name, sizeof name)
				 : base_name(model.dso.path);
	if (!find_binary(dsos, file, &model, err))
		return false;
	file->attachment = intern_dso(dsos, &model, err);
	if (file->kind == MAPPED_KERNEL)
		dsos->kernel_image = file->attachment;
	return file->attachment;
}

static struct path_facts *facts_of(struct dso_table *dsos, const char *path, struct reel_error *err)
{
	uint32_t number = intern_add(&dsos->paths, path, strlen(path));

	if (number != INTERN_NONE && array_extend(&dsos->by_path, (size_t)number + 1))
		return &dsos->by_path.items[number];
	fail_no_memory(err);
	return NULL;
}

static bool find_build_id(struct dso_table *dsos, struct mapped_file *file, struct reel_error *err)
{
	if (file->build_id.size || file->kind == MAPPED_KSYMBOL)
		return true;
	struct path_facts *facts =
		facts_of(dsos, file->kind == MAPPED_KERNEL ? kernel_name : file->path, err);

	if (!facts)
		return false;
	file->build_id = facts->build_id;
	facts->is_waiting = !file->build_id.size;
	return true;
}

static bool attach_new_file(void *context, struct mapped_file *file, const struct mmap_record *mmap,
			    struct reel_error *err)
{
	return find_build_id(context, file, err) &&
	       attach(context, file, mmap->start, mmap->length, mmap->file_offset, err);
}

struct mapped_file_hooks dso_table_begin_input(struct dso_table *dsos,
					       const struct metadata *metadata)
{
	intern_free(&dsos->paths);
	dsos->by_path.count = dsos->build_ids_taken = 0;
	dsos->metadata = metadata;
	dsos->kernel_image = NULL;
	return (struct mapped_file_hooks){ .added = attach_new_file, .context = dsos };
}

/* perf lists the image under the path of a vmlinux, when it has found one. */
static bool is_kernel_image(const struct build_id_record *entry)
{
	return entry->cpumode == PERF_RECORD_MISC_KERNEL &&
	       (starts_with(entry->path, kernel_name) ||
		starts_with(base_name(entry->path), "vmlinu"));
}

bool dso_table_take_build_ids(struct dso_table *dsos, bool *came_late, struct reel_error *err)
{
	while (dso_table_have_new_build_ids(dsos)) {
		const struct build_id_record *entry =
			&dsos->metadata->build_ids.items[dsos->build_ids_taken++];
		struct path_facts *facts =
			facts_of(dsos, is_kernel_image(entry) ? kernel_name : entry->path, err);

		if (!facts ||
		    !binaries_note_jit_copy(dsos->binaries, entry->path, &entry->build_id, err))
			return false;
		if (entry->cpumode == PERF_RECORD_MISC_GUEST_KERNEL ||
		    entry->cpumode == PERF_RECORD_MISC_GUEST_USER)
			continue;
		*came_late |= facts->is_waiting;
		*facts = (struct path_facts){ entry->build_id };
	}
	return true;
}

static bool reattach(struct dso_table *dsos, struct mapped_file *file, struct reel_error *err)
{
	const struct dso_state *old = file->attachment;
	const struct dso *dso = &old->dso;
	bool is_user = file->kind == MAPPED_USER;
	uint64_t start = is_user ? dso->start : old->kernel_start;

	if (file->build_id.size)
		return true;
	if (!find_build_id(dsos, file, err))
		return false;
	return !file->build_id.size || attach(dsos, file, start, dso->end - start,
					      is_user ? dso->file_offset : old->kernel_offset, err);
}

bool dso_table_reattach(struct dso_table *dsos, const struct mapped_files *files,
			struct reel_error *err)
{
	map_for (entry, &files->by_hash)
		for (struct mapped_file *file = entry->value.pointer; file; file = file->same_hash)
			if (!reattach(dsos, file, err))
				return false;
	return true;
}
