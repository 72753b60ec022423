#include "stream/read/location.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/dir_list.h"
#include "base/file.h"

static char *join(struct location *l, const char *directory, const char *name)
{
	SCOPED_BUFFER path = { 0 };

	put_format(&path, "%s%s%s", directory, ends_with(directory, "/") ? "" : "/", name);
	return path.failed ? NULL : arena_strdup(&l->storage, buffer_string(&path));
}

static bool fail_open(const char *path, struct reel_error *err)
{
	int errnum = errno;

	fail_errno(err, "cannot open %s", path);
	if (errnum == ENOENT)
		advise(err, "name the recording with -i, or make one with 'perfreel record'");
	else if (errnum == EACCES)
		advise(err,
		       "only its owner may read a recording: change that with chown, or use sudo");
	return false;
}

static struct byte_source *open_in_dir(struct location *l, struct reel_error *err)
{
	const char *path = join(l, l->name, "data");
	int fd = path ? open_regular(AT_FDCWD, path, 0) : -1;

	l->directory = l->name;
	if (fd >= 0)
		return source_open(fd, path, err);
	if (!path) {
		fail_no_memory(err);
	} else if (errno == ENOENT || errno == EINVAL) {
		fail(err, REEL_CORRUPT,
		     "%.300s is not a perf.data recording: it is a directory with no 'data' file",
		     l->name);
		advise(err, "name a recording inside it");
	} else {
		fail_open(path, err);
	}
	return NULL;
}

struct byte_source *location_open(struct location *l, const char *path, struct reel_error *err)
{
	bool is_stdin = strcmp(path, "-") == 0;
	SCOPED_CLOSE int fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3)
				       : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) != 0) {
		fail_open(is_stdin ? "standard input" : path, err);
		return NULL;
	}
	if (!(l->name = arena_strdup(&l->storage, is_stdin ? "standard input" : path))) {
		fail_no_memory(err);
		return NULL;
	}
	return S_ISDIR(status.st_mode) ? open_in_dir(l, err)
				       : source_open(move_fd(&fd), l->name, err);
}

static bool is_sibling(const char *name)
{
	const char *number = name + strlen("data.");

	return starts_with(name, "data.") && *number && !number[strspn(number, "0123456789")];
}

bool location_find_siblings(struct location *l, struct reel_error *err)
{
	if (!l->directory && strcmp(l->name, "data") == 0)
		l->directory = ".";
	if (!l->directory && ends_with(l->name, "/data") &&
	    !(l->directory = arena_copy(&l->storage, l->name, strlen(l->name) - strlen("data"))))
		return fail_no_memory(err);
	if (!l->directory)
		return true;
	SCOPED_DIR_LIST directory = { 0 };
	struct stat status;

	if (!dir_list_read(&directory, AT_FDCWD, l->directory))
		return fail_open(l->directory, err);
	array_for (name, &directory.names) {
		if (!is_sibling(*name))
			continue;
		char *path = join(l, l->directory, *name);

		if (!path || !array_push(&l->siblings, path))
			return fail_no_memory(err);
		l->siblings_size += stat(path, &status) == 0 ? status.st_size : 0;
	}
	return true;
}

void location_free(struct location *l)
{
	array_free(&l->siblings);
	arena_free(&l->storage);
}

static const char *last_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

static bool stat_parent(const char *path, struct stat *status)
{
	char parent[PATH_MAX];

	snprintf(parent, sizeof parent, "%.*s.", (int)(last_name(path) - path), path);
	return stat(parent, status) == 0;
}

bool is_part_of_directory(const char *path, const char *recording)
{
	const char *name = last_name(path);
	struct stat directory, parent;

	if ((strcmp(name, "data") != 0 && !is_sibling(name)) || stat(recording, &directory) != 0)
		return false;
	if (!S_ISDIR(directory.st_mode) &&
	    (strcmp(last_name(recording), "data") != 0 || !stat_parent(recording, &directory)))
		return false;
	return stat_parent(path, &parent) && same_inode(&parent, &directory);
}
