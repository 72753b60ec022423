/* The page's JSON: all that is text, and the sizes of its tables. */
#pragma once

#include "base/json.h"
#include "export/html/slices.h"

void put_page_names(struct json *j, const struct page_tables *tables,
		    const struct time_slices *slices, const event_pair_list *events,
		    const struct html_options *options);

/* The page shows a name as a terminal does. */
void put_page_string(struct json *j, const char *string);
/* The members that give the tables' sites, and the source lines around them. */
void put_page_source(struct json *j, const struct page_tables *tables,
		     const struct html_options *options);

/* Items after the first start a line, which keeps the lines short enough for editors and mail. */
static inline void separate_lines(struct json *j)
{
	if (j->has_items)
		json_newline(j);
}
