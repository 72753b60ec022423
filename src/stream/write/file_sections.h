/* The metadata of a file being written, and the attr and feature tables that locate it. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "format/feature.h"

enum { FILE_HEADER_SIZE = 104 };

/* The bytes that a table entry points to. If they are not in the file yet, they go in the tail. */
struct file_section {
	bool is_present;
	uint64_t offset; /* 0: not in the file */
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
void file_sections_free(struct file_sections *sections);

void put_file_magic(struct buffer *b, uint64_t header_size);
