#include <inttypes.h>
#include <libgen.h>
#include <sys/stat.h>

#include "base/file.h"
#include "format/event_ids.h"
#include "format/ext_record.h"
#include "format/feature_values.h"
#include "rewrite/feed.h"
#include "tracepoint/tracefs.h"

struct repair_state {
	const struct repair_options *options;
	const struct notices *notices;
	struct repair_result *recovery;
	struct metadata joined; /* merged from all the inputs */
	struct feed feed;
	struct copier *copier;
	bool has_new_ids;  /* a later input added ids */
	bool has_late_ids; /* in any input; see format/event_ids.h */
	bool is_first_input, has_pending_round;
	struct reel_error damage; /* the most recent error */
};

/* Tracks how much of one input's metadata has been merged. */
struct input_progress {
	const char *path;
	const struct metadata *metadata;
	bool is_first;
	size_t events, build_ids;
};

static void repair_state_free(struct repair_state *r)
{
	copier_free(r->copier);
	feed_close(&r->feed);
	metadata_free(&r->joined);
}

static bool is_same_file(const struct stat *a, const char *path)
{
	struct stat b;

	return stat(path, &b) == 0 && same_inode(a, &b);
}

static bool check_output(const struct repair_options *options, struct reel_error *err)
{
	const char *output = options->rewrite.output;
	SCOPED_FREE char *directory = strdup(output);

	if (!directory)
		return fail_no_memory(err);
	const char *parent = dirname(directory);
	for (size_t i = 0; strcmp(output, "-") != 0 && i < options->input_count; i++) {
		const char *path = options->inputs[i];
		struct stat input;

		if (strcmp(path, "-") == 0 ? fstat(STDIN_FILENO, &input) : stat(path, &input))
			continue;
		if (is_same_file(&input, output) || is_same_file(&input, parent)) {
			fail(err, REEL_INVALID,
			     "repair never modifies its input, but the output would change %s",
			     path);
			return advise(err, "choose another output with -o");
		}
	}
	return true;
}

static bool fail_mismatch(const struct input_progress *input, const char *what,
			  struct reel_error *err)
{
	fail(err, REEL_UNSUPPORTED, "%s differs from the inputs before it in its %s", input->path,
	     what);
	return advise(err,
		      "only parts of one recording can be joined; repair this file separately");
}

/* When and whether an event was enabled does not affect how its records are read. */
static bool is_same_event(struct perf_event_attr a, struct perf_event_attr b)
{
	a.disabled = b.disabled;
	a.enable_on_exec = b.enable_on_exec;
	return memcmp(&a, &b, sizeof a) == 0;
}

static bool join_ids(struct repair_state *r, const struct input_progress *input,
		     const struct event *event, struct reel_error *err)
{
	struct event *joined = r->joined.events.items[event->index];

	array_for (id, &event->ids) {
		const struct event *owner = map_pointer(&r->joined.events_by_id, *id);

		if (map_pointer(&input->metadata->events_by_id, *id) != event)
			continue;
		if (owner && owner != joined && !input->is_first)
			return fail_mismatch(input, "event ids", err);
		if (!metadata_add_ids(&r->joined, joined, cursor_over(id, sizeof *id, false), err))
			return false;
	}
	return true;
}

static bool join_name(struct repair_state *r, const struct event *event, struct reel_error *err)
{
	struct event *joined = r->joined.events.items[event->index];

	if (joined->is_named || !event->is_named)
		return true;
	const char *name = arena_strdup(&r->joined.storage, event->name);
	if (!name)
		return fail_no_memory(err);
	joined->name = name;
	joined->is_named = true;
	return true;
}

static bool join_events(struct repair_state *r, struct input_progress *input,
			struct reel_error *err)
{
	for (; input->events < input->metadata->events.count; input->events++) {
		const struct event *event = input->metadata->events.items[input->events];

		if (event->index == r->joined.events.count &&
		    !metadata_add_event(&r->joined, event->stored_attr, event->stored_attr_size,
					err))
			return false;
		if (!is_same_event(event->attr, r->joined.events.items[event->index]->attr))
			return fail_mismatch(input, "events", err);
		if (!join_ids(r, input, event, err) || !join_name(r, event, err))
			return false;
	}
	return true;
}

/* Each feature comes from the first input that has it. */
static bool join_features(struct repair_state *r, const struct input_progress *input,
			  struct reel_error *err)
{
	for (unsigned feature = 0; feature < FEATURE_COUNT; feature++) {
		struct cursor bytes, known;
		bool is_regenerated = feature == FEATURE_SAMPLE_TIME || feature == FEATURE_BUILD_ID;

		if (!is_regenerated && metadata_feature(input->metadata, feature, &bytes) &&
		    !metadata_feature(&r->joined, feature, &known) &&
		    !metadata_add_feature(&r->joined, feature, bytes, err))
			return false;
	}
	return true;
}

static bool join_metadata(struct repair_state *r, struct input_progress *input,
			  struct reel_error *err)
{
	if (input->metadata->swap != r->joined.swap)
		return fail_mismatch(input, "byte order", err);
	for (; input->build_ids < input->metadata->build_ids.count; input->build_ids++)
		if (!build_id_set_add(&r->joined.build_ids,
				      &input->metadata->build_ids.items[input->build_ids], err))
			return false;
	return join_events(r, input, err) && join_features(r, input, err);
}

/* The output starts with the ids of all inputs, so every input after the first is opened twice. */
static bool preview_input(struct repair_state *r, const char *path, struct reel_error *err)
{
	struct stat status;

	if (strcmp(path, "-") == 0 || (stat(path, &status) == 0 && S_ISFIFO(status.st_mode))) {
		fail(err, REEL_INVALID, "only the first input can be a pipe");
		return advise(err, "save it to a file first");
	}
	struct reader *reader = reader_open(path, &(struct reader_options){ 0 }, err);
	if (!reader)
		return err->status == REEL_CORRUPT;
	struct input_progress input = { .path = path, .metadata = reader_metadata(reader) };
	size_t known_ids = r->joined.id_count;
	bool joined = join_metadata(r, &input, err);

	r->has_new_ids |= r->joined.id_count > known_ids;
	reader_close(reader);
	return joined;
}

/* perf writes tracing data last, and cannot open a tracepoint recording without it. */
static bool supply_tracing_data(struct repair_state *r, struct reel_error *err)
{
	SCOPED_FREE struct tracefs_event *wanted =
		allocate(r->joined.events.count, sizeof *wanted, err);
	SCOPED_BUFFER data = { .swap = r->joined.swap };
	size_t count = 0;

	if (!wanted)
		return false;
	array_for (event, &r->joined.events)
		if ((*event)->attr.type == PERF_TYPE_TRACEPOINT)
			wanted[count++].id = (*event)->attr.config;
	if (!put_tracing_data(&data, wanted, count, NULL, err)) {
		notify(r->notices, NOTICE_WARNING,
		       "the recording lacks its tracing data, so perf will not open it: %s; repair "
		       "it as root where it was recorded",
		       err->message);
		return true;
	}
	notify(r->notices, NOTICE_WARNING,
	       "the recording lacks its tracing data, so it comes from this machine's tracefs; "
	       "that is right only if it was recorded here, on this kernel");
	return metadata_add_feature(&r->joined, FEATURE_TRACING_DATA,
				    cursor_over(data.data, data.size, data.swap), err);
}

static bool open_output(struct repair_state *r, size_t first, struct reel_error *err)
{
	const struct repair_options *options = r->options;
	struct input_progress input = {
		.path = options->inputs[first],
		.metadata = reader_metadata(r->feed.reader),
		.is_first = true,
	};

	r->joined.swap = input.metadata->swap;
	r->joined.has_data_started = true; /* the readers have already decided the ids */
	if (!join_metadata(r, &input, err))
		return false;
	for (size_t i = first + 1; i < options->input_count; i++)
		if (!preview_input(r, options->inputs[i], err))
			return false;
	/* EVENT_DESC lists ids too, so the copier must regenerate it. */
	if (r->has_new_ids)
		r->joined.features[FEATURE_EVENT_DESC] = (struct cursor){ 0 };
	return (!metadata_lost_tracing_data(&r->joined) || supply_tracing_data(r, err)) &&
	       (r->copier = feed_open_output(&r->feed, &r->joined, err));
}

static void count_sample(struct repair_result *recovery, uint64_t time)
{
	recovery->samples++;
	if (!time || time_is_sentinel(time))
		return;
	recovery->first_time = MIN(recovery->first_time ?: time, time);
	recovery->last_time = MAX(recovery->last_time, time);
}

/* Treats an I/O error like damage: whatever was readable is still worth recovering. */
static bool continue_after_damage(struct repair_state *r, const struct reel_error *err)
{
	if (r->damage.status != REEL_OK)
		notify(r->notices, NOTICE_WARNING, "%s", r->damage.message);
	r->damage = *err;
	return err->status != REEL_NO_MEMORY;
}

/* A file's last rounds promise that nothing older follows, which the next file may break. So a
 * round is copied only when a later record of the same file arrives. */
static bool join_record(struct repair_state *r, const struct record *record, struct reel_error *err)
{
	struct ext_record ext;

	if (record->type == RECORD_FINISHED_ROUND && !ext_record_decode(record, &ext)) {
		r->has_pending_round = true;
		return true;
	}
	/* perf warns about each duplicate, and ignores it. */
	if (!r->is_first_input &&
	    (record->type == RECORD_THREAD_MAP || record->type == RECORD_CPU_MAP))
		return true;
	if (r->has_pending_round && record->time && record->type != RECORD_LOST_SAMPLES) {
		r->has_pending_round = false;
		if (!copier_add_record(r->copier, feed_round(&r->feed), err))
			return false;
	}
	return copier_add_record(r->copier, record, err);
}

static bool copy_records(struct repair_state *r, const char *path, struct reel_error *err)
{
	struct input_progress input = {
		.path = path,
		.metadata = reader_metadata(r->feed.reader),
		.is_first = r->is_first_input,
	};
	uint64_t samples_before = r->recovery->samples;
	bool is_joining = r->options->input_count > 1;

	for (const struct record *record; (record = feed_next(&r->feed));) {
		if (record->type == RECORD_SAMPLE)
			count_sample(r->recovery, record->time);
		r->recovery->records += !record->is_metadata;
		if (record->is_metadata && !join_metadata(r, &input, err))
			return false;
		if (!(is_joining ? join_record(r, record, err)
				 : copier_add_record(r->copier, record, err)))
			return false;
	}
	/* Events that were already merged may have gained ids since. */
	input.events = 0;
	if (!join_events(r, &input, err))
		return false;
	if (!wall_clock_add_all(&r->joined.wall_clock, &input.metadata->wall_clock))
		return fail_no_memory(err);
	r->has_late_ids |= input.metadata->late_id_count;
	if (is_joining)
		notify(r->notices, NOTICE_INFO, "%s: %" PRIu64 " samples", path,
		       r->recovery->samples - samples_before);
	return reader_outcome(r->feed.reader, err) || continue_after_damage(r, err);
}

/* An unusable input, such as the empty file that a kill may leave, does not stop the others. */
static bool copy_input(struct repair_state *r, size_t index, struct reel_error *err)
{
	const char *path = r->options->inputs[index];
	struct reader_options joining = {
		.is_followed = index + 1 < r->options->input_count,
		.follows = r->feed.reader,
	};
	struct feed next;

	if (!feed_open(&next, path, joining, &r->options->rewrite, err))
		return err->status == REEL_CORRUPT && continue_after_damage(r, err);
	feed_close(&r->feed);
	r->feed = next;
	r->is_first_input = !r->copier;
	r->has_pending_round = false;
	return (r->copier || open_output(r, index, err)) && copy_records(r, path, err);
}

static bool add_sample_times(struct repair_state *r, struct reel_error *err)
{
	uint8_t times[2 * sizeof(uint64_t)];

	if (!r->recovery->last_time || copier_is_stream(r->copier))
		return true;
	store_u64(times, r->recovery->first_time, r->joined.swap);
	store_u64(times + sizeof(uint64_t), r->recovery->last_time, r->joined.swap);
	return metadata_add_feature(&r->joined, FEATURE_SAMPLE_TIME,
				    cursor_over(times, sizeof times, r->joined.swap), err);
}

static bool write_output(struct repair_state *r, struct reel_error *err)
{
	for (size_t i = 0; i < r->options->input_count; i++)
		if (!copy_input(r, i, err))
			return false;
	if (!r->joined.events.count)
		return r->damage.status != REEL_OK ||
		       fail(err, REEL_CORRUPT, "%s ends before its first event: nothing to recover",
			    r->options->inputs[0]);
	r->recovery->was_written = add_sample_times(r, err) && copier_finish(r->copier, err);
	return r->recovery->was_written;
}

/* Only the finished file lists the events before all of their samples. Repairing it again drops the
 * samples that do not fit the event that was declared after them. */
static bool repair_output_again(const struct repair_state *first, struct reel_error *err)
{
	const struct rewrite_options *rewrite = &first->options->rewrite;
	struct repair_options options = {
		.rewrite = *rewrite,
		.inputs = (const char *[]){ rewrite->output },
		.input_count = 1,
	};
	struct repair_result kept = { 0 };
	SCOPED(repair_state_free)
	struct repair_state r = {
		.options = &options,
		.notices = &options.rewrite.notices,
		.recovery = &kept,
	};

	options.rewrite.notices = (struct notices){ 0 };
	if (!write_output(&r, err))
		return false;
	if (kept.samples < first->recovery->samples)
		notify(first->notices, NOTICE_WARNING,
		       "samples that do not fit the event described after them are left out: "
		       "%" PRIu64,
		       first->recovery->samples - kept.samples);
	*first->recovery = kept;
	return true;
}

bool repair(const struct repair_options *options, struct repair_result *recovery,
	    struct reel_error *err)
{
	SCOPED(repair_state_free)
	struct repair_state r = {
		.options = options,
		.notices = &options->rewrite.notices,
		.recovery = recovery,
	};

	*recovery = (struct repair_result){ 0 };
	if (!check_output(options, err) || !write_output(&r, err))
		return false;
	if (r.has_late_ids && !copier_is_stream(r.copier) && !repair_output_again(&r, err))
		return false;
	*err = r.damage;
	return r.damage.status == REEL_OK;
}
