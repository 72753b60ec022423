#include "profile/modules.h"

#include <stdio.h>

#include "base/buffer.h"
#include "symbol/jit.h"

static const char kernel_name[] = "[kernel.kallsyms]";

struct path_facts {
	struct build_id build_id;
	bool is_waiting; /* it has been mapped with no id */
};

void modules_init(struct modules *modules, struct binaries *binaries)
{
	*modules = (struct modules){ .binaries = binaries, .lock = PTHREAD_MUTEX_INITIALIZER };
	for (enum code_kind kind = 0; kind < CODE_KIND_COUNT; kind++)
		modules->unknown[kind].module = (struct module){
			.id = NOT_NUMBERED,
			.kind = kind,
			.is_unknown = true,
			.path = "[unknown]",
			.name = "[unknown]",
		};
}

void modules_free(struct modules *modules)
{
	intern_free(&modules->keys);
	array_free(&modules->by_key);
	arena_free(&modules->storage);
	intern_free(&modules->paths);
	array_free(&modules->by_path);
}

/* The module that equals the model, which is copied if it is new. */
static struct module_state *intern_module(struct modules *modules, const struct module_state *model,
					  struct reel_error *err)
{
	const struct module *module = &model->module;
	struct module_state *state = NULL;
	SCOPED_BUFFER key = { 0 };

	put_u32(&key, module->kind);
	put_u64(&key, model->kernel_start);
	put_bytes(&key, module->build_id.bytes, sizeof module->build_id.bytes);
	put_text(&key, module->path);
	pthread_mutex_lock(&modules->lock);
	uint32_t number = key.failed ? INTERN_NONE : intern_add(&modules->keys, key.data, key.size);

	if (number != INTERN_NONE && array_extend(&modules->by_key, (size_t)number + 1))
		state = modules->by_key.items[number];
	if (!state && number < modules->by_key.count) {
		const char *path = arena_strdup(&modules->storage, module->path);
		const char *name = arena_strdup(&modules->storage, module->name);

		state = path && name ? arena_copy(&modules->storage, model, sizeof *model) : NULL;
		if (state) {
			state->module.id = NOT_NUMBERED;
			state->module.path = path;
			state->module.name = name;
		}
		modules->by_key.items[number] = state;
	}
	pthread_mutex_unlock(&modules->lock);
	if (!state)
		fail_no_memory(err);
	return state;
}

struct module_state *modules_jit(struct modules *modules, int32_t pid, struct reel_error *err)
{
	char path[32], name[32];
	struct module_state model = {
		.module = { .kind = CODE_JIT, .path = path, .name = name },
		.jit = binaries_jit(modules->binaries, pid, err),
	};

	snprintf(path, sizeof path, "/tmp/perf-%d.map", pid);
	snprintf(name, sizeof name, "[JIT] tid %d", pid);
	return model.jit ? intern_module(modules, &model, err) : NULL;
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

static bool find_binary(struct modules *modules, const struct mapped_file *file,
			struct module_state *model, struct reel_error *err)
{
	struct kernel_mapping kernel = {
		.path = file->path,
		.build_id = file->build_id,
		.start = model->kernel_start,
		.end = model->module.end,
		.file_offset = model->kernel_offset,
	};
	struct binary **binary = &model->module.binary;

	if (file->kind == MAPPED_KSYMBOL || model->holds_jit_code)
		return true;
	if (file->kind != MAPPED_USER)
		return (*binary = binaries_kernel(modules->binaries, &kernel, err)) != NULL;
	if (file->path[0] == '[' && strcmp(file->path, "[vdso]") != 0)
		return true;
	/* A 32-bit process has a vdso of its own, for which ours must not stand in. */
	bool is_other_vdso =
		file->path[0] == '[' && !file->build_id.size && model->module.start <= UINT32_MAX;
	*binary = binaries_file(modules->binaries, is_other_vdso ? "[vdso32]" : file->path,
				&file->build_id, err);
	return *binary;
}

static bool attach(struct modules *modules, struct mapped_file *file, uint64_t start,
		   uint64_t length, uint64_t file_offset, struct reel_error *err)
{
	bool is_user = file->kind == MAPPED_USER;
	char name[128];
	struct module_state model = {
		.module = {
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

	model.module.name = file->kind == MAPPED_MODULE
				    ? kernel_module_name(file->path, name, sizeof name)
				    : base_name(model.module.path);
	if (!find_binary(modules, file, &model, err))
		return false;
	file->attachment = intern_module(modules, &model, err);
	if (file->kind == MAPPED_KERNEL)
		modules->kernel_image = file->attachment;
	return file->attachment;
}

static struct path_facts *facts_of(struct modules *modules, const char *path,
				   struct reel_error *err)
{
	uint32_t number = intern_add(&modules->paths, path, strlen(path));

	if (number != INTERN_NONE && array_extend(&modules->by_path, (size_t)number + 1))
		return &modules->by_path.items[number];
	fail_no_memory(err);
	return NULL;
}

static bool find_build_id(struct modules *modules, struct mapped_file *file, struct reel_error *err)
{
	if (file->build_id.size || file->kind == MAPPED_KSYMBOL)
		return true;
	struct path_facts *facts =
		facts_of(modules, file->kind == MAPPED_KERNEL ? kernel_name : file->path, err);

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

struct mapped_file_hooks modules_begin_input(struct modules *modules,
					     const struct metadata *metadata)
{
	intern_free(&modules->paths);
	modules->by_path.count = modules->build_ids_taken = 0;
	modules->metadata = metadata;
	modules->kernel_image = NULL;
	return (struct mapped_file_hooks){ .added = attach_new_file, .context = modules };
}

/* perf lists the image under the path of a vmlinux, when it has found one. */
static bool is_kernel_image(const struct build_id_record *entry)
{
	return entry->cpumode == PERF_RECORD_MISC_KERNEL &&
	       (starts_with(entry->path, kernel_name) ||
		starts_with(base_name(entry->path), "vmlinu"));
}

bool modules_take_build_ids(struct modules *modules, bool *came_late, struct reel_error *err)
{
	while (modules_have_new_build_ids(modules)) {
		const struct build_id_record *entry =
			&modules->metadata->build_ids.items[modules->build_ids_taken++];
		struct path_facts *facts =
			facts_of(modules, is_kernel_image(entry) ? kernel_name : entry->path, err);

		if (!facts ||
		    !binaries_note_jit_copy(modules->binaries, entry->path, &entry->build_id, err))
			return false;
		if (entry->cpumode == PERF_RECORD_MISC_GUEST_KERNEL ||
		    entry->cpumode == PERF_RECORD_MISC_GUEST_USER)
			continue;
		*came_late |= facts->is_waiting;
		*facts = (struct path_facts){ entry->build_id };
	}
	return true;
}

static bool reattach(struct modules *modules, struct mapped_file *file, struct reel_error *err)
{
	const struct module_state *old = file->attachment;
	const struct module *module = &old->module;
	bool is_user = file->kind == MAPPED_USER;
	uint64_t start = is_user ? module->start : old->kernel_start;

	if (file->build_id.size)
		return true;
	if (!find_build_id(modules, file, err))
		return false;
	return !file->build_id.size ||
	       attach(modules, file, start, module->end - start,
		      is_user ? module->file_offset : old->kernel_offset, err);
}

bool modules_reattach(struct modules *modules, const struct mapped_files *files,
		      struct reel_error *err)
{
	map_for (entry, &files->by_hash)
		for (struct mapped_file *file = entry->value.pointer; file; file = file->same_hash)
			if (!reattach(modules, file, err))
				return false;
	return true;
}
