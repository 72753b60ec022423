#include "base/dir_walk.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/array.h"
#include "base/buffer.h"

#define FIRST_LISTING_SIZE (128 * KIB)

struct listing {
	struct buffer records;
	ARRAY(struct dirent64 *) entries;
};

static void listing_free(struct listing *listing)
{
	buffer_free(&listing->records);
	array_free(&listing->entries);
}

/* The kernel locks a directory for one getdents call, and readdir makes many: a file that is
 * renamed between two of them can be missed. So this starts over until one buffer holds it all. */
static bool read_records(int fd, struct buffer *records)
{
	for (size_t capacity = FIRST_LISTING_SIZE;;) {
		if (capacity - records->size < sizeof(struct dirent64)) {
			capacity *= 8;
			records->size = 0;
			lseek(fd, 0, SEEK_SET);
		}
		size_t size = capacity - records->size;
		uint8_t *room = buffer_room(records, size);
		long got = room ? syscall(SYS_getdents64, fd, room, MIN(size, 1024 * MIB)) : -1;

		if (got <= 0)
			return got == 0;
		records->size += got;
	}
}

static int compare_names(const void *a, const void *b)
{
	return strverscmp((*(struct dirent64 *const *)a)->d_name,
			  (*(struct dirent64 *const *)b)->d_name);
}

/* Sets errno on failure. */
static bool list_directory(struct listing *listing, const char *path, int flags)
{
	SCOPED_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC | flags);
	struct stat status;

	if (fd < 0 || !read_records(fd, &listing->records))
		return false;
	for (size_t at = 0; at < listing->records.size;) {
		struct dirent64 *entry = (struct dirent64 *)(listing->records.data + at);

		at += entry->d_reclen;
		if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
			continue;
		/* If it is gone, the visitor finds that out as for any file. */
		if (entry->d_type == DT_UNKNOWN)
			entry->d_type =
				fstatat(fd, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0
					? IFTODT(status.st_mode)
					: DT_REG;
		if (!array_push(&listing->entries, entry))
			return false;
	}
	array_sort(&listing->entries, compare_names);
	return true;
}

struct walk {
	dir_visitor *visit;
	void *context;
	struct reel_error *err;
};

/* PATH_MAX bounds the recursion. */
static bool walk_listing(const struct walk *walk, const char *directory,
			 const struct listing *listing, unsigned depth)
{
	SCOPED_BUFFER path = { 0 };

	put_format(&path, "%s%s", directory, ends_with(directory, "/") ? "" : "/");
	size_t name_at = path.size;

	array_for (listed, &listing->entries) {
		SCOPED(listing_free) struct listing below = { 0 };
		struct dir_entry entry = { .depth = depth,
					   .inode = (*listed)->d_ino,
					   .type = (*listed)->d_type };

		path.size = name_at;
		put_text(&path, (*listed)->d_name);
		entry.path = buffer_string(&path);
		if (!buffer_check(&path, walk->err))
			return false;
		entry.name = entry.path + name_at;
		enum walk_step step = walk->visit(walk->context, &entry, walk->err);

		if (step == WALK_ON && entry.type == DT_DIR) {
			if (list_directory(&below, entry.path, O_NOFOLLOW))
				step = walk_listing(walk, entry.path, &below, depth + 1)
					       ? WALK_ON
					       : WALK_FAIL;
			else if ((entry.errnum = errno) != ENOENT)
				step = walk->visit(walk->context, &entry, walk->err);
		}
		if (step == WALK_FAIL)
			return false;
	}
	return true;
}

bool dir_walk(const char *root, dir_visitor *visit, void *context, struct reel_error *err)
{
	SCOPED(listing_free) struct listing listing = { 0 };

	if (list_directory(&listing, root, 0))
		return walk_listing(&(struct walk){ visit, context, err }, root, &listing, 0);
	fail_errno(err, "cannot list %s", root);
	return err->errnum == EACCES && advise(err, "run as its owner, or use sudo");
}

bool is_temporary_name(const char *name)
{
	static const char *const suffixes[] = { "~", ".tmp", ".temp", ".part", ".partial" };

	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++)
		if (ends_with(name, suffixes[i]))
			return true;
	return *name == '.';
}
