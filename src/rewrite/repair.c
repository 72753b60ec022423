#include <inttypes.h>
#include <libgen.h>
#include <sys/stat.h>

#include "base/file.h"
#include "format/event_ids.h"
#include "format/ext_record.h"
#include "format/feature_values.h"
#include "rewrite/feed.h"
#include "tracepoint/tracefs.h"

struct repairer {
	const struct repair_options *options;
	const struct notices *notices;
	struct recovery *recovery;
	struct metadata joined; /* of all the inputs */
	struct feed feed;
	struct copier *copier;
	bool has_new_ids;     /* a later input brought some */
	bool has_late_claims; /* some input had: see format/event_ids.h */
	bool is_first_input, owes_round;
	struct reel_error damage; /* the latest */
};

/* How much of one input's metadata has been joined. */
struct joint {
	const char *path;
	const struct metadata *metadata;
	bool is_first;
	size_t events, build_ids;
};

static void repairer_free(struct repairer *r)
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
			fail(err, REEL_INVALID, "repair never changes its input, and %s is one",
			     path);
			return advise(err, "choose another output with -o");
		}
	}
	return true;
}

static bool fail_unlike(const struct joint *j, const char *what, struct reel_error *err)
{
	fail(err, REEL_UNSUPPORTED, "%s differs from the inputs before it in its %s", j->path,
	     what);
	return advise(err, "only pieces of one recording can be joined; repair it alone");
}

/* When and whether an event was switched on is no matter to those who read its records. */
static bool is_same_event(struct perf_event_attr a, struct perf_event_attr b)
{
	a.disabled = b.disabled;
	a.enable_on_exec = b.enable_on_exec;
	return memcmp(&a, &b, sizeof a) == 0;
}

static bool join_ids(struct repairer *r, const struct joint *j, const struct event *event,
		     struct reel_error *err)
{
	struct event *joined = r->joined.events.items[event->index];

	array_for (id, &event->ids) {
		const struct event *owner = map_pointer(&r->joined.events_by_id, *id);

		if (map_pointer(&j->metadata->events_by_id, *id) != event)
			continue;
		if (owner && owner != joined && !j->is_first)
			return fail_unlike(j, "event ids", err);
		if (!metadata_add_ids(&r->joined, joined, cursor_over(id, sizeof *id, false), err))
			return false;
	}
	return true;
}

static bool join_name(struct repairer *r, const struct event *event, struct reel_error *err)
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

static bool join_events(struct repairer *r, struct joint *j, struct reel_error *err)
{
	for (; j->events < j->metadata->events.count; j->events++) {
		const struct event *event = j->metadata->events.items[j->events];

		if (event->index == r->joined.events.count &&
		    !metadata_add_event(&r->joined, event->stored_attr, event->stored_attr_size,
					err))
			return false;
		if (!is_same_event(event->attr, r->joined.events.items[event->index]->attr))
			return fail_unlike(j, "events", err);
		if (!join_ids(r, j, event, err) || !join_name(r, event, err))
			return false;
	}
	return true;
}

/* The first input that has a feature gives it. */
static bool join_features(struct repairer *r, const struct joint *j, struct reel_error *err)
{
	for (unsigned feature = 0; feature < FEATURE_COUNT; feature++) {
		struct cursor bytes, known;
		bool is_remade = feature == FEATURE_SAMPLE_TIME || feature == FEATURE_BUILD_ID;

		if (!is_remade && metadata_feature(j->metadata, feature, &bytes) &&
		    !metadata_feature(&r->joined, feature, &known) &&
		    !metadata_add_feature(&r->joined, feature, bytes, err))
			return false;
	}
	return true;
}

static bool join_metadata(struct repairer *r, struct joint *j, struct reel_error *err)
{
	if (j->metadata->swap != r->joined.swap)
		return fail_unlike(j, "byte order", err);
	for (; j->build_ids < j->metadata->build_ids.count; j->build_ids++)
		if (!build_id_set_add(&r->joined.build_ids,
				      &j->metadata->build_ids.items[j->build_ids], err))
			return false;
	return join_events(r, j, err) && join_features(r, j, err);
}

/* The output starts with the ids of every input, so the later ones are opened twice. */
static bool preview_input(struct repairer *r, const char *path, struct reel_error *err)
{
	struct stat status;

	if (strcmp(path, "-") == 0 || (stat(path, &status) == 0 && S_ISFIFO(status.st_mode))) {
		fail(err, REEL_INVALID, "only the first input can be a pipe");
		return advise(err, "save it to a file first");
	}
	struct reader *reader = reader_open(path, &(struct reader_options){ 0 }, err);
	if (!reader)
		return err->status == REEL_CORRUPT;
	struct joint j = { path, reader_metadata(reader) };
	size_t known_ids = r->joined.id_count;
	bool joined = join_metadata(r, &j, err);

	r->has_new_ids |= r->joined.id_count > known_ids;
	reader_close(reader);
	return joined;
}

/* perf writes tracing data last, and cannot open a recording of tracepoints without it. */
static bool supply_tracing_data(struct repairer *r, struct reel_error *err)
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

static bool open_output(struct repairer *r, size_t first, struct reel_error *err)
{
	const struct repair_options *options = r->options;
	struct joint j = { options->inputs[first], reader_metadata(r->feed.reader), true };

	r->joined.swap = j.metadata->swap;
	r->joined.has_data_started = true; /* its ids are those that the readers have settled on */
	if (!join_metadata(r, &j, err))
		return false;
	for (size_t i = first + 1; i < options->input_count; i++)
		if (!preview_input(r, options->inputs[i], err))
			return false;
	/* It lists ids too, so the copier must make a new one. */
	if (r->has_new_ids)
		r->joined.features[FEATURE_EVENT_DESC] = (struct cursor){ 0 };
	return (!metadata_lost_tracing_data(&r->joined) || supply_tracing_data(r, err)) &&
	       (r->copier = feed_open_output(&r->feed, &r->joined, err));
}

static void count_sample(struct recovery *recovery, uint64_t time)
{
	recovery->samples++;
	if (!time || time_is_sentinel(time))
		return;
	recovery->first_time = MIN(recovery->first_time ?: time, time);
	recovery->last_time = MAX(recovery->last_time, time);
}

/* What a failing disk still gives is worth as much as what damage leaves. */
static bool note_damage(struct repairer *r, const struct reel_error *err)
{
	if (r->damage.status != REEL_OK)
		notify(r->notices, NOTICE_WARNING, "%s", r->damage.message);
	r->damage = *err;
	return err->status != REEL_NO_MEMORY;
}

/* A file's last rounds say that nothing older will follow, which the next file may belie. So a
 * round is passed on only once its own file has gone on. */
static bool join_record(struct repairer *r, const struct record *record, struct reel_error *err)
{
	struct ext_record ext;

	if (record->type == RECORD_FINISHED_ROUND && !ext_record_decode(record, &ext)) {
		r->owes_round = true;
		return true;
	}
	/* perf complains of each repeat, and ignores it. */
	if (!r->is_first_input &&
	    (record->type == RECORD_THREAD_MAP || record->type == RECORD_CPU_MAP))
		return true;
	if (r->owes_round && record->time && record->type != RECORD_LOST_SAMPLES) {
		r->owes_round = false;
		if (!copier_add_record(r->copier, feed_round(&r->feed), err))
			return false;
	}
	return copier_add_record(r->copier, record, err);
}

static bool copy_records(struct repairer *r, const char *path, struct reel_error *err)
{
	struct joint j = { path, reader_metadata(r->feed.reader), r->is_first_input };
	uint64_t samples_before = r->recovery->samples;
	bool is_joining = r->options->input_count > 1;

	for (const struct record *record; (record = feed_next(&r->feed));) {
		if (record->type == RECORD_SAMPLE)
			count_sample(r->recovery, record->time);
		r->recovery->records += !record->is_metadata;
		if (record->is_metadata && !join_metadata(r, &j, err))
			return false;
		if (!(is_joining ? join_record(r, record, err)
				 : copier_add_record(r->copier, record, err)))
			return false;
	}
	/* Events that were joined already may have got more ids since. */
	j.events = 0;
	if (!join_events(r, &j, err))
		return false;
	r->has_late_claims |= j.metadata->late_id_count;
	if (is_joining)
		notify(r->notices, NOTICE_INFO, "%s: %" PRIu64 " samples", path,
		       r->recovery->samples - samples_before);
	return reader_outcome(r->feed.reader, err) || note_damage(r, err);
}

/* One useless piece, such as the empty file that a kill may leave, does not cost the others. */
static bool copy_input(struct repairer *r, size_t index, struct reel_error *err)
{
	const char *path = r->options->inputs[index];
	struct reader_options joining = {
		.is_followed = index + 1 < r->options->input_count,
		.follows = r->feed.reader,
	};
	struct feed next;

	if (!feed_open(&next, path, joining, &r->options->rewrite, err))
		return err->status == REEL_CORRUPT && note_damage(r, err);
	feed_close(&r->feed);
	r->feed = next;
	r->is_first_input = !r->copier;
	r->owes_round = false;
	return (r->copier || open_output(r, index, err)) && copy_records(r, path, err);
}

static bool add_sample_times(struct repairer *r, struct reel_error *err)
{
	uint8_t times[2 * sizeof(uint64_t)];

	if (!r->recovery->last_time || copier_is_stream(r->copier))
		return true;
	store_u64(times, r->recovery->first_time, r->joined.swap);
	store_u64(times + sizeof(uint64_t), r->recovery->last_time, r->joined.swap);
	return metadata_add_feature(&r->joined, FEATURE_SAMPLE_TIME,
				    cursor_over(times, sizeof times, r->joined.swap), err);
}

static bool write_output(struct repairer *r, struct reel_error *err)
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

/* Only the finished file lists the events ahead of all their samples. Reading it tells which of
 * those do not fit the event that claimed them late. */
static bool sift_output(const struct repairer *first, struct reel_error *err)
{
	const struct rewrite_options *rewrite = &first->options->rewrite;
	struct repair_options options = { *rewrite, (const char *[]){ rewrite->output }, 1 };
	struct recovery kept = { 0 };
	SCOPED(repairer_free) struct repairer r = { &options, &options.rewrite.notices, &kept };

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

bool repair(const struct repair_options *options, struct recovery *recovery, struct reel_error *err)
{
	SCOPED(repairer_free) struct repairer r = { options, &options->rewrite.notices, recovery };

	*recovery = (struct recovery){ 0 };
	if (!check_output(options, err) || !write_output(&r, err))
		return false;
	if (r.has_late_claims && !copier_is_stream(r.copier) && !sift_output(&r, err))
		return false;
	*err = r.damage;
	return r.damage.status == REEL_OK;
}
