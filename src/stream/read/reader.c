#include "stream/read/reader.h"

#include <inttypes.h>

#include "base/system.h"
#include "format/event_ids.h"
#include "format/event_names.h"
#include "format/ext_record.h"
#include "format/identify.h"
#include "stream/read/decompress_limits.h"
#include "stream/read/file_header.h"
#include "stream/read/location.h"
#include "stream/read/prefetch.h"
#include "stream/read/sorter.h"
#include "stream/read/span_queue.h"

#define DEFAULT_ORDER_BYTES (128 * MIB)
/* How far reader_open looks for metadata if it finds no data record. */
#define MAX_INITIAL_SIZE (32 * MIB)
/* name_events visits every event, so after this many calls it is deferred to the end of the
 * input. */
#define MAX_LATE_NAMINGS 64
#define MIN_ROUND (512 * KIB)
#define MIN_SIZE_FOR_THREADS MIB
#define MAX_DECOMPRESS_WORKERS 8U

struct reader {
	/* The unread part of the current span's plain records. */
	const uint8_t *at, *end;
	struct record record;
	struct record_span span;
	struct sorter *sorter;
	uint64_t round_size, record_count;
	uint64_t round_memory; /* the sorter's, when the last round ended */
	bool is_flushing, is_input_over, has_ended;

	/* The records that reader_open consumed, which reader_next returns first. */
	ARRAY(struct record) initial_records;
	size_t initial_returned;

	struct metadata metadata;
	struct reader_options options;
	struct reader_info info;
	struct read_errors errors;
	struct input_file *file;
	struct input_location *location; /* owned by the file */
	struct byte_source *source;	 /* likewise */
	struct scanner scanner;
	struct span_queue ahead;
	struct prefetch *prefetch; /* runs the scanner, if there is one */
	uint64_t decompressed;	   /* counted only up to MIN_SIZE_FOR_THREADS */
	bool is_unfinished;
	unsigned namings_left;
};

static void emit_final_warnings(const struct reader *r)
{
	const struct notices *notices = &r->options.notices;
	const char *name = r->info.name;
	uint64_t late = r->sorter ? sorter_late_count(r->sorter) : 0;

	if (r->is_unfinished && !r->errors.is_fatal)
		notify(notices, NOTICE_WARNING,
		       "%s is unfinished: its recorder was killed or is still running; "
		       "everything written so far was read",
		       name);
	else if (r->errors.is_truncated)
		notify(notices, NOTICE_WARNING,
		       "%s is truncated; everything up to that point was read", name);
	if (r->errors.trailing_text)
		notify(notices, NOTICE_WARNING,
		       "%s ends with %" PRIu64 " bytes of text, likely its recorder's messages",
		       name, r->errors.trailing_text);
	if (r->info.unknown_id_samples)
		notify(notices, NOTICE_WARNING,
		       "%s has %" PRIu64 " samples of events that it does not describe", name,
		       r->info.unknown_id_samples);
	if (late)
		notify(notices, NOTICE_WARNING,
		       "%" PRIu64 " records of %s arrived too late to be sorted by time", late,
		       name);
}

void reader_stop(struct reader *r)
{
	struct reel_error err;

	if (r->has_ended)
		return;
	if (r->metadata.names_are_stale && !name_events(&r->metadata, &err))
		report_fatal(&r->errors, &err);
	span_queue_wait(&r->ahead);
	prefetch_stop(MOVE(r->prefetch));
	read_errors_merge(&r->errors, &r->scanner.errors);
	r->info.damaged_places = r->errors.damaged_places;
	r->info.is_complete = !r->is_unfinished && !r->errors.is_truncated && !r->errors.is_fatal &&
			      !r->errors.damaged_places;
	r->has_ended = true;
	emit_final_warnings(r);
}

/* Returns false for EXT_BEGIN and EXT_END, which are not passed to the caller. */
static bool accept_ext_record(struct reader *r, const struct record *record)
{
	struct ext_record ext;

	if (!ext_record_decode(record, &ext) || (ext.kind != EXT_BEGIN && ext.kind != EXT_END))
		return true;
	if (r->info.format == FORMAT_PIPE)
		r->is_unfinished = ext.kind == EXT_BEGIN;
	return false;
}

static bool accept_metadata_record(struct reader *r, struct record *record)
{
	uint64_t late_id_count = r->metadata.late_id_count;
	struct reel_error err;

	if (!metadata_add_record(&r->metadata, record, &err)) {
		if (err.status == REEL_CORRUPT)
			report_damage(&r->errors, record->offset, "%s", err.message);
		else
			report_fatal(&r->errors, &err);
		return false;
	}
	if (r->metadata.late_id_count > late_id_count)
		report_damage(&r->errors, record->offset,
			      "an event is described too late for the samples before it");
	if (!r->metadata.names_are_stale || !r->namings_left)
		return true;
	r->namings_left--;
	return name_events(&r->metadata, &err) || report_fatal(&r->errors, &err);
}

/* The slow path of accept_record. */
static NOINLINE bool accept_user_record(struct reader *r, struct record *record)
{
	if (record->type == RECORD_FINISHED_ROUND)
		return accept_ext_record(r, record) && accept_metadata_record(r, record);
	if (record->type != RECORD_COMPRESSED && record->type != RECORD_COMPRESSED2)
		return accept_metadata_record(r, record);
	if (record->is_compressed) {
		report_damage(&r->errors, record->offset,
			      "a compressed record is nested in another");
		return false;
	}
	r->info.compressed_size += record->size;
	return r->options.with_compressed;
}

static NOINLINE bool reject_short_record(struct reader *r, const struct record *record)
{
	report_damage(&r->errors, record->offset, "the fields of a %s record do not fit in it",
		      describe_record_type(record->type).text);
	return false;
}

/* Identifies the record and collects its metadata. Returns false if the caller is not to see it. */
static ALWAYS_INLINE bool accept_record(struct reader *r, struct record *record)
{
	record->event = NULL;
	record->time = 0;
	if (unlikely(record->type >= RECORD_FIRST_USER_TYPE))
		return accept_user_record(r, record);
	if (unlikely(!identify_record(&r->metadata, record)))
		return reject_short_record(r, record);
	if (unlikely(record->type != RECORD_SAMPLE))
		return true;
	if (unlikely(!record->event))
		r->info.unknown_id_samples++;
	else if (unlikely(!sample_fits(record)))
		return reject_short_record(r, record);
	if (unlikely(sample_may_be_unlisted(&r->metadata, record)))
		track_unlisted_id(&r->metadata, record);
	return true;
}

/* Only decompression is slow enough to benefit from threads. A pipe is read on demand, because a
 * thread blocked on it could not be stopped. Threads are optional, so a failure is ignored. */
static void start_threads(struct reader *r)
{
	unsigned cpus = usable_cpus();
	struct reel_error ignored;

	if (cpus == 1 || r->options.no_threads || !r->source->stored_size)
		return;
	r->scanner.workers = MIN(cpus, MAX_DECOMPRESS_WORKERS);
	r->scanner.lookahead_memory = MIN(r->options.order_bytes / 8, r->scanner.workers * 2 * MIB);
	r->prefetch = prefetch_start(&r->scanner, &ignored);
}

void reader_forgo_threads(struct reader *r)
{
	r->options.no_threads = true;
}

static NOINLINE bool next_span(struct reader *r)
{
	struct record_span *span = &r->span;
	struct reel_error err;

	span_queue_wait(&r->ahead);
	block_put(MOVE(span->block));
	if (!check_decompress_limits(r->scanner.stored_done,
				     (struct decompressed_totals){ .records = r->record_count },
				     &err))
		return report_fatal(&r->errors, &err);
	if ((span->is_compressed || r->source->wrapper) && r->decompressed < MIN_SIZE_FOR_THREADS &&
	    (r->decompressed += span->size) >= MIN_SIZE_FOR_THREADS)
		start_threads(r);
	if (r->errors.is_fatal ||
	    (!span_queue_take(&r->ahead, span) &&
	     !(r->prefetch ? prefetch_next(r->prefetch, span) : scanner_next(&r->scanner, span))))
		return false;
	r->errors.name = span->file_name;
	r->info.uncompressed_size += span->is_compressed ? span->size : 0;
	r->round_size += span->size;
	r->end = span->bytes + span->size;
	r->at = span->single_type ? r->end : span->bytes;
	r->record = (struct record){
		.bytes = span->bytes,
		.size = span->single_size,
		.type = span->single_type,
		.misc = load_u16(span->bytes + 4, r->metadata.swap),
		.swap = r->metadata.swap,
		.is_compressed = span->is_compressed,
		.offset = span->offset,
		.payload_size = span->single_type ? span->size - span->single_size : 0,
		.block = span->block,
	};
	return true;
}

/* Returns the next accepted record, in file order. */
static ALWAYS_INLINE const struct record *read_record(struct reader *r)
{
	struct record *record = &r->record;

	for (;;) {
		if (likely(r->at != r->end)) {
			record->offset += record->is_compressed ? 0 : record->size;
			record->bytes = r->at;
			record->type = load_u32(r->at, record->swap);
			record->misc = load_u16(r->at + 4, record->swap);
			record->size = load_u16(r->at + 6, record->swap);
			r->at += record->size;
		} else if (!next_span(r)) {
			return NULL;
		} else if (!r->span.single_type) {
			continue;
		}
		r->record_count++;
		if (likely(accept_record(r, record)))
			return record;
	}
}

static void free_initial_records(struct reader *r)
{
	array_for (record, &r->initial_records)
		block_put(record->block);
	array_free(&r->initial_records);
}

static ALWAYS_INLINE const struct record *next_in_file_order(struct reader *r)
{
	if (unlikely(r->initial_records.items)) {
		if (r->initial_returned < r->initial_records.count)
			return &r->initial_records.items[r->initial_returned++];
		free_initial_records(r);
	}
	return read_record(r);
}

/* Each file of a directory covers the whole time span, so its rounds are meaningless. Otherwise
 * short rounds are merged, unless the input is live. That is faster, and it tolerates a record that
 * a stalled CPU delivers a few rounds late. */
static bool should_end_round(const struct reader *r)
{
	return !r->location->data_files.count &&
	       (r->round_size >= MIN_ROUND || !r->source->stored_size);
}

/* The sorter has just taken r->record, which has a time. This gives it the samples that follow in
 * order, and leaves anything unusual to read_record. */
static void queue_following_samples(struct reader *r)
{
	const struct metadata *metadata = &r->metadata;
	const uint8_t *at = r->at;
	uint64_t time = r->record.time, count = 0;

	for (; at != r->end && load_u32(at, false) == RECORD_SAMPLE; count++) {
		struct record sample = { .bytes = at, .size = load_u16(at + 6, false) };

		if (unlikely(is_large_record(sample.size)))
			prefetch_later_records(at, sample.size);
		if (!identify_sample(metadata, &sample) || sample.time < time ||
		    sample_may_be_unlisted(metadata, &sample) || !sample_fits(&sample))
			break;
		time = sample.time;
		at += sample.size;
	}
	sorter_extend(r->sorter, at, time);
	r->record.offset += r->record.is_compressed ? 0 : at - r->at;
	r->record_count += count;
	r->at = at;
}

/* Queues records until one bypasses the sorter, or a round ends. Returns false on failure. */
static NOINLINE bool fill_sorter(struct reader *r, const struct record **unsorted,
				 struct reel_error *err)
{
	const struct record *record;

	while ((record = next_in_file_order(r)) &&
	       (likely(record->time) || sorter_wants_untimed(r->sorter, record))) {
		if (unlikely(!sorter_add(r->sorter, record, err)))
			return false;
		if (record == &r->record && record->time && !record->swap && !r->span.single_type)
			queue_following_samples(r);
	}
	*unsorted = record;
	if (record && record->type != RECORD_FINISHED_ROUND)
		return true;
	if (record && !should_end_round(r)) {
		sorter_skip_round(r->sorter, record);
		return true;
	}
	r->round_size = 0;
	r->round_memory = sorter_memory(r->sorter);
	r->is_flushing = true;
	r->is_input_over = !record;
	if (record)
		sorter_end_round(r->sorter);
	else
		sorter_end_input(r->sorter);
	return true;
}

bool reader_claim_read_ahead(struct reader *r)
{
	return r->is_flushing && !r->is_input_over && !r->has_ended && !r->options.no_threads &&
	       r->source->stored_size && !r->decompressed &&
	       span_queue_claim(&r->ahead, r->round_memory - sorter_memory(r->sorter));
}

void reader_read_ahead(struct reader *r)
{
	span_queue_fill(&r->ahead, &r->scanner);
}

static NOINLINE const struct record *next_by_time(struct reader *r)
{
	const struct record *record = NULL;
	struct reel_error err;

	while (!record && (r->is_flushing || !r->is_input_over)) {
		bool ok;

		if (likely(r->is_flushing)) {
			ok = sorter_next(r->sorter, &record, &err);
			r->is_flushing = record;
		} else {
			ok = fill_sorter(r, &record, &err);
		}
		if (unlikely(!ok)) {
			report_fatal(&r->errors, &err);
			return NULL;
		}
	}
	return record;
}

const struct record *reader_next(struct reader *r)
{
	if (unlikely(r->has_ended))
		return NULL;
	const struct record *record = r->is_flushing ? sorter_next_sample(r->sorter) : NULL;

	if (likely(record))
		return record;
	record = r->sorter ? next_by_time(r) : next_in_file_order(r);
	if (unlikely(!record))
		reader_stop(r);
	return record;
}

/* Reads up to the first data record, to collect the in-band metadata that precedes it. */
static bool read_initial_records(struct reader *r, struct reel_error *err)
{
	const struct record *record;

	for (uint64_t size = 0; size < MAX_INITIAL_SIZE && (record = read_record(r));) {
		if (!array_push(&r->initial_records, *record))
			return fail_no_memory(err);
		block_get(record->block);
		if (record->type < RECORD_FIRST_USER_TYPE || record->type == RECORD_AUXTRACE)
			break;
		size += sizeof *record + record->size;
	}
	if (r->errors.is_fatal) {
		*err = r->errors.first;
		return false;
	}
	r->metadata.has_data_started = true;
	r->namings_left = MAX_LATE_NAMINGS;
	return name_events(&r->metadata, err);
}

static bool find_data_files(struct reader *r, const struct file_header *header,
			    struct reel_error *err)
{
	if (!header->has_data_files && !r->location->directory)
		return true;
	if (!input_location_find_data_files(r->location, err))
		return false;
	if (header->has_data_files && !r->location->data_files.count) {
		notify(&r->options.notices, NOTICE_WARNING,
		       "%s is part of a directory recording whose samples, in data.0, data.1..., "
		       "are missing",
		       r->source->errors.name);
		r->errors.is_truncated = true;
	}
	return true;
}

static bool start_reading(struct reader *r, struct reel_error *err)
{
	struct reader *previous = r->options.follows;
	struct file_header header;

	r->errors.name = r->source->errors.name;
	if (!file_header_read(r->source, &header, &r->metadata, &r->errors, err) ||
	    !find_data_files(r, &header, err))
		return false;
	r->is_unfinished = header.is_unfinished;
	r->info = (struct reader_info){
		.name = r->location->name,
		.format = r->location->directory ? FORMAT_DIRECTORY
			  : header.is_pipe	 ? FORMAT_PIPE
						 : FORMAT_FILE,
		.wrapper_format = r->source->wrapper_format,
		.modified = r->source->modified,
		.data_offset = header.is_pipe ? 0 : header.data.start,
		.data_size = header.is_pipe ? 0 : header.data.end - header.data.start,
	};
	r->scanner = (struct scanner){
		.source = r->source,
		.data_files = &r->location->data_files,
		.swap = r->metadata.swap,
		.drops_aux = r->options.drops_aux,
		.leaves_stream_open = r->options.is_followed,
	};
	if (previous)
		span_queue_wait(&previous->ahead);
	if (previous && previous->metadata.swap == r->metadata.swap &&
	    previous->scanner.stage == SCAN_DONE)
		r->scanner.decompressor = MOVE(previous->scanner.decompressor);
	if (r->options.by_time &&
	    !(r->sorter = sorter_new(&r->metadata, r->options.order_bytes, err)))
		return false;
	return scanner_start(&r->scanner, header.data, err) && read_initial_records(r, err);
}

struct reader *reader_open_file(struct input_file *file, const struct reader_options *options,
				struct reel_error *err)
{
	struct reader *r = NEW(struct reader, err);

	if (!r) {
		input_file_close(file);
		return NULL;
	}
	r->ahead = SPAN_QUEUE_EMPTY;
	r->file = file;
	r->location = input_file_location(file);
	r->source = input_file_source(file);
	r->options = *options;
	r->options.order_bytes = options->order_bytes ?: DEFAULT_ORDER_BYTES;
	r->metadata.notices = options->notices;
	if (start_reading(r, err))
		return r;
	reader_close(r);
	return NULL;
}

struct reader *reader_open(const char *path, const struct reader_options *options,
			   struct reel_error *err)
{
	struct input_file *file = input_file_open(path, err);

	return file ? reader_open_file(file, options, err) : NULL;
}

void reader_close(struct reader *r)
{
	if (!r)
		return;
	free_initial_records(r);
	block_put(r->span.block);
	span_queue_free(&r->ahead);
	prefetch_stop(r->prefetch);
	sorter_free(r->sorter);
	scanner_free(&r->scanner);
	input_file_close(r->file);
	metadata_free(&r->metadata);
	free(r);
}

bool reader_outcome(const struct reader *r, struct reel_error *err)
{
	uint64_t places = r->errors.damaged_places;

	if (!places && !r->errors.is_fatal)
		return true;
	*err = r->errors.first;
	/* Keep the advice about a zstd stream that lacks its start only if nothing was
	 * decompressed. */
	if (r->errors.is_fatal || (*err->advice && !r->info.uncompressed_size))
		return false;
	return advise(err,
		      "%" PRIu64 " damaged place%s skipped and the rest was read; "
		      "'perfreel repair' writes a valid copy",
		      places, places == 1 ? " was" : "s were");
}

const struct metadata *reader_metadata(const struct reader *r)
{
	return &r->metadata;
}

const struct reader_info *reader_info(const struct reader *r)
{
	return &r->info;
}

void reader_progress(const struct reader *r, uint64_t *done, uint64_t *total)
{
	*done = r->scanner.stored_done;
	*total = r->source->stored_size ? r->source->stored_size + r->location->data_files_size : 0;
}
