#include "stream/location.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/folder.h"

static char *join(struct location *l, const char *folder, const char *name)
{
	SCOPED_BUFFER path = { 0 };

	put_format(&path, "%s%s%s", folder, ends_with(folder, "/") ? "" : "/", name);
	return path.failed ? NULL : arena_text(&l->storage, buffer_text(&path));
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

static struct source *open_in_folder(struct location *l, struct reel_error *err)
{
	const char *path = join(l, l->name, "data");
	int fd = path ? open_regular(AT_FDCWD, path, 0) : -1;

	l->folder = l->name;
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

struct source *location_open(struct location *l, const char *path, struct reel_error *err)
{
	bool is_stdin = strcmp(path, "-") == 0;
	SCOPED_CLOSE int fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3)
				       : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) != 0) {
		fail_open(is_stdin ? "standard input" : path, err);
		return NULL;
	}
	if (!(l->name = arena_text(&l->storage, is_stdin ? "standard input" : path))) {
		fail_no_memory(err);
		return NULL;
	}
	return S_ISDIR(status.st_mode) ? open_in_folder(l, err)
				       : source_open(move_fd(&fd), l->name, err);
}

static bool is_sibling(const char *name)
{
	const char *number = name + strlen("data.");

	return starts_with(name, "data.") && *number && !number[strspn(number, "0123456789")];
}

bool location_find_siblings(struct location *l, struct reel_error *err)
{
	if (!l->folder && strcmp(l->name, "data") == 0)
		l->folder = ".";
	if (!l->folder && ends_with(l->name, "/data") &&
	    !(l->folder = arena_copy(&l->storage, l->name, strlen(l->name) - strlen("data"))))
		return fail_no_memory(err);
	if (!l->folder)
		return true;
	SCOPED_FOLDER folder = { 0 };
	struct stat status;

	if (!folder_read(&folder, AT_FDCWD, l->folder))
		return fail_open(l->folder, err);
	array_for (name, &folder.names) {
		if (!is_sibling(*name))
			continue;
		char *path = join(l, l->folder, *name);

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
	struct stat folder, parent;

	if ((strcmp(name, "data") != 0 && !is_sibling(name)) || stat(recording, &folder) != 0)
		return false;
	if (!S_ISDIR(folder.st_mode) &&
	    (strcmp(last_name(recording), "data") != 0 || !stat_parent(recording, &folder)))
		return false;
	return stat_parent(path, &parent) && parent.st_dev == folder.st_dev &&
	       parent.st_ino == folder.st_ino;
}
