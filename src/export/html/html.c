/* The page gets its names as JSON, and its numbers as ULEB128 in base 64. */
#include "export/html/html.h"

#include "export/html/names.h"
#include "export/spool.h"

/* embed.py makes these. */
extern const char html_page_start[], html_page_end[];

/* The page knows how many numbers to read, so zeros can pad them. */
static bool write_base64(struct spool *spool, struct buffer *bytes, struct reel_error *err)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
	enum { RUN = 3 * 4096 };

	put_repeated(bytes, 0, (3 - bytes->size % 3) % 3);
	if (!buffer_check(bytes, err))
		return false;
	for (size_t at = 0; at < bytes->size; at += RUN) {
		const uint8_t *from = bytes->data + at, *end = from + MIN(bytes->size - at, RUN);
		uint8_t *to = buffer_extend(&spool->text, (end - from) / 3 * 4);

		for (; to && from < end; from += 3)
			for (int shift = 18, bits = from[0] << 16 | from[1] << 8 | from[2];
			     shift >= 0; shift -= 6)
				*to++ = digits[bits >> shift & 63];
		if (!spool_spill(spool, err))
			return false;
	}
	return true;
}

static bool write_numbers(struct spool *spool, const char *id, struct buffer *numbers,
			  struct reel_error *err)
{
	put_format(&spool->text, "<script type=\"text/plain\" id=\"%s\">", id);
	if (!write_base64(spool, numbers, err))
		return false;
	put_text(&spool->text, "</script>\n");
	return true;
}

static bool write_page(struct page_tables *tables, const event_pair_list *events,
		       const struct html_options *options, struct output_file *out,
		       struct reel_error *err)
{
	SCOPED(time_slices_free) struct time_slices slices = { 0 };
	SCOPED_SPOOL spool = { .out = out };

	if (!page_tables_build(tables) || !time_slices_build(&slices, tables))
		return fail_no_memory(err);
	put_text(&spool.text, html_page_start);
	put_text(&spool.text, "<script type=\"application/json\" id=\"names\">");
	put_page_names(&(struct json){ .out = &spool.text, .in_html = true }, tables, &slices,
		       events, options);
	put_text(&spool.text, "</script>\n");
	if (!write_numbers(&spool, "stacks", &tables->stacks, err) ||
	    !write_numbers(&spool, "rows", &tables->rows, err) ||
	    !write_numbers(&spool, "sums", &slices.sums, err) ||
	    !write_numbers(&spool, "waits", &slices.waits, err))
		return false;
	put_text(&spool.text, html_page_end);
	return spool_finish(&spool, err);
}

bool html_export_diff(const struct profile profiles[SIDE_COUNT], const event_pair_list *events,
		      const struct html_options *options, struct output_file *out,
		      struct reel_error *err)
{
	SCOPED(page_tables_free)
	struct page_tables tables = { profiles, SIDE_COUNT,
				      .functions.match = MATCH_ACROSS_BUILDS };

	return write_page(&tables, events, options, out, err);
}

bool html_export(const struct profile *profile, const struct html_options *options,
		 struct output_file *out, struct reel_error *err)
{
	SCOPED(page_tables_free)
	struct page_tables tables = { profile, 1, options->source,
				      .functions.match = MATCH_NAME_AND_DSO };
	event_pair_list events = { 0 };
	bool ok = true;

	for (uint32_t id = 0; id < profile->events.count; id++)
		if (profile->events.items[id].total.samples)
			ok = ok &&
			     array_push(&events,
					(struct event_pair){
						.events = { id, id },
						.weighs_time =
							profile->events.items[id].weighs_time });
	ok = ok ? write_page(&tables, &events, options, out, err) : fail_no_memory(err);
	array_free(&events);
	return ok;
}
