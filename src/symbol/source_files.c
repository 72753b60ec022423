#include "symbol/source_files.h"

#include <fcntl.h>

#include "base/file.h"
#include "symbol/debuginfod.h"

enum { TAB_WIDTH = 8 };

/* The path comes from a binary, and could name anything. */
#define MAX_SOURCE_SIZE (256 * MIB)

static int open_local(const struct source_options *options, const char *path)
{
	SCOPED_BUFFER moved = { 0 };

	if (!options->prefix)
		return open_regular(AT_FDCWD, path, 0);
	for (unsigned i = 0; i < options->strip && *path && strchr(path + 1, '/'); i++)
		path = strchr(path + 1, '/');
	put_format(&moved, "%s/%s", options->prefix, path);
	return open_regular(AT_FDCWD, buffer_string(&moved), 0);
}

static bool read_source(struct source_text *file, const struct source_options *options,
			const struct build_id *id)
{
	/* The server's copy belongs to this build, and a local file may not. */
	SCOPED_CLOSE int fd =
		options->debuginfod && id->size ? debuginfod_fetch_source(id, file->path) : -1;
	bool is_local = fd < 0;
	struct stat status;

	if (is_local)
		fd = open_local(options, file->path);
	file->is_found = fd >= 0 && fstat(fd, &status) == 0 &&
			 (uint64_t)status.st_size <= MAX_SOURCE_SIZE &&
			 lseek(fd, 0, SEEK_SET) == 0 && read_rest(fd, &file->bytes);
	if (!file->is_found)
		return true;
	file->mtime = is_local ? status.st_mtime : 0;
	for (size_t at = 0; at < file->bytes.size; at++) {
		const uint8_t *end = memchr(file->bytes.data + at, '\n', file->bytes.size - at);

		at = end ? (size_t)(end - file->bytes.data) : file->bytes.size;
		if (!array_push(&file->line_ends, at))
			return false;
	}
	return true;
}

const struct source_text *source_files_get(struct source_files *files, const char *path,
					   const struct build_id *id)
{
	SCOPED_BUFFER key = { 0 };

	put_bytes(&key, path, strlen(path) + 1);
	put_bytes(&key, id->bytes, files->options.debuginfod ? id->size : 0);
	uint32_t number = key.failed ? INTERN_NONE : intern_add(&files->paths, key.data, key.size);

	if (number == INTERN_NONE || !array_extend(&files->by_path, (size_t)number + 1))
		return NULL;
	struct source_text **file = &files->by_path.items[number];

	if (*file || !(*file = calloc(1, sizeof **file)))
		return *file;
	(*file)->path = intern_bytes(&files->paths, number);
	return read_source(*file, &files->options, id) ? *file : NULL;
}

void source_files_free(struct source_files *files)
{
	array_for (file, &files->by_path) {
		if (!*file)
			continue;
		buffer_free(&(*file)->bytes);
		array_free(&(*file)->line_ends);
		free(*file);
	}
	array_free(&files->by_path);
	intern_free(&files->paths);
}

void put_source_text(struct buffer *out, const struct source_text *file, size_t line)
{
	if (!line || line > file->line_ends.count)
		return;
	const char *text = (const char *)file->bytes.data;
	const char *at = text + (line > 1 ? file->line_ends.items[line - 2] + 1 : 0);
	const char *end = text + file->line_ends.items[line - 1];
	size_t start = out->size;

	end -= end > at && end[-1] == '\r';
	for (const char *tab; (tab = memchr(at, '\t', end - at)); at = tab + 1) {
		put_printable(out, at, tab - at);
		put_repeated(out, ' ', TAB_WIDTH - (out->size - start) % TAB_WIDTH);
	}
	put_printable(out, at, end - at);
}
