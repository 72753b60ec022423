#include "symbol/store/store_dir.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/dir_list.h"
#include "base/file.h"
#include "base/units.h"
#include "base/user_dir.h"

#define DEFAULT_CAP (UINT64_C(2048) * MIB)
/* The recording may be on the same disk, and matters more. */
#define MIN_FREE_SPACE (UINT64_C(64) * MIB)

/* Replaces *fd with a subdirectory that only this user can change. If it is reached through a
 * symbolic link, this user must own the link too. */
static bool enter_own_dir(int *fd, const char *name, bool create)
{
	SCOPED_CLOSE int parent = move_fd(fd);
	struct stat link, directory;

	if (create && mkdirat(parent, name, 0700) != 0 && errno != EEXIST)
		return false;
	if (fstatat(parent, name, &link, AT_SYMLINK_NOFOLLOW) != 0)
		return false;
	errno = EPERM;
	SCOPED_CLOSE int child = link.st_uid == geteuid()
					 ? openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC)
					 : -1;
	if (child < 0 || fstat(child, &directory) != 0 || directory.st_uid != geteuid() ||
	    (directory.st_mode & S_IWOTH))
		return false;
	*fd = move_fd(&child);
	return true;
}

static bool open_in_cache(struct store_dir *directory, const char *name, bool create,
			  struct reel_error *err)
{
	char cache[PATH_MAX - 32];

	directory->fd = -1;
	if (!find_user_dir("XDG_CACHE_HOME", ".cache", cache, sizeof cache)) {
		fail(err, REEL_SYSTEM, "this user has no cache directory");
		return advise(err, "set XDG_CACHE_HOME to a directory of your own");
	}
	snprintf(directory->path, sizeof directory->path, "%s/perfreel/%s", cache, name);
	if (create && access(cache, F_OK) != 0)
		make_dirs(cache, 0700);
	directory->fd = open(cache, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if ((directory->fd >= 0 && enter_own_dir(&directory->fd, "perfreel", create) &&
	     enter_own_dir(&directory->fd, name, create)) ||
	    (!create && errno == ENOENT))
		return true;
	if (errno == EPERM)
		fail(err, REEL_SYSTEM, "%s is writable by another user", directory->path);
	else
		fail_errno(err, "cannot open %s", directory->path);
	return advise(err, "set XDG_CACHE_HOME to a directory of your own");
}

bool store_dir_open(struct store_dir *directory, bool create, struct reel_error *err)
{
	return open_in_cache(directory, "v1", create, err);
}

bool store_sections_open(struct store_dir *directory, bool create, struct reel_error *err)
{
	return open_in_cache(directory, "sections", create, err);
}

bool store_has_room(const struct store_dir *directory, uint64_t size, struct reel_error *err)
{
	struct statvfs disk;

	if (fstatvfs(directory->fd, &disk) == 0 && disk.f_blocks &&
	    (uint64_t)disk.f_bavail * disk.f_frsize < size + MIN_FREE_SPACE)
		return fail(err, REEL_SYSTEM, "the disk of %s is nearly full", directory->path);
	return true;
}

const char *store_kind_name(enum store_kind kind)
{
	static const char *const names[] = {
		[STORE_BINARY] = "elf",
		[STORE_KALLSYMS] = "kallsyms",
		[STORE_JIT] = "jit",
		[STORE_DEBUG] = "debug",
	};

	return names[kind];
}

/* Old recordings pad ids with zeros, so file names do too. */
struct store_name store_name(const struct build_id *id, const char *suffix)
{
	struct build_id padded = *id;
	struct store_name name;

	padded.size = BUILD_ID_MAX_SIZE;
	snprintf(name.text, sizeof name.text, "%s.%s", describe_build_id(&padded).text, suffix);
	return name;
}

int store_open_in(const struct store_dir *directory, const struct build_id *id,
		  enum store_kind kind)
{
	if (directory->fd < 0)
		return -1;
	int fd =
		open_regular(directory->fd, store_name(id, store_kind_name(kind)).text, O_NOFOLLOW);

	if (fd >= 0)
		futimens(fd, NULL);
	return fd;
}

int store_open_entry(const struct build_id *id, enum store_kind kind)
{
	SCOPED_STORE_DIR directory = { .fd = -1 };
	struct reel_error err;

	return id->size && store_dir_open(&directory, false, &err)
		       ? store_open_in(&directory, id, kind)
		       : -1;
}

/* Opens through the directory's fd, so that the file is created in the directory that was
 * checked. */
bool store_create_entry(const struct store_dir *directory, const struct build_id *id,
			const char *suffix, struct output_file *out, struct reel_error *err)
{
	char path[sizeof(struct fd_path) + sizeof(struct store_name)];

	snprintf(path, sizeof path, "%s/%s", fd_path(directory->fd).text,
		 store_name(id, suffix).text);
	return output_file_open(out, path, 0600, err) ||
	       fail_errnum(err, err->errnum, "cannot write in %s", directory->path);
}

static struct store_name name_with_suffix(const struct store_entry *entry, const char *suffix)
{
	struct store_name name;

	snprintf(name.text, sizeof name.text, "%s.%s", entry->id, suffix);
	return name;
}

/* Skips a file that is not an entry or was just pruned. Returns false when memory runs out. */
static bool add_entry(const struct store_dir *directory, const char *name,
		      struct store_listing *listing)
{
	const size_t id_size = 2 * BUILD_ID_MAX_SIZE;
	struct store_entry entry = { 0 };
	char origin[PATH_MAX];
	struct stat status;

	if (strchr(name, '.') != name + id_size ||
	    fstatat(directory->fd, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
		return true;
	while (strcmp(name + id_size + 1, store_kind_name(entry.kind)) != 0)
		if (++entry.kind == STORE_KIND_COUNT)
			return true;
	entry.size = status.st_size;
	entry.used = status.st_mtim.tv_sec * NS_PER_SECOND + status.st_mtim.tv_nsec;
	entry.id = arena_copy(&listing->strings, name, id_size);
	if (!entry.id)
		return false;
	if (!read_line(directory->fd, name_with_suffix(&entry, STORE_ORIGIN).text, origin,
		       sizeof origin))
		origin[0] = 0;
	entry.origin = arena_strdup(&listing->strings, origin);
	listing->size += entry.size;
	return entry.origin && array_push(&listing->entries, entry);
}

static int compare_entries(const void *left, const void *right)
{
	const struct store_entry *a = left, *b = right;

	return a->used != b->used ? COMPARE(b->used, a->used) : strcmp(a->id, b->id);
}

bool store_list(const struct store_dir *directory, struct store_listing *listing,
		struct reel_error *err)
{
	SCOPED_DIR_LIST contents = { 0 };

	if (directory->fd >= 0 && !dir_list_read(&contents, directory->fd, "."))
		return fail_errno(err, "cannot list %s", directory->path);
	array_for (name, &contents.names)
		if (!add_entry(directory, *name, listing))
			return fail_no_memory(err);
	array_sort(&listing->entries, compare_entries);
	return true;
}

void store_listing_free(struct store_listing *listing)
{
	array_free(&listing->entries);
	arena_free(&listing->strings);
}

bool store_cap(uint64_t *bytes, struct reel_error *err)
{
	const char *text = secure_getenv("PERFREEL_CACHE_SIZE");

	*bytes = DEFAULT_CAP;
	if (!text || !*text || parse_size(text, bytes, err))
		return true;
	error_prefix(err, "PERFREEL_CACHE_SIZE");
	return false;
}

bool store_prune(const struct store_dir *directory, struct store_listing *listing, uint64_t bytes,
		 struct reel_error *err)
{
	while (listing->entries.count && (listing->size > bytes || !bytes)) {
		const struct store_entry *oldest =
			&listing->entries.items[listing->entries.count - 1];
		struct store_name name = name_with_suffix(oldest, store_kind_name(oldest->kind));

		if (unlinkat(directory->fd, name.text, 0) != 0 && errno != ENOENT)
			return fail_errno(err, "cannot remove %s/%s", directory->path, name.text);
		unlinkat(directory->fd, name_with_suffix(oldest, STORE_ORIGIN).text, 0);
		listing->size -= oldest->size;
		listing->entries.count--;
	}
	return true;
}
