#include "capture/stage/open_mapped.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/vfs.h>

#include "base/file.h"
#include "capture/source/proc.h"
#include "symbol/content_id.h"

struct map_files_path {
	char text[80];
};

static struct map_files_path map_files_path(const struct mmap_record *mmap)
{
	struct map_files_path path;

	snprintf(path.text, sizeof path.text, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, mmap->tid,
		 mmap->start, mmap->start + mmap->length);
	return path;
}

static void note_inode(void *context, const struct mmap_record *vma)
{
	struct mmap_record *own = context;

	if (vma->start == own->start)
		own->inode = vma->inode;
}

/* Returns the inode that the kernel shows for a mapping of the file, or 0. */
static uint64_t inode_when_mapped(int fd)
{
	void *page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, fd, 0);
	struct mmap_record own = { .start = (uintptr_t)page };

	if (page == MAP_FAILED)
		return 0;
	proc_visit_maps((struct task_id){ .pid = getpid(), .tid = getpid() }, note_inode, &own);
	munmap(page, 1);
	return own.inode;
}

/* The link of a file that was unlinked or replaced ends in " (deleted)". */
static bool is_still_mapped_at_path(const struct mmap_record *mmap)
{
	char target[PATH_MAX];
	ssize_t length = readlink(map_files_path(mmap).text, target, sizeof target - 1);

	target[MAX(length, 0)] = 0;
	return strcmp(target, mmap->path) == 0 && !ends_with(target, " (deleted)");
}

/* On overlayfs, MMAP2 has the inode of the layer below, whereas stat() gives another after a
 * copy-up or with xino. Before Linux 6.8, /proc/PID/maps agrees with MMAP2. Later it does not, and
 * only a process that still has the mapping can vouch for its path. */
static bool is_same_on_overlayfs(int fd, const struct mmap_record *mmap, bool is_at_path)
{
	struct statfs filesystem;

	return fstatfs(fd, &filesystem) == 0 && filesystem.f_type == OVERLAYFS_SUPER_MAGIC &&
	       (inode_when_mapped(fd) == mmap->inode ||
		(is_at_path && is_still_mapped_at_path(mmap)));
}

/* The ways to a mapped file, in the order in which they are tried. map_files and exe reach deleted
 * files. The plain path works after the process has exited, but may lead to another namespace's. */
enum route { BY_ITS_ROOT, BY_MAP_FILES, BY_EXE, BY_OUR_ROOT };

static bool is_mapped_file(int fd, const struct mmap_record *mmap, enum route route,
			   struct build_id *id)
{
	const struct inode_id inode = { mmap->major, mmap->minor, mmap->inode, mmap->generation };

	*id = mmap->build_id;
	if (id->size)
		return file_has_id(fd, id);
	build_id_of_file(fd, id);
	return (route == BY_OUR_ROOT ? file_is_same_inode(fd, &inode)
				     : file_is_inode(fd, inode.inode, inode.generation)) ||
	       is_same_on_overlayfs(fd, mmap, route == BY_ITS_ROOT);
}

int open_mapped_file(const struct mmap_record *mmap, struct build_id *id)
{
	struct map_files_path by_address = map_files_path(mmap);
	char under_root[PATH_MAX + 32], executable[32];
	const char *paths[] = { [BY_ITS_ROOT] = under_root,
				[BY_MAP_FILES] = by_address.text,
				[BY_EXE] = executable,
				[BY_OUR_ROOT] = mmap->path };

	snprintf(under_root, sizeof under_root, "/proc/%d/root%s", mmap->tid, mmap->path);
	snprintf(executable, sizeof executable, "/proc/%d/exe", mmap->tid);
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		SCOPED_CLOSE int fd = open_regular(AT_FDCWD, paths[i], 0);

		if (fd >= 0 && is_mapped_file(fd, mmap, i, id))
			return move_fd(&fd);
	}
	*id = (struct build_id){ 0 };
	return -1;
}
