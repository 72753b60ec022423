#include "format/python_frames.h"

#define PATH_PREFIX "py::"

void put_python_function_path(struct buffer *b, const struct python_function *function)
{
	put_text(b, PATH_PREFIX);
	for (const char *at = function->name; *at; at++)
		put_u8(b, *at == ':' ? '.' : *at);
	put_format(b, ":%s:%u", function->file, function->first_line);
}

bool python_function_of_path(const char *path, struct buffer *storage,
			     struct python_function *function)
{
	if (!starts_with(path, PATH_PREFIX))
		return false;
	storage->size = 0;
	put_bytes(storage, path, strlen(path) + 1);
	if (storage->failed)
		return false;
	char *name = (char *)storage->data + strlen(PATH_PREFIX);
	char *name_end = strchr(name, ':'), *file_end = strrchr(name, ':');

	if (name_end == file_end)
		return false;
	*name_end = *file_end = 0;
	*function = (struct python_function){ .name = name,
					      .file = name_end + 1,
					      .first_line = strtoul(file_end + 1, NULL, 10) };
	return true;
}
