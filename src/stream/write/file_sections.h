/* The metadata of a file being written, and the attr and feature tables that locate it. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "format/feature.h"
#include "format/record.h"

enum {
	FILE_HEADER_SIZE = 104,
	SECTION_REF_SIZE = 16, /* perf's struct perf_file_section */
	MAX_FEATURE_TABLE_SIZE = FEATURE_COUNT * SECTION_REF_SIZE,
	MAX_RECORD_BODY = RECORD_MAX_PADDED_SIZE - RECORD_HEADER_SIZE,
};

/* The bytes that a table entry points to. */
struct file_section {
	bool is_present;
	uint64_t offset; /* of a copy in the preamble; or 0 */
	struct buffer bytes;
};

struct attr_section {
	struct buffer attr;
	struct file_section ids;
};

struct file_sections {
	ARRAY(struct attr_section) events;
	struct file_section features[FEATURE_COUNT];
};

/* Encodes the tail, which follows the data at [data_start, data_end), and the file header. */
void file_sections_put_tail(const struct file_sections *sections, uint64_t data_start,
			    uint64_t data_end, struct buffer *tail, struct buffer *header);
size_t file_sections_tail_size(const struct file_sections *sections);
/* Encodes tables that are at the same time a run of FINISHED_ROUND records, and a file header for
 * them. They omit the features that are not in the preamble. `offset` is where `records` starts. */
void file_sections_put_interim(const struct file_sections *sections, uint64_t data_start,
			       uint64_t offset, struct buffer *records, struct buffer *header);
void file_sections_free(struct file_sections *sections);

void put_file_magic(struct buffer *b, uint64_t header_size);
