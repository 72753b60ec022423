#include "export/ctf/ctf.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "analysis/sample_stream.h"
#include "base/file.h"
#include "base/output_file.h"
#include "base/system.h"
#include "export/ctf/payload.h"
#include "export/ctf/streams.h"

/* The program, its threads, the reader's window and the batches in flight. */
#define FIXED_MEMORY (22 * MIB)
#define MIN_ORDER_MEMORY (4 * MIB)
#define MIN_MEMORY (FIXED_MEMORY + MIN_ORDER_MEMORY + CTF_STREAMS_MIN_MEMORY)
#define MAX_STREAMS_MEMORY (256 * MIB)
/* More would only wait for the one thread that reads, or the one that writes. */
#define MAX_WORKERS 2

#define METADATA_NAME "metadata"

/* Workers hand over events as entries: u32 size of what follows these two, u32 CPU, the event. */
enum { ENTRY_HEADER_SIZE = 8 };
/* In place of a class: this entry's one field is a count of lost events. */
#define LOSS UINT32_MAX

struct ctf {
	const struct analysis *analysis;
	const struct ctf_options *options;
	struct intern classes;
	ARRAY(struct sample_class) by_event;
	struct sideband_classes sideband;
	struct ctf_streams *streams;
	struct clock_data clock; /* with --tod, the origin of the timestamps */
	uint64_t discarded, last_time;
	uint32_t last_cpu;
};

static void ctf_free(struct ctf *ctf)
{
	intern_free(&ctf->classes);
	array_free(&ctf->by_event);
	ctf_streams_free(ctf->streams);
}

static uint64_t streams_memory(const struct ctf_options *options)
{
	uint64_t spare = options->max_memory - MIN_MEMORY;

	return MIN(CTF_STREAMS_MIN_MEMORY + spare / 4, MAX_STREAMS_MEMORY);
}

bool ctf_prepare(const struct ctf_options *options, struct analysis_options *analysis,
		 struct reel_error *err)
{
	if (options->max_memory < MIN_MEMORY) {
		fail(err, REEL_INVALID, "%s is too little memory for the conversion",
		     describe_size(options->max_memory).text);
		return advise(err, "the minimum is --max-memory %zuM", MIN_MEMORY / MIB);
	}
	unsigned workers = analysis->workers ?: usable_cpus();
	analysis->workers = MIN(workers, MAX_WORKERS);
	analysis->order_bytes = options->max_memory - FIXED_MEMORY - streams_memory(options);
	analysis->with_off_cpu_event = true;
	analysis->shows_sideband = options->with_sideband;
	return true;
}

DEFINE_SCOPED(close_listing, DIR, closedir)

static bool is_mount_point(int dir)
{
	struct statx status;

	return statx(dir, "", AT_EMPTY_PATH, 0, &status) == 0 &&
	       status.stx_attributes & STATX_ATTR_MOUNT_ROOT;
}

static bool is_working_directory(int dir)
{
	struct stat status, here;

	return fstat(dir, &status) == 0 && stat(".", &here) == 0 && same_inode(&status, &here);
}

bool ctf_check_destination(const char *path, bool replace, struct reel_error *err)
{
	if (strcmp(path, "-") == 0) {
		fail(err, REEL_INVALID,
		     "a CTF trace is a directory, and cannot go to standard output");
		return advise(err, "name a directory with -o");
	}
	SCOPED(close_listing) DIR *listing = opendir(path);
	if (!listing)
		return errno == ENOENT || fail_write(err, path);
	const char *role = is_mount_point(dirfd(listing))	  ? "a mount point"
			   : is_working_directory(dirfd(listing)) ? "the working directory"
								  : NULL;
	if (role) {
		fail_errnum(err, EBUSY, "%s is %s, and cannot be replaced", path, role);
		return advise(err, "name a new directory inside it");
	}
	bool is_trace = false;
	for (struct dirent *entry; (entry = readdir(listing));) {
		const char *name = entry->d_name;

		if (strcmp(name, METADATA_NAME) == 0 || starts_with(name, CTF_STREAM_PREFIX)) {
			is_trace = true;
		} else if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0) {
			fail_errnum(err, ENOTEMPTY, "%s holds %s, which is not part of a trace",
				    path, name);
			return advise(err,
				      "choose a new directory; --force replaces only a CTF trace");
		}
	}
	if (!is_trace || replace)
		return true;
	fail_errnum(err, EEXIST, "cannot write %s", path);
	return advise(err, "give --force to replace that trace, or choose a new directory");
}

static bool declare_classes(void *context, const event_list *events, struct reel_error *err)
{
	struct ctf *ctf = context;
	size_t count = events->count;

	if (!array_extend(&ctf->by_event, count))
		return fail_no_memory(err);
	for (size_t i = 0; i < count; i++)
		if (!sample_class_declare(&ctf->by_event.items[i], events->items[i], &ctf->classes,
					  err))
			return false;
	return !ctf->options->with_sideband ||
	       sideband_classes_declare(&ctf->sideband, &ctf->classes, err);
}

static size_t begin_entry(struct buffer *out)
{
	size_t start = out->size;

	buffer_extend(out, ENTRY_HEADER_SIZE + CTF_EVENT_HEADER_SIZE);
	return start;
}

static void end_entry(struct buffer *out, size_t start, int32_t cpu, uint32_t class, uint64_t time)
{
	if (unlikely(out->failed))
		return;
	uint8_t *entry = out->data + start;
	store_u32(entry, out->size - start - ENTRY_HEADER_SIZE, false);
	store_u32(entry + 4, (uint32_t)cpu < CTF_MAX_CPUS ? cpu : 0, false);
	store_u32(entry + ENTRY_HEADER_SIZE, class, false);
	store_u64(entry + ENTRY_HEADER_SIZE + 4, time, false);
}

/* A trace's clock has one fixed offset, so with --tod its timestamps take up any drift and steps.
 */
static inline uint64_t timestamp_of(const struct ctf *ctf, const struct resolved_sample *sample,
				    uint64_t time)
{
	if (likely(!ctf->options->time_of_day))
		return time;
	uint64_t wall = wall_clock_convert(sample->wall_clock, time);

	return wall ? MAX((int64_t)(wall - ctf->clock.wall_ns + ctf->clock.clock_ns), 0) : 0;
}

static void format_sample(void *context, const struct resolved_sample *sample,
			  const struct sample_details *details, struct buffer *out)
{
	const struct ctf *ctf = context;
	const struct sample_class *class = &ctf->by_event.items[sample->event->id];
	size_t start = begin_entry(out);

	put_sample_payload(out, class, sample, details->fields);
	end_entry(out, start, sample->cpu, class->id, timestamp_of(ctf, sample, sample->time));
}

static void format_sideband(void *context, const struct resolved_sample *sideband,
			    struct buffer *out)
{
	const struct ctf *ctf = context;
	const struct record *record = sideband->record;
	size_t start = begin_entry(out);
	uint64_t lost, time = time_is_sentinel(record->time)
				      ? 0
				      : timestamp_of(ctf, sideband, record->time);

	if (record->type == RECORD_LOST && lost_decode(record, &lost)) {
		put_u64(out, lost);
		end_entry(out, start, sideband->cpu, LOSS, time);
	} else if (ctf->options->with_sideband && put_sideband_payload(out, record)) {
		end_entry(out, start, 0, ctf->sideband.id_by_type[record->type], time);
	} else if (!out->failed) {
		out->size = start;
	}
}

static bool add_loss(struct ctf *ctf, uint64_t time, uint64_t count, struct reel_error *err)
{
	ctf->discarded += count;
	return ctf_streams_add_loss(ctf->streams, ctf->last_cpu, time, count, err);
}

static bool write_entries(void *context, const void *bytes, size_t size, struct reel_error *err)
{
	struct ctf *ctf = context;

	for (size_t at = 0; at < size;) {
		const uint8_t *entry = (const uint8_t *)bytes + at,
			      *event = entry + ENTRY_HEADER_SIZE;
		uint32_t event_size = load_u32(entry, false);

		ctf->last_cpu = load_u32(entry + 4, false);
		ctf->last_time = MAX(ctf->last_time, ctf_event_time(event));
		bool added = unlikely(load_u32(event, false) == LOSS)
				     ? add_loss(ctf, ctf_event_time(event),
						load_u64(event + CTF_EVENT_HEADER_SIZE, false), err)
				     : ctf_streams_add(ctf->streams, ctf->last_cpu, event,
						       event_size, err);
		if (!added)
			return false;
		at += ENTRY_HEADER_SIZE + event_size;
	}
	return true;
}

/* A loss at the very end has no LOST record. Only the recording's total tells of it. */
static bool add_final_loss(struct ctf *ctf, struct reel_error *err)
{
	const struct analysis_stats *totals = &ctf->analysis->stats;

	return totals->lost <= ctf->discarded ||
	       add_loss(ctf, ctf->last_time, totals->lost - ctf->discarded, err);
}

static bool make_uuid(uint8_t *uuid, struct reel_error *err)
{
	if (getrandom(uuid, CTF_UUID_SIZE, 0) != CTF_UUID_SIZE)
		return fail_errno(err, "cannot get random bytes for the trace's UUID");
	uuid[6] = 0x40 | (uuid[6] & 0x0f);
	uuid[8] = 0x80 | (uuid[8] & 0x3f);
	return true;
}

bool ctf_export(struct analysis *analysis, const struct ctf_options *options,
		const struct output_dir *out, struct reel_error *err)
{
	SCOPED(ctf_free) struct ctf ctf = { .analysis = analysis, .options = options };
	const struct sample_needs needs = {
		.frames = FRAMES_NONE,
		.sideband = true,
		.text_only = true,
		.formatter = {
			.context = &ctf,
			.sample = format_sample,
			.sideband = format_sideband,
			.events_changed = declare_classes,
		},
	};
	uint8_t uuid[CTF_UUID_SIZE];
	SCOPED_BUFFER text = { 0 };

	if (options->time_of_day && !inputs_check_wall_clock(&analysis->inputs, "--tod", err)) {
		err->status = REEL_UNSUPPORTED;
		return false;
	}
	if (options->time_of_day && !analysis->inputs.has_several_boots)
		metadata_clock(analysis_metadata(analysis), &ctf.clock);
	if (!make_uuid(uuid, err))
		return false;
	ctf.streams =
		ctf_streams_new(out, uuid, options->packet_size, streams_memory(options), err);
	SCOPED(sample_stream_cleanup)
	struct sample_stream *samples =
		ctf.streams ? sample_stream_open(analysis, &needs, err) : NULL;

	if (!samples || !sample_stream_write(samples, write_entries, &ctf, err) ||
	    !add_final_loss(&ctf, err) || !ctf_streams_finish(ctf.streams, err))
		return false;
	put_tsdl_preamble(&text, analysis_metadata(analysis), uuid,
			  options->time_of_day ? &ctf.clock : NULL);
	put_tsdl_classes(&text, &ctf.classes);
	return buffer_check(&text, err) &&
	       output_dir_append(out, METADATA_NAME, text.data, text.size, err);
}
