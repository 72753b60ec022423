#include "base/output_dir.h"

#include <dirent.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>

#include "base/file.h"
#include "base/output_file.h"

bool output_dir_open(struct output_dir *out, const char *path, struct reel_error *err)
{
	*out = (struct output_dir){ .dir = -1, .path = realpath(path, NULL) ?: strdup(path) };
	SCOPED_FREE char *parent = out->path ? strdup(out->path) : NULL;
	SCOPED_BUFFER staging = { 0 };

	if (!parent)
		return fail_no_memory(err);
	put_format(&staging, "%s/.perfreel-XXXXXX", dirname(parent));
	if (!buffer_check(&staging, err))
		return false;
	if (!mkdtemp((char *)staging.data))
		return fail_write(err, path);
	out->staging_path = (char *)MOVE(staging.data);
	out->dir = open(out->staging_path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	return out->dir >= 0 || fail_write(err, path);
}

bool output_dir_append(const struct output_dir *out, const char *name, const void *bytes,
		       size_t size, struct reel_error *err)
{
	SCOPED_CLOSE int fd =
		openat(out->dir, name, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);

	return (fd >= 0 && write_all(fd, bytes, size) && close(move_fd(&fd)) == 0) ||
	       fail_write(err, out->path);
}

/* Does not allocate, so a signal handler may call it. Returns false if it deleted nothing. */
static bool delete_files(const char *path)
{
	SCOPED_CLOSE int dir = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	_Alignas(struct dirent64) char entries[4096];
	bool deleted = false;

	for (ssize_t size; dir >= 0 && (size = getdents64(dir, entries, sizeof entries)) > 0;) {
		for (ssize_t at = 0; at < size;) {
			const struct dirent64 *entry = (const struct dirent64 *)(entries + at);

			deleted |= unlinkat(dir, entry->d_name, 0) == 0;
			at += entry->d_reclen;
		}
	}
	return deleted;
}

bool output_dir_commit(struct output_dir *out, struct reel_error *err)
{
	/* After an exchange the old directory has the staging name, so output_dir_discard deletes
	 * it. */
	if (renameat2(AT_FDCWD, out->staging_path, AT_FDCWD, out->path, RENAME_EXCHANGE) == 0)
		return true;
	/* Some filesystems lack RENAME_EXCHANGE, but all can rename over an empty directory. */
	if (errno == EINVAL)
		delete_files(out->path);
	return rename(out->staging_path, out->path) == 0 || fail_write(err, out->path);
}

void output_dir_discard(const struct output_dir *out)
{
	/* Another thread may still be adding files. */
	while (out->staging_path && rmdir(out->staging_path) != 0 &&
	       delete_files(out->staging_path))
		continue;
}

void output_dir_close(struct output_dir *out)
{
	output_dir_discard(out);
	close_fd(&out->dir);
	free(out->staging_path);
	free(out->path);
	*out = OUTPUT_DIR_NONE;
}
