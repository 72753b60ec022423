#include "base/dir_list.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>

DEFINE_SCOPED(close_stream, DIR, closedir)

static int compare_names(const void *a, const void *b)
{
	return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

bool dir_list_read(struct dir_list *directory, int dir, const char *path)
{
	SCOPED_CLOSE int fd = openat(dir, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	SCOPED(close_stream) DIR *stream = fd < 0 ? NULL : fdopendir(fd);

	if (!stream)
		return false;
	move_fd(&fd);
	for (const struct dirent *entry; (entry = readdir(stream));) {
		if (*entry->d_name == '.')
			continue;
		const char *name = arena_strdup(&directory->strings, entry->d_name);
		if (!name || !array_push(&directory->names, name)) {
			errno = ENOMEM;
			return false;
		}
	}
	array_sort(&directory->names, compare_names);
	return true;
}

void dir_list_free(struct dir_list *directory)
{
	array_free(&directory->names);
	arena_free(&directory->strings);
}
