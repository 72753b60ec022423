#include "symbol/kernel/stored_image.h"

#include <sys/stat.h>

#include "base/file.h"
#include "symbol/kernel/kallsyms.h"
#include "symbol/scan.h"
#include "symbol/shared.h"
#include "symbol/store/section_cache.h"
#include "symbol/store/store_dir.h"

/* A probe holds the rest of one line and all of the next: KSYM_NAME_LEN is 512. */
enum { CHUNK_SIZE = 16 * KIB, PROBE_SIZE = 1280, PART_TABLE = 1 };

/* Its text includes the next chunk's first line, at which its last symbol ends. */
struct kallsyms_chunk {
	int fd;
	uint64_t begin, end; /* in the file */
	struct lazy_parts parts;
	struct symbol_table table;
};

struct stored_image {
	int fd;
	ARRAY(struct kallsyms_chunk) chunks;
	range_list ranges; /* each reaches to the end of the address space */
};

static void load_chunk(void *object)
{
	struct kallsyms_chunk *chunk = object;
	SCOPED_BUFFER text = { 0 };
	size_t size = chunk->end - chunk->begin;

	if (!buffer_room(&text, size) || !pread_all(chunk->fd, text.data, size, chunk->begin))
		return;
	text.size = size;
	add_kallsyms(&chunk->table, &text, KALLSYMS_IMAGE);
	if (symbol_table_own(&chunk->table, &text))
		symbol_table_finish(&chunk->table);
	else
		chunk->table.ranges.count = 0;
}

static struct symbol_table *table_of(struct kallsyms_chunk *chunk)
{
	lazy_load(&chunk->parts, PART_TABLE, load_chunk, chunk);
	return &chunk->table;
}

static bool add_chunk(struct stored_image *image, uint64_t address, uint64_t begin, uint64_t end)
{
	return ranges_add(&image->ranges, address, UINT64_MAX, image->chunks.count) &&
	       array_push(&image->chunks, (struct kallsyms_chunk){ .fd = image->fd,
								   .begin = begin,
								   .end = end,
								   .parts = LAZY_PARTS_INIT });
}

/* Ends the last chunk with the first whole line after this offset, and starts the next there. */
static bool cut_at(struct stored_image *image, uint64_t offset, uint64_t file_size)
{
	char probe[PROBE_SIZE];
	struct cursor c = cursor_over(probe, sizeof probe, false);
	struct kallsyms_line line;

	if (!pread_all(image->fd, probe, sizeof probe, offset))
		return false;
	take_line(&c);
	if (!take_kallsyms_line(&c, &line) || !cursor_left(&c))
		return true;
	image->chunks.items[image->chunks.count - 1].end = offset + c.at;
	return add_chunk(image, line.address, offset + (line.whole.text - probe), file_size);
}

static void stored_image_free(void *object)
{
	struct stored_image *image = object;

	array_for (chunk, &image->chunks)
		symbol_table_free(&chunk->table);
	array_free(&image->chunks);
	ranges_free(&image->ranges);
	close(image->fd);
	free(image);
}

struct image_key {
	struct build_id id;
	bool is_running;
};

static void *open_image(const void *context)
{
	const struct image_key *key = context;
	int fd = store_open_entry(&key->id, STORE_KALLSYMS);

	if (fd < 0 && key->is_running)
		fd = section_cache_open_kallsyms(&key->id);
	struct stored_image *image = fd < 0 ? NULL : calloc(1, sizeof *image);
	struct stat status = { 0 };

	if (!image) {
		close_fd(&fd);
		return NULL;
	}
	image->fd = fd;
	bool ok = fstat(fd, &status) == 0 && add_chunk(image, 0, 0, status.st_size);

	for (off_t at = CHUNK_SIZE; ok && at + PROBE_SIZE <= status.st_size; at += CHUNK_SIZE)
		ok = cut_at(image, at, status.st_size);
	if (!ok || !table_of(image->chunks.items)->ranges.count) {
		stored_image_free(image);
		return NULL;
	}
	ranges_sort(&image->ranges);
	ranges_index(&image->ranges);
	return image;
}

struct stored_image *stored_image_get(struct symbol_cache *cache, const struct build_id *id,
				      bool is_running)
{
	static const struct shared_type type = { .load = open_image, .free = stored_image_free };
	SCOPED_BUFFER key = { 0 };

	put_bytes(&key, id, sizeof *id);
	put_u8(&key, is_running);
	return shared_get(cache, &type, &key, &(struct image_key){ *id, is_running });
}

struct symbol_table *stored_image_table(struct stored_image *image, uint64_t address)
{
	const struct range *range = ranges_find(&image->ranges, address);

	return range ? table_of(&image->chunks.items[range->item]) : NULL;
}

bool stored_image_address_of(struct stored_image *image, const char *name, uint64_t *address)
{
	array_for (chunk, &image->chunks)
		if (symbol_table_address_of(table_of(chunk), name, address))
			return true;
	return false;
}
