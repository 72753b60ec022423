#include "capture/stage/binary_watch.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

#include "base/file.h"
#include "symbol/identity.h"
#include "symbol/jit/jit.h"

/* The path may lead to another file by now, so the opened file is checked against the MMAP2. */
static int open_if_same(const char *path, const struct mmap_record *mmap, struct build_id *id)
{
	SCOPED_CLOSE int fd = open_regular(AT_FDCWD, path, 0);

	if (fd < 0)
		return -1;
	build_id_of_file(fd, id);
	bool is_same = mmap->build_id.size ? build_id_equal(id, &mmap->build_id)
					   : file_is_inode(fd, mmap->inode, mmap->generation);
	return is_same ? move_fd(&fd) : -1;
}

static int open_mapped(const struct mmap_record *mmap, struct build_id *id)
{
	char under_root[PATH_MAX + 32], by_address[80], executable[32];
	/* map_files and exe reach deleted files. The plain path works after the process has
	 * exited. */
	const char *paths[] = { under_root, by_address, executable, mmap->path };
	int fd = -1;

	snprintf(under_root, sizeof under_root, "/proc/%d/root%s", mmap->tid, mmap->path);
	snprintf(by_address, sizeof by_address, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64,
		 mmap->tid, mmap->start, mmap->start + mmap->length);
	snprintf(executable, sizeof executable, "/proc/%d/exe", mmap->tid);
	for (size_t i = 0; fd < 0 && i < ARRAY_SIZE(paths); i++)
		fd = open_if_same(paths[i], mmap, id);
	return fd;
}

/* A 32-bit process has a different vDSO, and only such a process maps it below 4 GiB. */
static bool is_our_vdso(const struct mmap_record *mmap)
{
	return strcmp(mmap->path, "[vdso]") == 0 && mmap->start > UINT32_MAX;
}

bool watch_binary(const struct binary_watch *watch, struct mapped_file *file,
		  const struct mmap_record *mmap, struct reel_error *err)
{
	bool has_path = mmap->path[0] == '/' && mmap->path[1] != '/';
	bool is_wanted =
		watch->store || watch->binaries || (watch->wants_build_ids && !mmap->build_id.size);
	SCOPED_CLOSE int fd = -1;
	struct build_id id;

	file->is_watched = true;
	if (is_wanted && is_our_vdso(mmap)) {
		build_id_of_vdso(&file->build_id);
		fd = watch->binaries ? open_own_vdso() : -1;
	} else if (is_wanted && has_path && (fd = open_mapped(mmap, &id)) >= 0 && id.size) {
		file->build_id = id;
	}

	struct binary *binary = NULL;
	if (watch->binaries && (file->build_id.size || !path_holds_jit_code(mmap->path))) {
		binary = binaries_file(watch->binaries, mmap->path, &file->build_id, err);
		if (!binary)
			return false;
		if (fd >= 0)
			binary_attach(binary, fd);
		file->binary = binary;
	}
	if (has_path && fd >= 0)
		store_keep(watch->store, fd, &id, mmap->path, binary);
	return true;
}

void unwatch_binary(UNUSED void *context, struct mapped_file *file)
{
	if (file->binary)
		binary_detach(file->binary);
}
