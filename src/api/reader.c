#include "api/api.h"
#include "format/sample.h"

/* An event as the caller sees it, with an attr whose size says how much of it there is. */
struct public_event {
	struct reel_event event;
	struct perf_event_attr attr;
};

/* Names and ids may come after their event, in records of their own. */
static bool publish_events(struct reel_reader *r, struct reel_error *err)
{
	array_for (each, &reader_metadata(r->reader)->events) {
		const struct event *event = *each;

		if (event->index == r->events.count) {
			struct public_event *published = NEW(struct public_event, err);

			if (!published || !array_push(&r->events, &published->event)) {
				free(published);
				return fail_no_memory(err);
			}
			published->attr = event->attr;
			published->attr.size = sizeof published->attr;
			published->event = (struct reel_event){ .index = event->index,
								.attr = &published->attr };
		}
		struct reel_event *published = r->events.items[event->index];

		published->name = event->name;
		published->ids = event->ids.items;
		published->id_count = event->ids.count;
	}
	return true;
}

struct reel_reader *reel_reader_open(const char *path, const struct reel_reader_options *options,
				     struct reel_error *err)
{
	struct reel_reader_options chosen = { 0 };
	DEFAULT_ERROR(err);

	if (!take_options(&chosen, sizeof chosen, options, err))
		return NULL;
	if (chosen.flags & ~(uint64_t)REEL_READ_BY_TIME) {
		fail(err, REEL_UNSUPPORTED, "the reader's options have an unknown flag");
		return NULL;
	}
	struct reel_reader *r = NEW(struct reel_reader, err);
	if (!r)
		return NULL;
	r->listener = (struct listener){ .warn = chosen.warn, .context = chosen.context };

	struct reader_options reading = {
		.by_time = chosen.flags & REEL_READ_BY_TIME,
		.notices = warnings_for(&r->listener),
	};
	r->reader = reader_open(path, &reading, err);
	if (r->reader && publish_events(r, err))
		return r;
	reel_reader_close(r);
	return NULL;
}

void reel_reader_close(struct reel_reader *r)
{
	if (!r)
		return;
	reader_close(r->reader);
	array_for (event, &r->events)
		free(*event);
	array_free(&r->events);
	array_free(&r->words);
	free(r);
}

static bool may_change_events(const struct reel_reader *r, const struct record *record)
{
	return !record || (record->event && record->event->index >= r->events.count) ||
	       (record->type >= RECORD_FIRST_USER_TYPE && record->type != RECORD_FINISHED_ROUND);
}

const struct reel_record *reel_reader_next(struct reel_reader *r, struct reel_error *err)
{
	const struct record *record = r->current = reader_next(r->reader);
	DEFAULT_ERROR(err);

	if (unlikely(may_change_events(r, record)) && !publish_events(r, err))
		return NULL;
	if (!record) {
		if (reader_outcome(r->reader, err))
			*err = (struct reel_error){ .status = REEL_OK, .offset = REEL_NO_OFFSET };
		return NULL;
	}
	r->record = (struct reel_record){
		.type = record->type,
		.misc = record->misc,
		.swapped = record->swap,
		.bytes = record->bytes,
		.size = record->size + record->payload_size,
		.time = record->time,
		.offset = record->offset,
		.event = record->event ? r->events.items[record->event->index] : NULL,
	};
	return &r->record;
}

/* The room is reserved already, so earlier copies do not move. */
static uint64_t *copy_words(struct reel_reader *r, const struct u64_array *words)
{
	uint64_t *copy = words->count ? r->words.items + r->words.count : NULL;

	for (size_t i = 0; i < words->count; i++)
		copy[i] = u64_at(words, i);
	r->words.count += words->count;
	return copy;
}

/* In the other byte order, bit-fields are also allocated from the other end. */
static void reorder_branch_flags(uint64_t *words, const struct sample *sample)
{
	for (size_t i = 0; i < branch_count(sample); i++) {
		struct branch branch = branch_at(sample, i);
		struct perf_branch_entry entry = {
			.from = branch.from,
			.to = branch.to,
			.mispred = branch.mispredicted,
			.predicted = branch.predicted,
			.in_tx = branch.in_transaction,
			.abort = branch.aborted,
			.cycles = branch.cycles,
			.type = branch.type,
		};

		memcpy(words + 3 * i, &entry, sizeof entry);
	}
}

static bool decode_current(struct reel_reader *r, struct sample *sample, struct reel_error *err)
{
	const struct record *record = r->current;

	if (!record || record->type != RECORD_SAMPLE)
		return fail(err, REEL_INVALID, "the latest record is not a sample");
	if (!record->event)
		return fail_corrupt(err, record->offset, "a sample belongs to no known event");
	if (!sample_decode(record, sample))
		return fail_corrupt(err, record->offset, "a sample ends before its last field");
	r->words.count = 0;
	return array_reserve(&r->words, record->size / sizeof(uint64_t)) || fail_no_memory(err);
}

const struct reel_sample *reel_reader_sample(struct reel_reader *r, struct reel_error *err)
{
	struct sample s;
	DEFAULT_ERROR(err);

	if (!decode_current(r, &s, err))
		return NULL;
	uint64_t *branches = copy_words(r, &s.branches);
	const uint64_t *callchain = copy_words(r, &s.callchain);

	if (branches && s.branches.swap)
		reorder_branch_flags(branches, &s);
	r->sample = (struct reel_sample){
		.ip = s.ip,
		.time = s.time,
		.address = s.address,
		.id = s.id,
		.period = s.period,
		.weight = s.weight,
		.data_source = s.data_source,
		.pid = s.pid,
		.tid = s.tid,
		.cpu = s.cpu,
		.callchain = callchain,
		.callchain_count = s.callchain.count,
		.raw = s.raw,
		.raw_size = s.raw_size,
		.branches = (const struct perf_branch_entry *)branches,
		.branch_count = branch_count(&s),
		.user_registers = copy_words(r, &s.user_registers.values),
		.user_register_count = s.user_registers.values.count,
		.stack = s.stack,
		.stack_size = s.stack_size,
	};
	return &r->sample;
}

const struct reel_event *reel_reader_event(const struct reel_reader *r, size_t index)
{
	return index < r->events.count ? r->events.items[index] : NULL;
}

const void *reel_reader_feature(const struct reel_reader *r, unsigned feature, size_t *size)
{
	struct cursor bytes;

	metadata_feature(reader_metadata(r->reader), feature, &bytes);
	*size = bytes.size;
	return bytes.data;
}
