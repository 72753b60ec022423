#include "stream/read/location.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/dir_list.h"
#include "base/file.h"

static char *join_path(struct input_location *l, const char *directory, const char *name)
{
	SCOPED_BUFFER path = { 0 };

	put_format(&path, "%s%s%s", directory, ends_with(directory, "/") ? "" : "/", name);
	return path.failed ? NULL : arena_strdup(&l->storage, buffer_string(&path));
}

static bool fail_open_input(const char *path, struct reel_error *err)
{
	int errnum = errno;

	/* The rest of a URL may hold a password. */
	if (errnum == ENOENT && strstr(path, "://")) {
		fail_errnum(err, errnum, "cannot open a '%.*s' URL here", (int)strcspn(path, ":"),
			    path);
		return advise(err,
			      "give a file; report, diff and convert read clickhouse:// totals");
	}
	fail_errno(err, "cannot open %s", path);
	if (errnum == ENOENT)
		advise(err, "specify the recording with -i, or make one with 'perfreel record'");
	else if (errnum == EACCES)
		advise(err, "a recording is readable only by its owner: use chown or sudo");
	return false;
}

static struct byte_source *open_in_dir(struct input_location *l, struct reel_error *err)
{
	const char *path = join_path(l, l->name, "data");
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
		advise(err, "specify a recording inside it");
	} else {
		fail_open_input(path, err);
	}
	return NULL;
}

struct byte_source *input_location_open(struct input_location *l, const char *path,
					struct reel_error *err)
{
	bool is_stdin = strcmp(path, "-") == 0;
	SCOPED_CLOSE int fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3)
				       : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) != 0) {
		fail_open_input(is_stdin ? "standard input" : path, err);
		return NULL;
	}
	if (!(l->name = arena_strdup(&l->storage, is_stdin ? "standard input" : path))) {
		fail_no_memory(err);
		return NULL;
	}
	return S_ISDIR(status.st_mode) ? open_in_dir(l, err)
				       : source_open(move_fd(&fd), l->name, err);
}

static bool is_data_file_name(const char *name)
{
	const char *number = name + strlen("data.");

	return starts_with(name, "data.") && *number && !number[strspn(number, "0123456789")];
}

bool input_location_find_data_files(struct input_location *l, struct reel_error *err)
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
		return fail_open_input(l->directory, err);
	array_for (name, &directory.names) {
		if (!is_data_file_name(*name))
			continue;
		char *path = join_path(l, l->directory, *name);

		if (!path || !array_push(&l->data_files, path))
			return fail_no_memory(err);
		l->data_files_size += stat(path, &status) == 0 ? status.st_size : 0;
	}
	return true;
}

void input_location_free(struct input_location *l)
{
	array_free(&l->data_files);
	arena_free(&l->storage);
}

static const char *base_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

static bool stat_parent(const char *path, struct stat *status)
{
	char parent[PATH_MAX];

	snprintf(parent, sizeof parent, "%.*s.", (int)(base_name(path) - path), path);
	return stat(parent, status) == 0;
}

bool is_part_of_directory(const char *path, const char *recording)
{
	const char *name = base_name(path);
	struct stat directory, parent;

	if ((strcmp(name, "data") != 0 && !is_data_file_name(name)) ||
	    stat(recording, &directory) != 0)
		return false;
	if (!S_ISDIR(directory.st_mode) &&
	    (strcmp(base_name(recording), "data") != 0 || !stat_parent(recording, &directory)))
		return false;
	return stat_parent(path, &parent) && same_inode(&parent, &directory);
}

bool is_directory_recording(const char *path)
{
	enum { MAX_THREAD_DIGITS = 6 }; /* the timestamp of a rotated file has more */
	SCOPED_CLOSE int dir = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	SCOPED_DIR_LIST list = { 0 };
	struct stat status;

	if (dir < 0 || fstatat(dir, "data", &status, 0) != 0 || !S_ISREG(status.st_mode) ||
	    !dir_list_read(&list, dir, "."))
		return false;
	array_for (name, &list.names)
		if (starts_with(*name, "kcore_dir") ||
		    (is_data_file_name(*name) &&
		     strlen(*name) <= strlen("data.") + MAX_THREAD_DIGITS))
			return true;
	return list.names.count == 1;
}
