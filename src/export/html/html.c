/* The page gets its names as JSON, and its numbers as varints in base 64. page/profile.js reads
 * both.
 *
 * The numbers are the paths, each as its distance from its parent and its label, and then slices of
 * time. A slice is its start, its length and its number of sums; a sum is a strand, a path, a
 * number of samples and their weight. */
#include "export/html/html.h"

#include <inttypes.h>

#include "export/paths.h"
#include "export/spool.h"
#include "export/strands.h"
#include "export/sums.h"
#include "export/varint.h"
#include "export/wall_clock.h"
#include "format/feature_values.h"
#include "stream/read/reader.h"

/* The length of a recording is not known before its end, so slices grow with the time so far. */
enum { SLICES_IN_VIEW = 1024 };

/* embed.py makes these. */
extern const char html_page_start[], html_page_end[];

struct html_page {
	bool is_diff;
	struct named_paths named;
	struct buffer sides; /* JSON, of the profiles that have ended */
	size_t earlier_strands;

	/* Of the profile being read. */
	struct strands strands;
	uint64_t origin, earliest, latest;
	struct sums slice; /* by path and strand */
	struct sums waits; /* of a diff, which has no time, but must know that they have no noise */
	uint64_t slice_start, slice_end, slice_width;

	struct buffer slices;
	size_t slice_count, sum_count;
	uint64_t usual_weight; /* of a sample in the last sum */
};

struct html_page *html_page_new(bool is_diff, struct reel_error *err)
{
	struct html_page *page = NEW(struct html_page, err);

	if (page) {
		page->is_diff = is_diff;
		page->named.labels.match = is_diff ? MATCH_ACROSS_BUILDS : MATCH_FUNCTION;
	}
	return page;
}

void html_page_free(struct html_page *page)
{
	named_paths_free(&page->named);
	buffer_free(&page->sides);
	strands_free(&page->strands);
	sums_free(&page->slice);
	sums_free(&page->waits);
	buffer_free(&page->slices);
	free(page);
}

/* The lowest bit of a number holds a flag. */
static void put_flagged(struct buffer *b, uint64_t value, bool flag)
{
	put_varint(b, value << 1 | flag);
}

/* A range that cuts through a wait gets its part of it. Other slices it gets whole, or not. */
static void put_slice(struct html_page *page, uint64_t start, uint64_t end, bool is_wait,
		      const struct sum *sums, size_t count)
{
	struct buffer *b = &page->slices;
	bool is_early = start < page->origin;

	put_flagged(b, is_early ? page->origin - start : start - page->origin, is_early);
	put_flagged(b, end - start, is_wait);
	put_varint(b, count);
	for (const struct sum *sum = sums; sum < sums + count; sum++) {
		bool is_unusual = sum->weight != sum->samples * page->usual_weight;

		put_varint(b, page->earlier_strands + sum->group);
		put_varint(b, sum->item);
		put_flagged(b, sum->samples, is_unusual);
		if (is_unusual) {
			put_varint(b, sum->weight);
			page->usual_weight = sum->weight / sum->samples;
		}
	}
	page->slice_count++;
	page->sum_count += count;
}

static void end_slice(struct html_page *page)
{
	for (int is_wait = 0; is_wait <= 1; is_wait++) {
		struct sums *sums = is_wait ? &page->waits : &page->slice;

		if (sums->all.count)
			put_slice(page, page->slice_start, page->slice_end, is_wait,
				  sums->all.items, sums->all.count);
		sums_clear(sums);
	}
}

static void start_slice(struct html_page *page, uint64_t time)
{
	end_slice(page);
	page->earliest = MIN(page->earliest, time);
	page->latest = MAX(page->latest, time);
	page->slice_start = page->slice_end = time;
	page->slice_width = (page->latest - page->earliest) / SLICES_IN_VIEW + 1;
}

bool html_page_add(void *context, const struct resolved_sample *sample, struct reel_error *err)
{
	struct html_page *page = context;
	uint64_t time = page->is_diff ? 0 : sample->time;
	bool is_wait = sample->state != THREAD_RUNNING;
	struct sums *sums = is_wait && page->is_diff ? &page->waits : &page->slice;

	if (unlikely(!page->strands.all.count))
		page->origin = page->earliest = page->latest = time;
	uint32_t path = named_path_of(&page->named, sample->stack);
	uint32_t strand = strand_of(&page->strands, sample);

	if (!path || strand == INTERN_NONE)
		return fail_no_memory(err);
	if (time - page->slice_start >= page->slice_width)
		start_slice(page, time);
	page->slice_end = MAX(page->slice_end, time);
	if (is_wait && time && sample->weight > page->slice_width) {
		put_slice(page, time - MIN(time, sample->weight), time, true,
			  &(struct sum){ path, strand, 1, sample->weight }, 1);
		return true;
	}
	return sums_add(sums, path, strand, sample->weight) || fail_no_memory(err);
}

/* A JSON string of printable text. It holds no "<", so nothing in it can end its element. */
static void put_page_string(struct buffer *b, const char *text)
{
	SCOPED_BUFFER printable = { 0 };

	put_printable(&printable, text, strlen(text));
	b->failed |= printable.failed;
	put_u8(b, '"');
	for (size_t i = 0; i < printable.size; i++)
		if (strchr("\"\\<", printable.data[i]))
			put_format(b, "\\u%04x", printable.data[i]);
		else
			put_u8(b, printable.data[i]);
	put_u8(b, '"');
}

static void put_member(struct buffer *b, const char *key, const char *text)
{
	put_format(b, "\"%s\":", key);
	put_page_string(b, text ?: "");
	put_u8(b, ',');
}

void html_page_end_profile(struct html_page *page, const struct analysis *analysis)
{
	const struct metadata *metadata = analysis_metadata(analysis);
	const struct analysis_totals *totals = analysis_totals(analysis);
	struct buffer *b = &page->sides;
	SCOPED_BUFFER command = { 0 };

	end_slice(page);
	put_command_line(&command, metadata);
	put_text(b, b->size ? ",\n{" : "{");
	put_member(b, "file", reader_info(analysis_reader(analysis))->name);
	put_member(b, "command", buffer_string(&command));
	put_member(b, "host", metadata_string(metadata, FEATURE_HOSTNAME));
	put_format(b, "\"date\":%" PRIu64 ",\"lost\":%" PRIu64 ",\"strands\":[",
		   wall_clock_at(analysis, totals->first_time) / NS_PER_MS, totals->lost);
	array_for (strand, &page->strands.all) {
		put_text(b, strand == page->strands.all.items ? "{" : ",\n{");
		put_member(b, "name", strand->thread->comm);
		put_format(b, "\"pid\":%d,\"tid\":%d,\"event\":%u}", strand->thread->pid,
			   strand->thread->tid, strand->event->index);
	}
	put_text(b, "]}");
	page->earlier_strands += page->strands.all.count;
	strands_free(&page->strands);
	named_paths_forget_stacks(&page->named);
}

static void put_events(struct buffer *b, const struct event_pair *events, size_t count)
{
	put_text(b, "\"events\":[");
	for (size_t i = 0; i < count; i++) {
		const struct stream_event *const *sides = events[i].sides;

		put_text(b, i ? ",{" : "{");
		put_member(b, "name", sides[0]->name);
		put_format(b, "\"isTime\":%s,\"bySide\":[%u,%u]}",
			   sides[0]->weighs_time ? "true" : "false", sides[0]->index,
			   (sides[1] ?: sides[0])->index);
	}
	put_text(b, "],\n");
}

static const char *kind_of(const struct label *label)
{
	static const char *const kinds[CODE_KIND_COUNT] = {
		[CODE_USER] = "user",	    [CODE_KERNEL] = "kernel",
		[CODE_JIT] = "jit",	    [CODE_HYPERVISOR] = "kernel",
		[CODE_GUEST_USER] = "user", [CODE_GUEST_KERNEL] = "kernel",
		[CODE_PSEUDO] = "mark",
	};

	return kinds[label->kind];
}

static void put_labels(struct buffer *b, const struct labels *labels)
{
	put_text(b, "\"modules\":[");
	array_for (dso, &labels->dsos.entries) {
		put_text(b, dso == labels->dsos.entries.items ? "" : ",");
		put_page_string(b, dso->bytes);
	}
	put_text(b, "],\n\"labels\":[");
	array_for (label, &labels->all) {
		put_text(b, label == labels->all.items ? "[" : ",\n[");
		put_page_string(b, label->name);
		put_format(b, ",%u,\"%s\",%d]",
			   intern_find(&labels->dsos, label->dso, strlen(label->dso)),
			   kind_of(label), label->is_inlined);
	}
	put_text(b, "],\n");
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

bool html_page_write(struct html_page *page, const struct event_pair *events, size_t event_count,
		     struct output_file *out, struct reel_error *err)
{
	const struct paths *paths = &page->named.paths;
	SCOPED_SPOOL spool = { out };
	SCOPED_BUFFER tree = { 0 };
	struct buffer *b = &spool.text;

	put_text(b, html_page_start);
	put_text(b, "<script type=\"application/json\" id=\"names\">{");
	put_events(b, events, event_count);
	put_labels(b, &page->named.labels);
	put_format(b, "\"pathCount\":%zu,\"sliceCount\":%zu,\"sumCount\":%zu,\"sides\":[",
		   MAX(paths->all.count, 1), page->slice_count, page->sum_count);
	if (!spool_write(&spool, &page->sides, err))
		return false;
	put_text(b, "]}</script>\n");
	for (size_t i = 1; i < paths->all.count; i++) {
		put_varint(&tree, i - paths->all.items[i].parent);
		put_varint(&tree, paths->all.items[i].step);
	}
	if (!write_numbers(&spool, "paths", &tree, err) ||
	    !write_numbers(&spool, "slices", &page->slices, err))
		return false;
	put_text(b, html_page_end);
	return spool_finish(&spool, err);
}

bool html_export(struct analysis *analysis, struct output_file *out, struct reel_error *err)
{
	SCOPED(html_page_cleanup) struct html_page *page = html_page_new(false, err);
	const struct profile_sink sink = { .context = page, .add = html_page_add };

	if (!page || !analysis_read(analysis, &sink, err))
		return false;
	SCOPED_FREE struct event_pair *events =
		allocate(analysis_event_count(analysis) + 1, sizeof *events, err);
	size_t count = 0;

	for (size_t i = 0; events && i < analysis_event_count(analysis); i++)
		if (analysis_event_at(analysis, i)->samples)
			events[count++].sides[0] = analysis_event_at(analysis, i);
	html_page_end_profile(page, analysis);
	return events && html_page_write(page, events, count, out, err);
}
