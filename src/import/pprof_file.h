/* One pprof file (profile.proto) being imported: an index of its tables, whose entries are decoded
 * when a sample first uses them. */
#pragma once

#include "import/importer.h"
#include "import/wire.h"
#include "profile/pprof_fields.h"

enum {
	MAX_SAMPLE_TYPES = 4096,
	MAX_PPROF_ENTRIES = 1 << 24, /* in each table */
};

/* A mapping, location or function. */
struct pprof_entry {
	uint64_t id;
	uint32_t offset, size; /* of its message */
};

struct pprof_table {
	const char *noun;
	ARRAY(struct pprof_entry) entries;
	struct map index_by_id; /* only of the entries whose id is not their index plus one */
};

struct pprof_string {
	const char *interned; /* the profile's copy, once it is used */
	uint32_t offset, size;
};

/* The frames of a location, in the profile. The count is 0 until it is imported. */
struct frame_range {
	uint32_t first, count;
};

struct pprof_mapping {
	uint64_t bias; /* an address minus this is a frame's offset */
	uint32_t dso;
	bool is_imported;
};

/* What a function became in the DSO in which it was last used. */
struct pprof_function {
	const char *name, *file; /* either may be NULL */
	uint32_t file_size;
	uint32_t dso, ids[2]; /* by is_inlined; PROFILE_NONE until used */
	bool is_decoded;
};

struct pprof_file {
	const struct import_job *job;
	uint64_t numbers[PPROF_FIELDS]; /* the top-level varints, by field number */
	size_t comment_fields;
	ARRAY(struct cursor) sample_types;
	ARRAY(struct pprof_string) strings;
	struct pprof_table mappings, locations, functions;
	/* How many more bytes the file may expand to. One byte can refer to a long string or a long
	 * chain of inlined frames, so time and memory are otherwise not bounded by its size. */
	uint64_t budget;

	/* These are by index in their tables. */
	struct pprof_mapping *mapped;
	struct frame_range *frames_by_location;
	struct pprof_function *decoded_functions;
};

/* The functions below report failures in the job's error. `at` is where in the file to blame. */

bool pprof_file_index(struct pprof_file *file, const struct import_job *job);
void pprof_file_free(struct pprof_file *file);

/* These always return false. */
PRINTF(3, 4)
bool pprof_fail_corrupt(const struct pprof_file *file, const void *at, const char *format, ...);
PRINTF(3, 4)
bool pprof_fail_limit(const struct pprof_file *file, const void *at, const char *format, ...);
bool pprof_fail_field(const struct pprof_file *file, const void *at, const char *noun);

/* Takes from the budget. */
bool pprof_charge(struct pprof_file *file, const void *at, uint64_t bytes);
/* Reads a message whose fields 1 to count - 1 are varints. An absent one is 0. */
bool pprof_read_numbers(const struct pprof_file *file, struct cursor message, const char *noun,
			uint64_t *numbers, size_t count);
/* The profile's copy of a string, or NULL. Each call charges its length to the budget. */
const char *pprof_string_at(struct pprof_file *file, const void *at, uint64_t index);
/* Finds the index of the entry with this id. */
bool pprof_find_entry(const struct pprof_file *file, const void *at,
		      const struct pprof_table *table, uint64_t id, size_t *index);

static inline bool pprof_id_is_dense(const struct pprof_table *table, uint64_t id)
{
	return id - 1 < table->entries.count &&
	       (!table->index_by_id.count || table->entries.items[id - 1].id == id);
}

static inline struct cursor pprof_entry_message(const struct pprof_file *file,
						const struct pprof_table *table, size_t index)
{
	const struct pprof_entry *entry = &table->entries.items[index];

	return cursor_over(file->job->bytes.data + entry->offset, entry->size, false);
}

/* Adds a location to the profile if it is new. The count is 0 on failure. */
struct frame_range pprof_import_location(struct pprof_file *file, const void *at, uint64_t id);
/* The same for the one frame of a sample that has no location. */
struct frame_range pprof_import_no_location(struct pprof_file *file);

static inline struct frame_range pprof_location_at(struct pprof_file *file, const void *at,
						   uint64_t id)
{
	if (pprof_id_is_dense(&file->locations, id) && file->frames_by_location[id - 1].count)
		return file->frames_by_location[id - 1];
	return pprof_import_location(file, at, id);
}
