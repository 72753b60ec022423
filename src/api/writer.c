#include "api/api.h"
#include "format/event_ids.h"
#include "stream/write/copier.h"

struct reel_writer {
	struct copier *copier;
	struct listener listener;
	const struct reel_reader *source;
	struct metadata own; /* the metadata that the caller has added, if there is no source */
	enum { TAKES_EVENTS, TAKES_RECORDS, ENDED } stage;
};

struct reel_writer *reel_writer_open(const char *path, const struct reel_writer_options *options,
				     struct reel_error *err)
{
	struct reel_writer_options chosen = { 0 };
	DEFAULT_ERROR(err);

	if (!take_options(&chosen, sizeof chosen, options, err) || !check_level(chosen.level, err))
		return NULL;
	struct reel_writer *w = NEW(struct reel_writer, err);
	if (!w)
		return NULL;
	w->listener = (struct listener){ .warn = chosen.warn, .context = chosen.context };
	w->own.notices = warnings_for(&w->listener);
	w->source = chosen.source;

	struct copier_options copying = {
		.path = path,
		.metadata = w->source ? reader_metadata(w->source->reader) : &w->own,
		.level = chosen.level,
		.shortens_attrs = !w->source,
		.notices = w->own.notices,
	};
	w->copier = copier_open(&copying, err);
	if (w->copier)
		return w;
	reel_writer_close(w);
	return NULL;
}

void reel_writer_close(struct reel_writer *w)
{
	if (!w)
		return;
	copier_free(w->copier);
	metadata_free(&w->own);
	free(w);
}

bool reel_writer_add_event(struct reel_writer *w, const struct perf_event_attr *attr,
			   const char *name, const uint64_t *ids, size_t id_count,
			   struct reel_error *err)
{
	DEFAULT_ERROR(err);

	if (w->source || w->stage != TAKES_EVENTS)
		return fail(err, REEL_INVALID,
			    "events can be added only to a writer with no source, before its first "
			    "record");
	if (attr->size < PERF_ATTR_SIZE_VER0 || attr->size > MAX_ATTR_SIZE)
		return fail(err, REEL_INVALID, "attr->size must be set to the attr's size");

	struct event *event = metadata_add_event(&w->own, (const uint8_t *)attr, attr->size, err);
	if (!event ||
	    !metadata_add_ids(&w->own, event, cursor_over(ids, id_count * sizeof *ids, false), err))
		return false;
	if (!name)
		return true;
	const char *copy = arena_strdup(&w->own.storage, name);
	if (!copy)
		return fail_no_memory(err);
	event->name = copy;
	event->is_named = true;
	return true;
}

/* AUX and tracing data follow their record, which gives their length. */
static uint64_t payload_size(const struct record *record)
{
	struct cursor body = record_body(record);

	return record->type == RECORD_AUXTRACE	     ? take_u64(&body)
	       : record->type == RECORD_TRACING_DATA ? take_u32(&body)
						     : 0;
}

static bool frame_record(struct record *record, const uint8_t *bytes, size_t size, bool swap,
			 struct reel_error *err)
{
	struct cursor header = cursor_over(bytes, size, swap);

	*record = (struct record){ .bytes = bytes, .swap = swap, .type = take_u32(&header) };
	record->misc = take_u16(&header);
	record->size = take_u16(&header);
	if (record->size >= RECORD_HEADER_SIZE && record->size <= size)
		record->payload_size = payload_size(record);
	if (record->size < RECORD_HEADER_SIZE || record->size > size ||
	    record->payload_size != size - record->size)
		return fail(err, REEL_INVALID, "these %zu bytes are not one whole record", size);
	if (record->type == RECORD_COMPRESSED || record->type == RECORD_COMPRESSED2)
		return fail(err, REEL_INVALID,
			    "compressed records cannot be added; add the records inside");
	return true;
}

static bool take_record(struct reel_writer *w, struct record *record, const void *bytes,
			size_t size, struct reel_error *err)
{
	const struct record *current = w->source ? w->source->current : NULL;

	if (current && bytes == current->bytes && size == w->source->record.size) {
		*record = *current;
		return true;
	}
	bool swap = w->source && reader_metadata(w->source->reader)->swap;
	if (!frame_record(record, bytes, size, swap, err))
		return false;
	if (!w->source)
		return record->type < RECORD_FIRST_USER_TYPE ||
		       metadata_add_record(&w->own, record, err);
	record->is_metadata = record->type == RECORD_ATTR || record->type == RECORD_FEATURE ||
			      record->type == RECORD_TRACING_DATA ||
			      record->type == RECORD_BUILD_ID;
	return true;
}

static bool check_writable(const struct reel_writer *w, struct reel_error *err)
{
	if (w->stage == ENDED)
		return fail(err, REEL_INVALID, "the writer has finished, or failed to write");
	return w->source || w->own.events.count ||
	       fail(err, REEL_INVALID, "a recording needs an event before anything else");
}

bool reel_writer_add_record(struct reel_writer *w, const void *bytes, size_t size,
			    struct reel_error *err)
{
	struct record record;
	DEFAULT_ERROR(err);

	if (!take_record(w, &record, bytes, size, err) || !check_writable(w, err))
		return false;
	w->stage = copier_add_record(w->copier, &record, err) ? TAKES_RECORDS : ENDED;
	return w->stage != ENDED;
}

bool reel_writer_finish(struct reel_writer *w, struct reel_error *err)
{
	DEFAULT_ERROR(err);

	if (!check_writable(w, err))
		return false;
	w->stage = ENDED;
	return copier_finish(w->copier, err);
}
