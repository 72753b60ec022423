#include "symbol/store/section_cache.h"

#include <fcntl.h>
#include <libdeflate.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/file.h"
#include "symbol/store/store_dir.h"

/* A smaller section inflates in little more time than it takes to open an entry. */
enum { MIN_SECTION_SIZE = 64 * KIB };

static struct build_id id_of(const struct section_key *key)
{
	struct build_id id = { .size = BUILD_ID_MAX_SIZE };
	const struct file_stamp *stamp = &key->file->stamp;
	uint64_t version = key->file->is_immutable ? 0 : stamp->mtime ^ stamp->mtime_ns;

	store_u32(id.bytes, stamp->device ^ version, false);
	store_u64(id.bytes + 4, stamp->inode, false);
	store_u32(id.bytes + 12, key->offset, false);
	store_u32(id.bytes + 16, key->adler, false);
	return id;
}

static int open_entry(const struct build_id *id, enum store_kind kind)
{
	SCOPED_STORE_DIR directory = { .fd = -1 };
	struct reel_error err;

	return store_sections_open(&directory, false, &err) ? store_open_in(&directory, id, kind)
							    : -1;
}

/* With no fd, the pages are anonymous again. */
static bool map_over(uint8_t *pages, uint64_t size, int fd)
{
	int flags = MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE | (fd < 0 ? MAP_ANONYMOUS : 0);

	return mmap(pages, size, PROT_READ | PROT_WRITE, flags, fd, 0) != MAP_FAILED;
}

/* Unlike an input, an entry is only ever replaced, and never cut short. So it is safe to map. */
enum section_lookup section_cache_read(const struct section_key *key, uint8_t *into, bool may_map)
{
	struct build_id id = id_of(key);
	SCOPED_CLOSE int fd = key->size < MIN_SECTION_SIZE ? -1 : open_entry(&id, STORE_DEBUG);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) != 0 || (uint64_t)status.st_size != key->size)
		return SECTION_ABSENT;
	if ((may_map ? map_over(into, key->size, fd) : pread_all(fd, into, key->size, 0)) &&
	    libdeflate_adler32(1, into, key->size) == key->adler)
		return SECTION_FOUND;
	return !may_map || map_over(into, key->size, -1) ? SECTION_ABSENT : SECTION_NO_MEMORY;
}

/* A write past the limit would raise SIGXFSZ. */
static bool is_within_file_size_limit(uint64_t size)
{
	struct rlimit limit;

	return getrlimit(RLIMIT_FSIZE, &limit) == 0 && size <= limit.rlim_cur;
}

static void write_entry(const struct build_id *id, enum store_kind kind, const uint8_t *bytes,
			uint64_t size)
{
	SCOPED(output_file_close) struct output_file out = OUTPUT_FILE_NONE;
	SCOPED_STORE_DIR directory = { .fd = -1 };
	SCOPED_STORE_LISTING listing = { 0 };
	struct reel_error err;
	uint64_t cap;

	/* Half the cap leaves room for the other sections of its file. */
	if (!store_cap(&cap, &err) || size > section_cache_cap(cap) / 2 ||
	    !is_within_file_size_limit(size) || !store_sections_open(&directory, true, &err) ||
	    !store_has_room(&directory, size, &err))
		return;
	if (store_create_entry(&directory, id, store_kind_name(kind), &out, &err) &&
	    output_file_write(&out, bytes, size, &err) && output_file_commit(&out, &err) &&
	    store_list(&directory, &listing, &err))
		store_prune(&directory, &listing, section_cache_cap(cap), &err);
}

void section_cache_write(const struct section_key *key, const uint8_t *bytes)
{
	struct build_id id = id_of(key);

	if (key->size >= MIN_SECTION_SIZE)
		write_entry(&id, STORE_DEBUG, bytes, key->size);
}

int section_cache_open_kallsyms(const struct build_id *id)
{
	return open_entry(id, STORE_KALLSYMS);
}

void section_cache_write_kallsyms(const struct build_id *id, const struct buffer *lines)
{
	write_entry(id, STORE_KALLSYMS, lines->data, lines->size);
}

bool section_cache_read_package(const struct build_id *id, struct buffer *entry)
{
	SCOPED_CLOSE int fd = open_entry(id, STORE_DEBUG);

	return fd >= 0 && read_rest(fd, entry);
}

void section_cache_write_package(const struct build_id *id, const struct buffer *entry)
{
	write_entry(id, STORE_DEBUG, entry->data, entry->size);
}
