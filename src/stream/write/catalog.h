/* The metadata of a file being written, and the file format's tables that locate it. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "format/feature.h"

enum { FILE_HEADER_SIZE = 104 };

/* Bytes that a table points to. Unless they are in the file already, the tail carries them. */
struct section {
	bool is_present;
	uint64_t offset; /* 0: not in the file */
	struct buffer bytes;
};

struct catalog_event {
	struct buffer attr;
	struct section ids;
};

struct catalog {
	ARRAY(struct catalog_event) events;
	struct section features[FEATURE_COUNT];
};

/* What follows the data, which spans [data_start, data_end), and the header that describes it. */
void catalog_put_tail(const struct catalog *catalog, uint64_t data_start, uint64_t data_end,
		      struct buffer *tail, struct buffer *header);
size_t catalog_tail_size(const struct catalog *catalog);
void catalog_free(struct catalog *catalog);

void put_file_magic(struct buffer *b, uint64_t header_size);
