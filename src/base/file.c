#include "base/file.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>

bool write_all(int fd, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t written = write(fd, (const char *)bytes + done, size - done);

		if (written >= 0)
			done += written;
		else if (errno == EAGAIN)
			poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
		else if (errno != EINTR)
			return false;
	}
	return true;
}

bool write_all_at(int fd, const void *bytes, size_t size, uint64_t offset)
{
	for (size_t done = 0; done < size;) {
		ssize_t written =
			pwrite(fd, (const char *)bytes + done, size - done, offset + done);

		if (written >= 0)
			done += written;
		else if (errno != EINTR)
			return false;
	}
	return true;
}

bool pread_all(int fd, void *into, size_t size, uint64_t offset)
{
	for (size_t done = 0; done < size;) {
		ssize_t got = TEMP_FAILURE_RETRY(
			pread(fd, (char *)into + done, size - done, offset + done));

		if (got <= 0)
			return false;
		done += got;
	}
	return true;
}

bool read_rest(int fd, struct buffer *into)
{
	for (;;) {
		uint8_t *room = buffer_room(into, 4 * KIB);

		if (!room) {
			errno = ENOMEM;
			return false;
		}
		ssize_t got = read(fd, room, into->capacity - into->size - 1);
		if (got > 0)
			into->size += got;
		else if (got == 0 || errno != EINTR)
			return got == 0;
	}
}

bool read_file(int dir, const char *path, struct buffer *into)
{
	SCOPED_CLOSE int fd = openat(dir, path, O_RDONLY | O_CLOEXEC);

	return fd >= 0 && read_rest(fd, into);
}

bool read_line(int dir, const char *path, char *line, size_t size)
{
	SCOPED_CLOSE int fd = openat(dir, path, O_RDONLY | O_CLOEXEC);
	ssize_t length = fd < 0 ? -1 : TEMP_FAILURE_RETRY(read(fd, line, size - 1));

	if (length < 0)
		return false;
	line[length - (length && line[length - 1] == '\n')] = 0;
	return true;
}

bool read_number(int dir, const char *path, int64_t *number)
{
	char line[32], *end;

	if (!read_line(dir, path, line, sizeof line))
		return false;
	int64_t value = strtoll(line, &end, 10);
	if (end == line) {
		errno = EINVAL;
		return false;
	}
	*number = value;
	return true;
}

struct fd_path fd_path(int fd)
{
	struct fd_path path;

	snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", fd);
	return path;
}

int open_regular(int dir, const char *path, int flags)
{
	const int reading = O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY;
	SCOPED_CLOSE int place = openat(dir, path, O_PATH | O_CLOEXEC | flags);
	struct stat status;

	if (place < 0 || fstat(place, &status) != 0)
		return -1;
	if (!S_ISREG(status.st_mode)) {
		errno = EINVAL;
		return -1;
	}
	/* Reopen the inode that was checked. The path is resolved again only if /proc is not
	 * mounted. */
	int fd = open(fd_path(place).text, reading);
	return fd < 0 && errno == ENOENT ? openat(dir, path, reading | flags) : fd;
}

int open_scratch(struct reel_error *err)
{
	const char *directory = secure_getenv("TMPDIR");
	char path[PATH_MAX];

	directory = directory && *directory ? directory : "/tmp";
	snprintf(path, sizeof path, "%s/perfreel-XXXXXX", directory);
	int fd = mkostemp(path, O_CLOEXEC);
	if (fd >= 0) {
		unlink(path);
	} else {
		fail_errno(err, "cannot create a temporary file in %s", directory);
		advise(err, "set TMPDIR to a writable directory with free space");
	}
	return fd;
}
