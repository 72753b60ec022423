#include "analysis/directory.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/dir_list.h"
#include "base/dir_walk.h"
#include "import/summary_name.h"
#include "stream/read/location.h"

/* A file is renamed twice on its way to being finished. */
enum { MAX_ATTEMPTS = 3 };

static bool stat_member(int dir, const char *path, struct statx *status)
{
	return statx(dir, path, AT_EMPTY_PATH, STATX_TYPE | STATX_INO | STATX_SIZE | STATX_BTIME,
		     status) == 0;
}

static struct file_identity identity_of(const struct statx *status)
{
	const struct statx_timestamp *birth = &status->stx_btime;

	return (struct file_identity){
		.device = makedev(status->stx_dev_major, status->stx_dev_minor),
		.inode = status->stx_ino,
		.birth = status->stx_mask & STATX_BTIME
				 ? birth->tv_sec * NS_PER_SECOND + birth->tv_nsec
				 : 0,
	};
}

static bool has_identity(int dir, const char *path, struct file_identity wanted)
{
	struct statx status;

	if (!stat_member(dir, path, &status))
		return false;
	struct file_identity own = identity_of(&status);

	return memcmp(&own, &wanted, sizeof own) == 0;
}

bool is_directory_of_inputs(const char *path)
{
	struct stat status;

	return strcmp(path, "-") != 0 && stat(path, &status) == 0 && S_ISDIR(status.st_mode) &&
	       !is_directory_recording(path);
}

struct member_walk {
	member_list *members;
	struct arena *storage;
	const struct notices *notices;
	bool is_stale; /* a name has passed to another file since its directory was read */
};

static enum walk_step add_member(struct member_walk *walk, struct directory_member member,
				 struct reel_error *err)
{
	if ((member.path = arena_strdup(walk->storage, member.path)) &&
	    array_push(walk->members, member))
		return WALK_SKIP;
	fail_no_memory(err);
	return WALK_FAIL;
}

static enum walk_step leave_out(const struct member_walk *walk, const char *path, int errnum)
{
	errno = errnum;
	notify(walk->notices, NOTICE_WARNING, "leaving out %.300s: %m", path);
	return WALK_SKIP;
}

static enum walk_step visit(void *context, const struct dir_entry *entry, struct reel_error *err)
{
	struct member_walk *walk = context;
	struct directory_member member = { .path = entry->path };
	struct summary_name name;
	struct statx status;

	if (entry->errnum)
		return leave_out(walk, entry->path, entry->errnum);
	if (is_temporary_name(entry->name))
		return WALK_SKIP;
	if (entry->type == DT_DIR)
		return is_directory_recording(entry->path) ? add_member(walk, member, err)
							   : WALK_ON;
	/* A summary keeps its name, and months of them may never have to be looked at. */
	if (summary_name_parse(entry->path, &name))
		return add_member(walk, member, err);
	if (!stat_member(AT_FDCWD, entry->path, &status)) {
		walk->is_stale |= errno == ENOENT && entry->type == DT_REG;
		return errno == ENOENT ? WALK_SKIP : leave_out(walk, entry->path, errno);
	}
	walk->is_stale |= entry->type == DT_REG && entry->inode != status.stx_ino;
	member.identity = identity_of(&status);
	member.size = status.stx_size;
	return S_ISREG(status.stx_mode) ? add_member(walk, member, err) : WALK_SKIP;
}

bool directory_list(const char *root, member_list *members, struct arena *storage,
		    const struct notices *notices, struct reel_error *err)
{
	static const struct notices none;
	struct member_walk walk = { .is_stale = true };

	/* The first attempt has given the warnings. */
	for (int attempt = 0; walk.is_stale && attempt < MAX_ATTEMPTS; attempt++) {
		walk = (struct member_walk){ members, storage, attempt ? &none : notices };
		members->count = 0;
		if (!dir_walk(root, visit, &walk, err))
			return false;
	}
	return true;
}

/* Replaces the path by the file's present one. A finished file's name sorts late. */
static bool find_renamed(struct buffer *path, struct file_identity identity)
{
	SCOPED_DIR_LIST siblings = { 0 };

	path->size = strrchr(buffer_string(path), '/') + 1 - (const char *)path->data;
	SCOPED_CLOSE int dir = open(buffer_string(path), O_PATH | O_DIRECTORY | O_CLOEXEC);

	for (size_t i = dir_list_read(&siblings, dir, ".") ? siblings.names.count : 0; i--;)
		if (has_identity(dir, siblings.names.items[i], identity)) {
			put_text(path, siblings.names.items[i]);
			return true;
		}
	return false;
}

struct input_file *directory_open_member(const char *listed, struct file_identity identity,
					 struct reel_error *err)
{
	SCOPED_BUFFER path = { 0 };

	if (!identity.inode)
		return input_file_open(listed, err);
	put_text(&path, listed);
	for (int attempt = 0; attempt <= MAX_ATTEMPTS && buffer_check(&path, err); attempt++) {
		struct input_file *file = input_file_open(buffer_string(&path), err);

		if (file ? has_identity(input_file_source(file)->fd, "", identity)
			 : err->errnum != ENOENT)
			return file;
		input_file_close(file);
		fail_errnum(err, ENOENT, "cannot open %s", listed);
		/* The search itself can miss a file that is being renamed. */
		if (!find_renamed(&path, identity)) {
			path.size = 0;
			put_text(&path, listed);
		}
	}
	return NULL;
}
