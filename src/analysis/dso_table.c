#include "analysis/dso_table.h"

#include <stdio.h>

#include "base/buffer.h"
#include "base/kernel_names.h"
#include "base/lock.h"
#include "format/python_frames.h"
#include "symbol/jit/jit.h"
#include "symbol/machine_code.h"

static uint32_t next_serial(struct dso_table *table)
{
	return atomic_fetch_add_explicit(&table->serials->dsos, 1, memory_order_relaxed) + 1;
}

void dso_table_init(struct dso_table *table, struct binaries *binaries, struct serials *serials)
{
	*table = (struct dso_table){
		.binaries = binaries,
		.serials = serials,
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	for (enum code_kind kind = 0; kind < CODE_KIND_COUNT; kind++)
		table->unknown[kind] = (struct dso){
			.info = { .kind = kind,
				  .is_unknown = true,
				  .path = "[unknown]",
				  .name = "[unknown]" },
			.serial = next_serial(table),
		};
}

void dso_table_free(struct dso_table *table)
{
	intern_free(&table->keys);
	array_free(&table->by_key);
	arena_free(&table->storage);
}

static struct dso *copy_dso(struct dso_table *table, struct dso dso)
{
	SCOPED_BUFFER key = { 0 };

	put_dso_identity(&key, &dso.info);
	if (dso.binary)
		binary_note_origin(dso.binary, &key);
	dso.serial = next_serial(table);
	dso.info.path = arena_strdup(&table->storage, dso.info.path);
	dso.info.name = arena_strdup(&table->storage, dso.info.name);
	return dso.info.path && dso.info.name ? arena_copy(&table->storage, &dso, sizeof dso)
					      : NULL;
}

static const struct dso *intern_dso(struct dso_table *table, const struct dso *wanted,
				    struct reel_error *err)
{
	SCOPED_BUFFER key = { 0 };
	GUARD(&table->lock);

	put_dso_identity(&key, &wanted->info);
	/* Without a build-id, one path can stand for several files. */
	put_u64(&key, wanted->info.kind == CODE_USER ? (uintptr_t)wanted->binary : 0);
	uint32_t id = key.failed ? INTERN_NONE : intern_add(&table->keys, key.data, key.size);

	if (id != INTERN_NONE && array_extend(&table->by_key, (size_t)id + 1) &&
	    (table->by_key.items[id] || (table->by_key.items[id] = copy_dso(table, *wanted))))
		return table->by_key.items[id];
	fail_no_memory(err);
	return NULL;
}

const struct dso *dso_table_jit(struct dso_table *table, int32_t pid, struct reel_error *err)
{
	char path[32], name[32];

	snprintf(path, sizeof path, "/tmp/perf-%d.map", pid);
	snprintf(name, sizeof name, "[JIT] tid %d", pid);
	return intern_dso(table,
			  &(struct dso){ .info = { .kind = CODE_JIT, .path = path, .name = name } },
			  err);
}

static const char *base_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash && slash[1] && !starts_with(path, "//") ? slash + 1 : path;
}

static const struct dso *python_dso(struct dso_table *table, const char *file,
				    struct reel_error *err)
{
	SCOPED_BUFFER path = { 0 };
	SCOPED_BUFFER name = { 0 };

	put_format(&path, PYTHON_DSO_PREFIX "%s", file);
	put_format(&name, PYTHON_DSO_PREFIX "%s", base_name(file));
	struct dso dso = { .info = { .kind = CODE_PYTHON,
				     .path = buffer_string(&path),
				     .name = buffer_string(&name) } };

	return buffer_check(&path, err) && buffer_check(&name, err) ? intern_dso(table, &dso, err)
								    : NULL;
}

static bool find_binary(struct dso_table *table, const struct mapped_file *file, struct dso *dso,
			struct reel_error *err)
{
	struct kernel_mapping kernel = {
		.path = file->path,
		.build_id = file->build_id,
		.start = dso->info.start,
		.end = dso->info.end,
		.file_offset = dso->info.file_offset,
	};

	if (file->kind == MAPPED_KSYMBOL || dso->holds_jit_code)
		return true;
	if (file->kind != MAPPED_USER)
		return (dso->binary = binaries_kernel(table->binaries, &kernel, err));
	if (file->path[0] == '[' && strcmp(file->path, VDSO_NAME) != 0)
		return true;
	const char *path = file->is_compat_vdso ? COMPAT_VDSO_NAME : file->path;
	const struct inode_id inode = { file->major, file->minor, file->inode, file->generation };

	dso->binary = file->build_id.size
			      ? binaries_file(table->binaries, path, &file->build_id, err)
			      : binaries_file_by_inode(table->binaries, path, &inode, err);
	return dso->binary;
}

const struct dso *dso_table_file(struct dso_table *table, const struct mapped_file *file,
				 struct dso_mapping mapping, struct reel_error *err)
{
	bool is_user = file->kind == MAPPED_USER;
	const char *path = file->kind == MAPPED_KERNEL ? KERNEL_DSO_NAME : file->path;
	char module[NAME_MAX + 2];
	SCOPED_BUFFER storage = { 0 };
	struct python_function function;

	if (is_user && is_python_address(mapping.start) &&
	    python_function_of_path(path, &storage, &function))
		return python_dso(table, function.file, err);
	struct dso dso = {
		.info = {
			.kind = is_user ? CODE_USER : CODE_KERNEL,
			.path = path,
			.name = base_name(path),
			.build_id = file->build_id,
			.kernel_start = is_user ? 0 : mapping.start,
			.start = mapping.start,
			.end = mapping.end,
			.file_offset = mapping.file_offset,
			.bias = is_user ? mapping.start - mapping.file_offset : 0,
		},
		.holds_jit_code = is_user && !file->build_id.size && path_holds_jit_code(path),
	};

	if (is_content_id(&file->build_id))
		dso.info.build_id = (struct build_id){ 0 };
	if (file->kind == MAPPED_MODULE && path_is_kernel_module(path)) {
		snprintf(module, sizeof module, "[%s]", kernel_module_name_of(path).text);
		dso.info.name = module;
	}
	return find_binary(table, file, &dso, err) ? intern_dso(table, &dso, err) : NULL;
}
