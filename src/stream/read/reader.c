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

#define DEFAULT_ORDER_BYTES (128 * MIB)
/* How far opening looks for metadata, when no data record comes. */
#define MAX_OPENING (32 * MIB)
/* Naming walks all events, so a stream that keeps asking for it is made to wait for its end. */
#define MAX_LATE_NAMINGS 64
#define MIN_ROUND (512 * KIB)
#define SIZE_WORTH_THREADS MIB
#define MAX_UNPACKING_WORKERS 8U

struct reader {
	/* What is left of the current span's plain records. */
	const uint8_t *at, *end;
	struct record record;
	struct record_span span;
	struct sorter *sorter;
	uint64_t round_size, record_count;
	bool is_releasing, is_input_over, has_ended;

	/* The records that opening has read, to be given first. */
	ARRAY(struct record) opening;
	size_t opening_given;

	struct metadata metadata;
	struct reader_options options;
	struct reader_info facts;
	struct faults faults;
	struct input_file *file;
	struct location *location;  /* owned by the file */
	struct byte_source *source; /* likewise */
	struct scanner scanner;
	struct prefetch *prefetch; /* runs the scanner, if there is one */
	uint64_t decompressed;	   /* counted until that is worth threads */
	bool is_unfinished;
	unsigned namings_left;
};

static void warn_of_ending(const struct reader *r)
{
	const struct notices *notices = &r->options.notices;
	const char *name = r->facts.name;
	uint64_t late = r->sorter ? sorter_late_count(r->sorter) : 0;

	if (r->is_unfinished && !r->faults.has_stopped)
		notify(notices, NOTICE_WARNING,
		       "%s is unfinished: its recorder was killed or is still running; "
		       "everything written so far was read",
		       name);
	else if (r->faults.is_cut)
		notify(notices, NOTICE_WARNING,
		       "%s is cut short (truncated); everything before the cut was read", name);
	if (r->faults.trailing_text)
		notify(notices, NOTICE_WARNING,
		       "%s ends with %" PRIu64 " bytes of text, likely its recorder's messages",
		       name, r->faults.trailing_text);
	if (r->facts.stray_samples)
		notify(notices, NOTICE_WARNING,
		       "%s has %" PRIu64 " samples of events that it does not describe", name,
		       r->facts.stray_samples);
	if (late)
		notify(notices, NOTICE_WARNING,
		       "%" PRIu64 " records of %s came too late to be put in time order", late,
		       name);
}

void reader_stop(struct reader *r)
{
	struct reel_error err;

	if (r->has_ended)
		return;
	if (r->metadata.names_are_stale && !name_events(&r->metadata, &err))
		note_stop(&r->faults, &err);
	prefetch_stop(MOVE(r->prefetch));
	faults_merge(&r->faults, &r->scanner.faults);
	r->facts.damaged_places = r->faults.damaged_places;
	r->facts.is_complete = !r->is_unfinished && !r->faults.is_cut && !r->faults.has_stopped &&
			       !r->faults.damaged_places;
	r->has_ended = true;
	warn_of_ending(r);
}

/* False for the two marks that frame our own streams, which are for the reader alone. */
static bool note_ext_record(struct reader *r, const struct record *record)
{
	struct ext_record ext;

	if (!ext_record_decode(record, &ext) || (ext.kind != EXT_BEGIN && ext.kind != EXT_END))
		return true;
	if (r->facts.format == FORMAT_PIPE)
		r->is_unfinished = ext.kind == EXT_BEGIN;
	return false;
}

static bool absorb(struct reader *r, struct record *record)
{
	uint64_t late_id_count = r->metadata.late_id_count;
	struct reel_error err;

	if (!metadata_add_record(&r->metadata, record, &err)) {
		if (err.status == REEL_CORRUPT)
			note_damage(&r->faults, record->offset, "%s", err.message);
		else
			note_stop(&r->faults, &err);
		return false;
	}
	if (r->metadata.late_id_count > late_id_count)
		note_damage(&r->faults, record->offset,
			    "an event is described too late for the samples before it");
	if (!r->metadata.names_are_stale || !r->namings_left)
		return true;
	r->namings_left--;
	return name_events(&r->metadata, &err) || note_stop(&r->faults, &err);
}

/* The rest of accept_record. */
static NOINLINE bool accept_user_record(struct reader *r, struct record *record)
{
	if (record->type == RECORD_FINISHED_ROUND)
		return note_ext_record(r, record);
	if (record->type != RECORD_COMPRESSED && record->type != RECORD_COMPRESSED2)
		return absorb(r, record);
	if (record->is_compressed) {
		note_damage(&r->faults, record->offset, "a compressed record holds another");
		return false;
	}
	r->facts.compressed_size += record->size;
	return r->options.with_compressed;
}

static NOINLINE bool reject_short_record(struct reader *r, const struct record *record)
{
	note_damage(&r->faults, record->offset, "the fields of a %s record do not fit in it",
		    describe_record_type(record->type).text);
	return false;
}

/* Learns what the record has to say. False if it is not to be given. */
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
		r->facts.stray_samples++;
	else if (unlikely(!sample_fits(record)))
		return reject_short_record(r, record);
	if (unlikely(sample_may_be_unlisted(&r->metadata, record)))
		track_unlisted_id(&r->metadata, record);
	return true;
}

/* Only decompressing is slow enough to gain by them. A pipe is read on demand, since a thread that
 * waits for it could not be stopped. Reading works without them, so a failure is no error. */
static void start_threads(struct reader *r)
{
	unsigned cpus = usable_cpus();
	struct reel_error ignored;

	if (cpus == 1 || !r->source->stored_size)
		return;
	r->scanner.workers = MIN(cpus, MAX_UNPACKING_WORKERS);
	r->scanner.lookahead_memory = MIN(r->options.order_bytes / 8, r->scanner.workers * 2 * MIB);
	r->prefetch = prefetch_start(&r->scanner, &ignored);
}

static NOINLINE bool next_span(struct reader *r)
{
	struct record_span *span = &r->span;
	struct reel_error err;

	block_put(MOVE(span->block));
	if (!check_decompress_limits(r->scanner.stored_done,
				     (struct decompressed){ .records = r->record_count }, &err))
		return note_stop(&r->faults, &err);
	if ((span->is_compressed || r->source->wrapper) && r->decompressed < SIZE_WORTH_THREADS &&
	    (r->decompressed += span->size) >= SIZE_WORTH_THREADS)
		start_threads(r);
	if (r->faults.has_stopped ||
	    !(r->prefetch ? prefetch_next(r->prefetch, span) : scanner_next(&r->scanner, span)))
		return false;
	r->faults.name = span->file_name;
	r->facts.uncompressed_size += span->is_compressed ? span->size : 0;
	r->round_size += span->size;
	r->end = span->bytes + span->size;
	r->at = span->lone_type ? r->end : span->bytes;
	r->record = (struct record){
		.bytes = span->bytes,
		.size = span->lone_size,
		.type = span->lone_type,
		.misc = load_u16(span->bytes + 4, r->metadata.swap),
		.swap = r->metadata.swap,
		.is_compressed = span->is_compressed,
		.offset = span->offset,
		.payload_size = span->lone_type ? span->size - span->lone_size : 0,
		.block = span->block,
	};
	return true;
}

/* The next record of the input that is to be given. */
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
		} else if (!r->span.lone_type) {
			continue;
		}
		r->record_count++;
		if (likely(accept_record(r, record)))
			return record;
	}
}

static void free_opening(struct reader *r)
{
	array_for (record, &r->opening)
		block_put(record->block);
	array_free(&r->opening);
}

static ALWAYS_INLINE const struct record *next_in_file_order(struct reader *r)
{
	if (unlikely(r->opening.items)) {
		if (r->opening_given < r->opening.count)
			return &r->opening.items[r->opening_given++];
		free_opening(r);
	}
	return read_record(r);
}

/* A directory's files each cover the whole time, so its rounds mean nothing. Elsewhere, short
 * rounds are taken together, unless the input is live: that is faster, and forgives the record that
 * a stalled CPU hands in a few rounds late. */
static bool takes_round(const struct reader *r)
{
	return !r->location->siblings.count &&
	       (r->round_size >= MIN_ROUND || !r->source->stored_size);
}

/* Queues records until there is one to give at once, or others fall due. False on failure. */
static NOINLINE bool fill_sorter(struct reader *r, const struct record **at_once,
				 struct reel_error *err)
{
	const struct record *record;

	while ((record = next_in_file_order(r)) &&
	       (likely(record->time) || sorter_wants_untimed(r->sorter, record)))
		if (unlikely(!sorter_add(r->sorter, record, err)))
			return false;
	*at_once = record;
	if (record && record->type != RECORD_FINISHED_ROUND)
		return true;
	if (record && !takes_round(r)) {
		sorter_skip_round(r->sorter, record);
		return true;
	}
	r->round_size = 0;
	r->is_releasing = true;
	r->is_input_over = !record;
	if (record)
		sorter_end_round(r->sorter);
	else
		sorter_end_input(r->sorter);
	return true;
}

static NOINLINE const struct record *next_by_time(struct reader *r)
{
	const struct record *record = NULL;
	struct reel_error err;

	while (!record && (r->is_releasing || !r->is_input_over)) {
		bool ok;

		if (likely(r->is_releasing)) {
			ok = sorter_next(r->sorter, &record, &err);
			r->is_releasing = record;
		} else {
			ok = fill_sorter(r, &record, &err);
		}
		if (unlikely(!ok)) {
			note_stop(&r->faults, &err);
			return NULL;
		}
	}
	return record;
}

const struct record *reader_next(struct reader *r)
{
	if (unlikely(r->has_ended))
		return NULL;
	const struct record *record = r->sorter ? next_by_time(r) : next_in_file_order(r);

	if (unlikely(!record))
		reader_stop(r);
	return record;
}

/* Reads up to the first data record, so that the metadata in band before it is known. */
static bool read_opening(struct reader *r, struct reel_error *err)
{
	const struct record *record;

	for (uint64_t size = 0; size < MAX_OPENING && (record = read_record(r));) {
		if (!array_push(&r->opening, *record))
			return fail_no_memory(err);
		block_get(record->block);
		if (record->type < RECORD_FIRST_USER_TYPE || record->type == RECORD_AUXTRACE)
			break;
		size += sizeof *record + record->size;
	}
	if (r->faults.has_stopped) {
		*err = r->faults.first;
		return false;
	}
	r->metadata.has_data_started = true;
	r->namings_left = MAX_LATE_NAMINGS;
	return name_events(&r->metadata, err);
}

static bool find_siblings(struct reader *r, const struct file_header *header,
			  struct reel_error *err)
{
	if (!header->has_siblings && !r->location->directory)
		return true;
	if (!location_find_siblings(r->location, err))
		return false;
	if (header->has_siblings && !r->location->siblings.count) {
		notify(&r->options.notices, NOTICE_WARNING,
		       "%s belongs with files named data.0, data.1..., which hold its samples and "
		       "are missing",
		       r->source->faults.name);
		r->faults.is_cut = true;
	}
	return true;
}

static bool start_reading(struct reader *r, struct reel_error *err)
{
	struct reader *previous = r->options.follows;
	struct file_header header;

	r->faults.name = r->source->faults.name;
	if (!file_header_read(r->source, &header, &r->metadata, &r->faults, err) ||
	    !find_siblings(r, &header, err))
		return false;
	r->is_unfinished = header.is_unfinished;
	r->facts = (struct reader_info){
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
		.siblings = &r->location->siblings,
		.swap = r->metadata.swap,
		.drops_aux = r->options.drops_aux,
		.leaves_stream_open = r->options.is_followed,
	};
	if (previous && previous->metadata.swap == r->metadata.swap &&
	    previous->scanner.stage == SCAN_DONE)
		r->scanner.unpacker = MOVE(previous->scanner.unpacker);
	if (r->options.by_time &&
	    !(r->sorter = sorter_new(&r->metadata, r->options.order_bytes, err)))
		return false;
	return scanner_start(&r->scanner, header.data, err) && read_opening(r, err);
}

struct reader *reader_open_file(struct input_file *file, const struct reader_options *options,
				struct reel_error *err)
{
	struct reader *r = NEW(struct reader, err);

	if (!r) {
		input_file_close(file);
		return NULL;
	}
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
	free_opening(r);
	block_put(r->span.block);
	prefetch_stop(r->prefetch);
	sorter_free(r->sorter);
	scanner_free(&r->scanner);
	input_file_close(r->file);
	metadata_free(&r->metadata);
	free(r);
}

bool reader_outcome(const struct reader *r, struct reel_error *err)
{
	uint64_t places = r->faults.damaged_places;

	if (!places && !r->faults.has_stopped)
		return true;
	*err = r->faults.first;
	/* The advice for a stream without its start does not fit one that unpacked later on. */
	if (r->faults.has_stopped || (*err->advice && !r->facts.uncompressed_size))
		return false;
	return advise(err,
		      "%" PRIu64 " damaged place%s skipped and the rest was read; "
		      "'perfreel repair' writes a sound copy",
		      places, places == 1 ? " was" : "s were");
}

const struct metadata *reader_metadata(const struct reader *r)
{
	return &r->metadata;
}

const struct reader_info *reader_info(const struct reader *r)
{
	return &r->facts;
}

void reader_progress(const struct reader *r, uint64_t *done, uint64_t *total)
{
	*done = r->scanner.stored_done;
	*total = r->source->stored_size ? r->source->stored_size + r->location->siblings_size : 0;
}
