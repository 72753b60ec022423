/* The page's tables of functions, stacks, series and rows, as page/profile.js reads them. */
#pragma once

#include "base/leb128.h"
#include "export/html/html.h"
#include "query/functions.h"
#include "query/groups.h"

/* A frame of the page. Without source there is one for each function, which has its id. */
struct page_site {
	uint32_t function;
	uint32_t file; /* in `files`, plus one; 0 if unknown */
	uint32_t line;
};

/* What a row has beside its stack. Its self time belongs to the frame that lies `self_height`
 * callers up, unless it names a function: see profile_self_frame. */
struct row_traits {
	uint32_t series, self_height;
	uint32_t self_function; /* plus one; or 0 */
};

/* Zeroed, with the first three set, means empty. */
struct page_tables {
	const struct profile *profiles;
	size_t side_count;
	bool has_lines;
	struct function_index functions;

	struct intern sites, files;
	ARRAY(const struct profile_dso *) dso_by_file;
	/* A series is one event with one set of labels. The new side's follow the old's. */
	struct label_groups series[SIDE_COUNT];
	size_t stack_count, row_count;
	struct buffer stacks, rows;
	id_list row_by_row[SIDE_COUNT]; /* the page's, by the profile's */
};

/* False when memory runs out. */
bool page_tables_build(struct page_tables *tables);
void page_tables_free(struct page_tables *tables);

/* The lowest bit of the number is a flag. */
static inline void put_flagged(struct buffer *b, uint64_t value, bool flag)
{
	put_uleb(b, value << 1 | flag);
}
