/* A read-only FUSE mirror of a directory, which hangs for perfreel alone, as a network mount does
 * for whoever needs the server. Usage: slowfs SOURCE GATE MOUNTPOINT
 * While the file GATE exists, perfreel's requests wait, and GATE.hit is created. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#define FUSE_USE_VERSION 31
#include <errno.h>
#include <fcntl.h>
#include <fuse3/fuse.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static int source;
static const char *gate;

static bool is_from_perfreel(void)
{
	char path[32], comm[16] = "";

	snprintf(path, sizeof path, "/proc/%d/comm", fuse_get_context()->pid);
	int fd = open(path, O_RDONLY);
	bool ok = read(fd, comm, sizeof comm - 1) > 0;

	close(fd);
	return ok && strstr(comm, "reel");
}

static void wait_at_gate(void)
{
	char hit[PATH_MAX];

	if (access(gate, F_OK) != 0 || !is_from_perfreel())
		return;
	snprintf(hit, sizeof hit, "%s.hit", gate);
	close(open(hit, O_WRONLY | O_CREAT, 0600));
	/* Not even SIGKILL ends a process that waits here, so a failed test must not wait for ever.
	 */
	for (int waits = 0; access(gate, F_OK) == 0; waits++) {
		if (waits == 60 * 100)
			unlink(gate);
		usleep(10000);
	}
}

static void *init(struct fuse_conn_info *connection, struct fuse_config *config)
{
	/* A lookup that waits must not hold up others in its directory. */
	connection->want |= FUSE_CAP_PARALLEL_DIROPS;
	config->attr_timeout = 0;
	config->entry_timeout = 3600;
	config->use_ino = config->kernel_cache = 1;
	return NULL;
}

static int get_attributes(const char *path, struct stat *status, struct fuse_file_info *file)
{
	(void)file;
	wait_at_gate();
	return fstatat(source, path + 1, status, AT_EMPTY_PATH) ? -errno : 0;
}

static int open_file(const char *path, struct fuse_file_info *file)
{
	wait_at_gate();
	int fd = openat(source, path + 1, O_RDONLY);

	file->fh = fd;
	return fd < 0 ? -errno : 0;
}

static int read_file(const char *path, char *into, size_t size, off_t offset,
		     struct fuse_file_info *file)
{
	(void)path;
	ssize_t got = pread(file->fh, into, size, offset);

	return got < 0 ? -errno : got;
}

static int flush_file(const char *path, struct fuse_file_info *file)
{
	(void)path, (void)file;
	wait_at_gate();
	return 0;
}

static int release_file(const char *path, struct fuse_file_info *file)
{
	(void)path;
	return close(file->fh);
}

int main(int argc, char **argv)
{
	static const struct fuse_operations operations = {
		.init = init,
		.getattr = get_attributes,
		.open = open_file,
		.read = read_file,
		.flush = flush_file,
		.release = release_file,
	};

	if (argc != 4)
		return 2;
	source = open(argv[1], O_RDONLY | O_DIRECTORY);
	gate = argv[2];
	char *arguments[] = { argv[0], "-f", "-omax_threads=100", argv[3] };

	return fuse_main(4, arguments, &operations, NULL);
}
