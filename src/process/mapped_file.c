#include "process/mapped_file.h"

#include "base/kernel_names.h"

static bool is_same_file(const struct mapped_file *file, enum mapped_kind kind,
			 const struct mmap_record *mmap)
{
	return file->kind == kind && file->major == mmap->major && file->minor == mmap->minor &&
	       file->inode == mmap->inode && file->generation == mmap->generation &&
	       build_id_equal(&file->recorded_id, &mmap->build_id) &&
	       strcmp(file->path, mmap->path) == 0 && !file->is_replaced &&
	       file->is_compat_vdso == is_compat_vdso(mmap->path, mmap->start);
}

static uint64_t hash_identity(const struct mmap_record *mmap)
{
	uint64_t hash = hash_bytes(mmap->path, strlen(mmap->path));

	hash = hash_pair(hash, hash_bytes(mmap->build_id.bytes, sizeof mmap->build_id.bytes));
	hash = hash_pair(hash, (uint64_t)mmap->major << 32 | mmap->minor);
	return hash_pair(hash_pair(hash, mmap->inode), mmap->generation);
}

static void free_file(struct mapped_files *files, struct mapped_file *file)
{
	if (files->hooks.removed)
		files->hooks.removed(files->hooks.context, file);
	free(file);
}

static struct mapped_file *new_file(struct mapped_files *files, enum mapped_kind kind,
				    const struct mmap_record *mmap, struct reel_error *err)
{
	size_t path_size = strlen(mmap->path) + 1;
	struct mapped_file *file = allocate(1, sizeof *file + path_size, err);

	if (!file)
		return NULL;
	file->kind = kind;
	file->major = mmap->major;
	file->minor = mmap->minor;
	file->inode = mmap->inode;
	file->generation = mmap->generation;
	file->build_id = file->recorded_id = mmap->build_id;
	file->is_compat_vdso = is_compat_vdso(mmap->path, mmap->start);
	memcpy(file->path, mmap->path, path_size);
	if (!files->hooks.added || files->hooks.added(files->hooks.context, file, mmap, err))
		return file;
	free_file(files, file);
	return NULL;
}

static struct mapped_file *find_in_chain(struct mapped_file *file, enum mapped_kind kind,
					 const struct mmap_record *mmap)
{
	while (file && !is_same_file(file, kind, mmap))
		file = file->same_hash;
	return file;
}

struct mapped_file *mapped_files_find(const struct mapped_files *files, enum mapped_kind kind,
				      const struct mmap_record *mmap)
{
	return find_in_chain(map_pointer(&files->by_hash, hash_identity(mmap)), kind, mmap);
}

struct mapped_file *mapped_files_get(struct mapped_files *files, enum mapped_kind kind,
				     const struct mmap_record *mmap, struct reel_error *err)
{
	union map_value *chain = map_insert(&files->by_hash, hash_identity(mmap));
	struct mapped_file *file;

	if (!chain) {
		fail_no_memory(err);
		return NULL;
	}
	if ((file = find_in_chain(chain->pointer, kind, mmap)))
		return file;
	file = new_file(files, kind, mmap, err);
	if (file) {
		file->same_hash = chain->pointer;
		chain->pointer = file;
	}
	return file;
}

static struct mapped_file *sweep_chain(struct mapped_files *files, struct mapped_file *first)
{
	for (struct mapped_file **link = &first, *file; (file = *link);) {
		if (atomic_load_explicit(&file->mappings, memory_order_acquire)) {
			link = &file->same_hash;
		} else {
			*link = file->same_hash;
			free_file(files, file);
		}
	}
	return first;
}

void mapped_files_sweep(struct mapped_files *files)
{
	for (struct map_entry *entry = map_next(&files->by_hash, NULL); entry;) {
		entry->value.pointer = sweep_chain(files, entry->value.pointer);
		if (!entry->value.pointer) {
			/* Removal may pull a later entry into this slot. */
			map_remove(&files->by_hash, entry->key);
			if (entry->key)
				continue;
		}
		entry = map_next(&files->by_hash, entry);
	}
	map_shrink(&files->by_hash);
}

void mapped_files_free(struct mapped_files *files)
{
	mapped_files_sweep(files);
	map_free(&files->by_hash);
}
