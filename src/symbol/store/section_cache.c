#include "symbol/store/section_cache.h"

#include <fcntl.h>
#include <libdeflate.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/file.h"
#include "symbol/store/store_dir.h"

/* A smaller section inflates in about the time that it takes to open an entry. */
enum { MIN_SECTION_SIZE = 256 * KIB };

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

bool section_cache_read(const struct section_key *key, uint8_t *into)
{
	SCOPED_STORE_DIR directory = { .fd = -1 };
	struct build_id id = id_of(key);
	struct reel_error err;

	if (key->size < MIN_SECTION_SIZE || !store_sections_open(&directory, false, &err))
		return false;
	SCOPED_CLOSE int fd = store_open_in(&directory, &id, STORE_DEBUG);

	return fd >= 0 && pread_all(fd, into, key->size, 0) &&
	       libdeflate_adler32(1, into, key->size) == key->adler;
}

/* A write past the limit would raise SIGXFSZ. */
static bool is_within_file_size_limit(uint64_t size)
{
	struct rlimit limit;

	return getrlimit(RLIMIT_FSIZE, &limit) == 0 && size <= limit.rlim_cur;
}

void section_cache_write(const struct section_key *key, const uint8_t *bytes)
{
	SCOPED(output_file_close) struct output_file out = OUTPUT_FILE_NONE;
	SCOPED_STORE_DIR directory = { .fd = -1 };
	SCOPED_STORE_LISTING listing = { 0 };
	struct build_id id = id_of(key);
	struct reel_error err;
	uint64_t cap;

	/* Half the cap leaves room for the other sections of its file. */
	if (key->size < MIN_SECTION_SIZE || !store_cap(&cap, &err) ||
	    key->size > section_cache_cap(cap) / 2 || !is_within_file_size_limit(key->size) ||
	    !store_sections_open(&directory, true, &err) ||
	    !store_has_room(&directory, key->size, &err))
		return;
	if (store_create_entry(&directory, &id, store_kind_name(STORE_DEBUG), &out, &err) &&
	    output_file_write(&out, bytes, key->size, &err) && output_file_commit(&out, &err) &&
	    store_list(&directory, &listing, &err))
		store_prune(&directory, &listing, section_cache_cap(cap), &err);
}
