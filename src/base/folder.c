#include "base/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>

DEFINE_SCOPED(close_stream, DIR, closedir)

static int compare_names(const void *a, const void *b)
{
	return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

bool folder_read(struct folder *folder, int dir, const char *path)
{
	SCOPED_CLOSE int fd = openat(dir, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	SCOPED(close_stream) DIR *stream = fd < 0 ? NULL : fdopendir(fd);

	if (!stream)
		return false;
	move_fd(&fd);
	for (const struct dirent *entry; (entry = readdir(stream));) {
		if (*entry->d_name == '.')
			continue;
		const char *name = arena_text(&folder->texts, entry->d_name);
		if (!name || !array_push(&folder->names, name)) {
			errno = ENOMEM;
			return false;
		}
	}
	array_sort(&folder->names, compare_names);
	return true;
}

void folder_free(struct folder *folder)
{
	array_free(&folder->names);
	arena_free(&folder->texts);
}
