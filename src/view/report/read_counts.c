#include "view/report/read_counts.h"

#include "format/event_ids.h"
#include "format/sample.h"
#include "query/sums.h"

struct read_counts {
	struct intern threads, events;
	struct sums sums; /* by thread and event */
};

struct read_thread {
	int32_t pid, tid;
};

static void read_counts_free(struct read_counts *counts)
{
	intern_free(&counts->threads);
	intern_free(&counts->events);
	sums_free(&counts->sums);
}

static bool add_read_record(struct read_counts *counts, const struct metadata *metadata,
			    const struct record *record)
{
	const struct perf_event_attr *attr = &record->event->attr;
	struct cursor c = record_body(record);
	struct read_thread ids = { .pid = take_u32(&c) };

	ids.tid = take_u32(&c);
	struct u64_array values = take_read_values(&c, attr);

	for (size_t i = 0; values.count && i < read_value_count(attr, &values); i++) {
		struct read_value read = read_value_at(attr, &values, i);
		const char *name = (metadata_event_of(metadata, read.id) ?: record->event)->name;
		uint32_t thread = intern_add(&counts->threads, &ids, sizeof ids);
		uint32_t event = intern_add(&counts->events, name, strlen(name));

		if (thread == INTERN_NONE || event == INTERN_NONE ||
		    !sums_add(&counts->sums, thread, event,
			      (struct amount){ .weight = read.value }))
			return false;
	}
	return true;
}

DEFINE_SCOPED(close_counts_reader, struct reader, reader_close)

static bool add_recording(struct read_counts *counts, const struct input *input,
			  struct reel_error *err)
{
	if (input->is_stream) {
		fail(err, REEL_UNSUPPORTED, "-T reads the recording twice, so it cannot be a pipe");
		return advise(err, "save it first, with 'perfreel inject -o FILE'");
	}
	SCOPED(close_counts_reader)
	struct reader *reader = input_open_reader(input, &(struct reader_options){ 0 }, err);

	for (const struct record *record; reader && (record = reader_next(reader));)
		if (record->type == RECORD_READ && record->event &&
		    !add_read_record(counts, reader_metadata(reader), record))
			return fail_no_memory(err);
	return reader || input_has_vanished(input, err);
}

static int width_of_count(const struct interned *name)
{
	return MAX(name->size, 12);
}

bool put_read_counts(struct buffer *out, const struct analysis *analysis, struct reel_error *err)
{
	SCOPED(read_counts_free) struct read_counts counts = { 0 };

	array_for (input, &analysis->inputs.recordings)
		if (!add_recording(&counts, *input, err))
			return false;
	if (!counts.threads.entries.count)
		return true;
	put_format(out, "# %7s %7s", "PID", "TID");
	array_for (name, &counts.events.entries) {
		put_repeated(out, ' ', 2 + width_of_count(name) - name->size);
		put_name(out, name->bytes);
	}
	for (uint32_t thread = 0; thread < counts.threads.entries.count; thread++) {
		const struct read_thread *ids = intern_bytes(&counts.threads, thread);

		put_format(out, "\n  %7d %7d", ids->pid, ids->tid);
		array_for (name, &counts.events.entries) {
			uint32_t sum =
				sums_find(&counts.sums, thread, name - counts.events.entries.items);

			if (sum == PROFILE_NONE)
				return fail_no_memory(err);
			put_format(out, "  %*" PRIu64, width_of_count(name),
				   counts.sums.all.items[sum].amount.weight);
		}
	}
	put_u8(out, '\n');
	return true;
}
