/* The page gets its names as JSON, and its numbers in base 64. page/profile.js reads both. The
 * numbers are the stacks, each as its distance from its caller and its function, and the slices. */
#include "export/html/html.h"

#include "base/json.h"
#include "base/leb128.h"
#include "export/html/slices.h"
#include "export/spool.h"
#include "query/functions.h"

/* embed.py makes these. */
extern const char html_page_start[], html_page_end[];

struct html_page {
	const struct profile *profiles;
	size_t profile_count;
	struct function_index functions;
	struct stack_table stacks; /* of those functions */
	struct label_groups threads[SIDE_COUNT];
	struct time_slices slices;
};

static void html_page_free(struct html_page *page)
{
	function_index_free(&page->functions);
	stack_table_free(&page->stacks);
	for (size_t side = 0; side < SIDE_COUNT; side++)
		label_groups_free(&page->threads[side]);
	buffer_free(&page->slices.bytes);
}

static bool add_profile(struct html_page *page, size_t side)
{
	const struct profile *profile = &page->profiles[side];

	if (!function_index_bind(&page->functions, profile) ||
	    !label_groups_build(&page->threads[side], profile, THREAD_LABELS))
		return false;
	SCOPED_FREE uint32_t *stacks = function_stacks_add(&page->stacks, &page->functions);

	return stacks && time_slices_add(&page->slices, profile, stacks, &page->threads[side]);
}

/* The page shows a name as a terminal does. */
static void put_page_string(struct json *j, const char *string)
{
	SCOPED_BUFFER printable = { 0 };

	put_name(&printable, string ?: "");
	j->out->failed |= printable.failed;
	json_bytes(j, printable.data, printable.size);
}

/* Items after the first start a line, which keeps the lines short enough for editors and mail. */
static void separate_lines(struct json *j)
{
	if (j->has_items)
		json_newline(j);
}

static void put_side(struct json *j, const struct profile_origin *origin,
		     const struct label_groups *threads)
{
	json_begin_object(j, JSON_INLINE);
	put_page_string(json_key(j, "file"), origin->input);
	put_page_string(json_key(j, "command"), origin->command);
	put_page_string(json_key(j, "host"), origin->host);
	json_uint(json_key(j, "date"), origin->wall.first / NS_PER_MS);
	json_uint(json_key(j, "lost"), origin->lost);
	json_begin_array(json_key(j, "strands"), JSON_INLINE);
	for (uint32_t thread = 0; thread < group_count(threads); thread++) {
		const struct label_set *labels = group_labels(threads, thread);

		separate_lines(j);
		json_begin_object(j, JSON_INLINE);
		put_page_string(json_key(j, "name"), label_comm(labels));
		json_int(json_key(j, "pid"), label_id(labels, LABEL_PID));
		json_int(json_key(j, "tid"), label_id(labels, LABEL_TID));
		json_uint(json_key(j, "event"), labels->event);
		json_end_object(j);
	}
	json_end_array(j);
	json_end_object(j);
}

static void put_events(struct json *j, const struct html_page *page, const event_pair_list *events)
{
	json_begin_array(json_key(j, "events"), JSON_INLINE);
	array_for (pair, events) {
		const struct profile_event *event =
			&page->profiles->events.items[pair->events[SIDE_OLD]];

		json_begin_object(j, JSON_INLINE);
		put_page_string(json_key(j, "name"), event->name);
		json_bool(json_key(j, "isTime"), pair->weighs_time);
		json_begin_array(json_key(j, "bySide"), JSON_INLINE);
		json_uint(j, pair->events[SIDE_OLD]);
		json_uint(j, pair->events[SIDE_NEW]);
		json_end_array(j);
		json_end_object(j);
	}
	json_end_array(j);
}

static void put_functions(struct json *j, const struct function_index *functions)
{
	static const char *const kinds[CODE_KIND_COUNT] = {
		[CODE_USER] = "user",	    [CODE_KERNEL] = "kernel",
		[CODE_JIT] = "jit",	    [CODE_HYPERVISOR] = "kernel",
		[CODE_GUEST_USER] = "user", [CODE_GUEST_KERNEL] = "kernel",
		[CODE_PSEUDO] = "mark",	    [CODE_PYTHON] = "python",
	};

	json_begin_array(json_key(j, "modules"), JSON_INLINE);
	array_for (name, &functions->dso_names.entries)
		put_page_string(j, name->bytes);
	json_end_array(j);
	json_newline(j);
	json_begin_array(json_key(j, "labels"), JSON_INLINE);
	array_for (function, &functions->all) {
		separate_lines(j);
		json_begin_array(j, JSON_INLINE);
		put_page_string(j, function->name);
		json_uint(j, function->dso_name);
		json_string(j, kinds[function->kind]);
		json_uint(j, function->is_inlined);
		json_end_array(j);
	}
	json_end_array(j);
}

static void put_names(struct buffer *b, const struct html_page *page, const event_pair_list *events)
{
	struct json json = { .out = b, .in_html = true }, *j = &json;

	put_text(b, "<script type=\"application/json\" id=\"names\">");
	json_begin_object(j, JSON_INLINE);
	put_events(j, page, events);
	json_newline(j);
	put_functions(j, &page->functions);
	json_newline(j);
	json_uint(json_key(j, "pathCount"), stack_table_size(&page->stacks));
	json_uint(json_key(j, "sliceCount"), page->slices.count);
	json_uint(json_key(j, "sumCount"), page->slices.sum_count);
	json_begin_array(json_key(j, "sides"), JSON_INLINE);
	for (size_t side = 0; side < page->profile_count; side++) {
		separate_lines(j);
		put_side(j, &page->profiles[side].origin, &page->threads[side]);
	}
	json_end_array(j);
	json_end_object(j);
	put_text(b, "</script>\n");
}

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

static bool write_page(struct html_page *page, const event_pair_list *events,
		       struct output_file *out, struct reel_error *err)
{
	SCOPED_SPOOL spool = { .out = out };
	SCOPED_BUFFER tree = { 0 };

	for (size_t side = 0; side < page->profile_count; side++)
		if (!add_profile(page, side))
			return fail_no_memory(err);
	put_text(&spool.text, html_page_start);
	put_names(&spool.text, page, events);
	for (size_t stack = 1; stack < page->stacks.nodes.count; stack++) {
		put_uleb(&tree, stack - page->stacks.nodes.items[stack].caller);
		put_uleb(&tree, page->stacks.nodes.items[stack].frame);
	}
	if (!write_numbers(&spool, "paths", &tree, err) ||
	    !write_numbers(&spool, "slices", &page->slices.bytes, err))
		return false;
	put_text(&spool.text, html_page_end);
	return spool_finish(&spool, err);
}

bool html_export_diff(const struct profile profiles[SIDE_COUNT], const event_pair_list *events,
		      struct output_file *out, struct reel_error *err)
{
	SCOPED(html_page_free)
	struct html_page page = { .profiles = profiles,
				  .profile_count = SIDE_COUNT,
				  .functions.match = MATCH_ACROSS_BUILDS };

	return write_page(&page, events, out, err);
}

bool html_export(const struct profile *profile, struct output_file *out, struct reel_error *err)
{
	SCOPED(html_page_free)
	struct html_page page = { .profiles = profile,
				  .profile_count = 1,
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
	ok = ok ? write_page(&page, &events, out, err) : fail_no_memory(err);
	array_free(&events);
	return ok;
}
