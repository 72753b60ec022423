#include "base/output_file.h"

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/system.h"

bool fail_write(struct reel_error *err, const char *path)
{
	fail_errno(err, "cannot write %s", strcmp(path, "-") == 0 ? "to standard output" : path);
	switch (err->errnum) {
	case ENOSPC:
	case EDQUOT:
		return advise(err, "free some space, or choose another disk with -o");
	case EFBIG:
		return advise(err, "raise the limit on file size (ulimit -f)");
	case EPIPE:
		return advise(err, "the program reading the output has exited; check its messages");
	default:
		return advise(err, "choose another output with -o");
	}
}

/* In a shared directory such as /tmp, another user can create a symlink or a FIFO at our path. */
static bool is_foreign_file(const char *path)
{
	struct stat status;

	return lstat(path, &status) == 0 && !S_ISDIR(status.st_mode) &&
	       status.st_uid != geteuid() && status.st_uid != 0;
}

/* Returns the fd that the path refers to, or -1. Such a path must never be replaced. */
static int fd_from_path(const char *path)
{
	static const char *const directories[] = { "/dev/fd/", "/proc/self/fd/" };

	if (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0)
		return STDOUT_FILENO;
	if (strcmp(path, "/dev/stderr") == 0)
		return STDERR_FILENO;
	if (strcmp(path, "/dev/stdin") == 0)
		return STDIN_FILENO;
	for (size_t i = 0; i < ARRAY_SIZE(directories); i++) {
		const char *number =
			starts_with(path, directories[i]) ? path + strlen(directories[i]) : "";
		char *end;
		long fd = strtol(number, &end, 10);

		if (*number && !*end && fd >= 0 && fd <= INT_MAX)
			return fd;
	}
	return -1;
}

bool check_fd_path(const char *path, struct reel_error *err)
{
	int fd = fd_from_path(path);

	return fd < 0 || fcntl(fd, F_GETFD) >= 0 || fail_write(err, path);
}

bool is_stdout_path(const char *path)
{
	return fd_from_path(path) == STDOUT_FILENO;
}

bool is_stream_path(const char *path)
{
	struct stat status;

	return fd_from_path(path) >= 0 || (stat(path, &status) == 0 && !S_ISREG(status.st_mode));
}

bool open_if_stream(const char *path, int *fd, struct reel_error *err)
{
	int named = fd_from_path(path);

	*fd = -1;
	if (named >= 0) {
		*fd = fcntl(named, F_DUPFD_CLOEXEC, 3);
	} else if (!is_stream_path(path)) {
		return true;
	} else if (is_foreign_file(path)) {
		fail(err, REEL_INVALID, "%s is another user's link, FIFO or device", path);
		return advise(err, "remove it, or choose another output with -o");
	} else {
		*fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
	}
	return *fd >= 0 || fail_write(err, path);
}

static bool make_staging_path(struct output_file *out)
{
	SCOPED_FREE char *directory = strdup(out->path);

	if (directory && asprintf(&out->staging_path, "%s/.perfreel-%d-%llx", dirname(directory),
				  getpid(), (unsigned long long)clock_ns(CLOCK_REALTIME)) >= 0)
		return true;
	out->staging_path = NULL;
	return false;
}

bool output_file_open(struct output_file *out, const char *path, mode_t mode,
		      struct reel_error *err)
{
	SCOPED_FREE char *directory = strdup(path);

	*out = (struct output_file){ .fd = -1, .path = strdup(path) };
	if (!directory || !out->path)
		return fail_no_memory(err);
	if (!open_if_stream(path, &out->fd, err))
		return false;
	out->is_stream = out->fd >= 0;
	/* An O_TMPFILE file can be linked only through /proc. */
	if (out->fd < 0 && access("/proc/self/fd", F_OK) == 0)
		out->fd = open(dirname(directory), O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
	if (out->fd < 0 && make_staging_path(out))
		out->fd = open(out->staging_path, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode);
	return out->fd >= 0 || fail_write(err, path);
}

bool output_file_write(struct output_file *out, const void *bytes, size_t size,
		       struct reel_error *err)
{
	return write_all(out->fd, bytes, size) || fail_write(err, out->path);
}

bool output_file_flush(struct output_file *out, struct buffer *text, struct reel_error *err)
{
	bool ok = buffer_check(text, err) && output_file_write(out, text->data, text->size, err);

	text->size = 0;
	return ok;
}

/* linkat cannot replace a file, so link the O_TMPFILE file at a staging path and rename that. */
static bool link_staging(struct output_file *out)
{
	return make_staging_path(out) && linkat(AT_FDCWD, fd_path(out->fd).text, AT_FDCWD,
						out->staging_path, AT_SYMLINK_FOLLOW) == 0;
}

bool output_file_commit(struct output_file *out, struct reel_error *err)
{
	if (out->is_stream)
		return true;
	/* Network filesystems may not report a failed write until close. */
	if ((!out->staging_path && !link_staging(out)) || close(move_fd(&out->fd)) != 0 ||
	    rename(out->staging_path, out->path) != 0)
		return fail_write(err, out->path);
	free(MOVE(out->staging_path));
	return true;
}

void output_file_close(struct output_file *out)
{
	if (out->staging_path)
		unlink(out->staging_path);
	close_fd(&out->fd);
	free(out->staging_path);
	free(out->path);
	*out = OUTPUT_FILE_NONE;
}
