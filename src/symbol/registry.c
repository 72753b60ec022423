#include "symbol/registry.h"

#include "base/kernel_names.h"
#include "symbol/elf/object_file.h"
#include "symbol/embedded/foreign.h"
#include "symbol/embedded/format.h"
#include "symbol/jit/jit.h"
#include "symbol/kernel/kernel.h"

struct binaries *binaries_open(struct symbol_cache *cache, const char *release, time_t finished,
			       struct reel_error *err)
{
	SCOPED_FREE struct binaries *binaries = NEW(struct binaries, err);

	if (!binaries)
		return NULL;
	*binaries = (struct binaries){ .cache = cache,
				       .finished = finished,
				       .lock = PTHREAD_MUTEX_INITIALIZER };
	if (release && !(binaries->release = strdup(release))) {
		fail_no_memory(err);
		return NULL;
	}
	return MOVE(binaries);
}

void binaries_free(struct binaries *binaries)
{
	if (!binaries)
		return;
	array_for (binary, &binaries->list)
		free(*binary);
	array_free(&binaries->list);
	intern_free(&binaries->keys);
	embedded_writer_free(binaries->writer);
	embedded_symtab_free(binaries->embedded);
	foreign_symtabs_free(binaries->foreign);
	free(binaries->release);
	free(binaries);
}

/* Connects a new binary to the cache. This opens none of its files. */
static bool link_to_cache(struct binary *binary, uint64_t end)
{
	const struct binaries *owner = binary->owner;
	struct file_spec file = {
		.cache = owner->cache,
		.kind = binary->kind,
		.path = binary->path,
		.id = binary->recorded_id,
		.release = binary->kind == BINARY_KERNEL ? owner->release : NULL,
		.may_be_own_vdso = binary->kind == BINARY_VDSO &&
				   (binary->recorded_id.size ||
				    kernel_may_be_running(owner->kernel, owner->release)),
	};

	if (owner->is_local && !owner->cache->options.symfs)
		file.inode = binary->inode;
	binary->file = object_file_get(&file);
	if (!binary->file || binary->kind == BINARY_FILE || binary->kind == BINARY_VDSO)
		return binary->file;
	binary->kernel = kernel_symbols_get(&(struct kernel_spec){
		.file = binary->file,
		.release = owner->release,
		.anchor = binary->anchor,
		.end = end,
		.image = binary->kind == BINARY_MODULE ? owner->kernel : NULL,
	});
	return binary->kernel;
}

/* Returns the registry's one binary that is like this, or NULL. The caller holds its lock. */
static struct binary *intern_binary(struct binaries *binaries, const struct binary *wanted,
				    uint64_t end)
{
	SCOPED_BUFFER key = { 0 };

	put_bytes(&key, wanted->path, strlen(wanted->path) + 1);
	put_bytes(&key, wanted->recorded_id.bytes, sizeof wanted->recorded_id.bytes);
	put_bytes(&key, &wanted->inode, sizeof wanted->inode);
	put_u64(&key, wanted->anchor);
	put_u64(&key, wanted->kind == BINARY_MODULE ? (uintptr_t)binaries->kernel : 0);
	put_u8(&key, wanted->kind);
	uint32_t number =
		key.failed ? INTERN_NONE : intern_add(&binaries->keys, key.data, key.size);
	if (number == INTERN_NONE || !array_extend(&binaries->list, (size_t)number + 1))
		return NULL;
	if (binaries->list.items[number])
		return binaries->list.items[number];

	SCOPED_FREE struct binary *binary = malloc(sizeof *binary);
	if (!binary)
		return NULL;
	*binary = *wanted;
	binary->owner = binaries;
	binary->path = intern_bytes(&binaries->keys, number);
	if (link_to_cache(binary, end))
		binaries->list.items[number] = MOVE(binary);
	return binaries->list.items[number];
}

static struct binary *intern_file(struct binaries *binaries, struct binary *wanted,
				  struct reel_error *err)
{
	GUARD(&binaries->lock);

	if (strcmp(wanted->path, VDSO_NAME) == 0 || strcmp(wanted->path, COMPAT_VDSO_NAME) == 0)
		wanted->kind = BINARY_VDSO;
	struct binary *binary = intern_binary(binaries, wanted, 0);

	if (!binary)
		fail_no_memory(err);
	return binary;
}

struct binary *binaries_file(struct binaries *binaries, const char *path, const struct build_id *id,
			     struct reel_error *err)
{
	return intern_file(binaries, &(struct binary){ .path = path, .recorded_id = *id }, err);
}

struct binary *binaries_file_by_inode(struct binaries *binaries, const char *path,
				      const struct inode_id *inode, struct reel_error *err)
{
	return intern_file(binaries, &(struct binary){ .path = path, .inode = *inode }, err);
}

void binaries_set_local(struct binaries *binaries)
{
	binaries->is_local = true;
}

struct binary *binaries_kernel(struct binaries *binaries, const struct kernel_mapping *mapping,
			       struct reel_error *err)
{
	GUARD(&binaries->lock);
	bool is_image = mmap_path_is_kernel_image(mapping->path);
	const struct binary wanted = { .kind = is_image ? BINARY_KERNEL : BINARY_MODULE,
				       .path = mapping->path,
				       .recorded_id = mapping->build_id,
				       .anchor = is_image ? mapping->file_offset : mapping->start };
	struct binary *binary = intern_binary(binaries, &wanted, mapping->end);

	if (!binary)
		fail_no_memory(err);
	else if (is_image)
		binaries->kernel = binary->kernel;
	return binary;
}

void binary_attach(struct binary *binary, int fd)
{
	object_file_attach(binary->file, fd);
}

void binary_detach(struct binary *binary)
{
	object_file_detach(binary->file);
}

const char *binary_dso_path(const struct binary *binary)
{
	return binary->kind == BINARY_KERNEL ? KERNEL_DSO_NAME : binary->path;
}

/* Paths such as [vsyscall] and //anon are not files, so they cannot be missing. */
static bool is_pseudo_path(const struct binary *binary)
{
	return binary->kind == BINARY_FILE &&
	       (binary->path[0] == '[' || (binary->path[0] && binary->path[1] == '/'));
}

static bool may_be_rebuilt(const struct binary *binary)
{
	const struct binaries *owner = binary->owner;

	return binary->kind == BINARY_FILE && !binary->recorded_id.size &&
	       !owner->cache->options.symfs && owner->finished &&
	       object_file_layout(binary->file)->stamp.mtime > owner->finished;
}

bool binary_is_found(struct binary *binary)
{
	struct symbol_warnings *warnings = &binary->owner->cache->warnings;
	enum binary_fault fault = binary->kernel ? kernel_symbols_fault(binary->kernel)
						 : object_file_fault(binary->file);

	if (likely(binary->is_checked))
		return !fault;
	if (fault && !is_pseudo_path(binary) && !binary_has_foreign_symbols(binary))
		symbol_warn_missing(warnings, binary_dso_path(binary), &binary->recorded_id, fault);
	else if (!fault && may_be_rebuilt(binary))
		symbol_warn_newer(warnings, binary->path);
	binary->is_checked = true;
	return !fault;
}

struct object_file *binary_object_file(struct binary *binary)
{
	binary_is_found(binary);
	return binary->file;
}

bool binary_prefetch(struct binary *binary, uint64_t offset, enum prefetch_step step,
		     uint64_t *start)
{
	return binary->is_checked && binary->file &&
	       object_file_prefetch(binary->file, offset, step, start);
}

void binary_preload(struct binary *binary)
{
	if (binary->kernel || binary->owner->cache->options.debuginfod)
		return;
	object_file_symbol_table(binary->file);
	object_file_eh_frame(binary->file);
}
