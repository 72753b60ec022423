#include "analysis/record_source.h"

#include "analysis/boots.h"

/* Files take turns in this order. At one time, all of a file's records come before the next's. */
struct merge_key {
	uint64_t time;
	size_t rank;
};

static struct merge_key key_of(const struct source_file *file)
{
	const struct input *input = file->part->input;

	return (struct merge_key){ run_merge_time(input->run, file->now), input->rank };
}

static bool is_before(struct merge_key a, struct merge_key b)
{
	return a.time < b.time || (a.time == b.time && a.rank < b.rank);
}

static struct merge_key earliest_waiting(const struct record_source *s)
{
	return s->waiting.count ? key_of(s->waiting.items[s->waiting.count - 1])
				: (struct merge_key){ UINT64_MAX, SIZE_MAX };
}

/* The start of the next file to be opened. */
static uint64_t next_start(struct record_source *s)
{
	while (s->unopened < s->parts->count && s->parts->items[s->unopened].input->follows)
		s->unopened++;
	return s->unopened < s->parts->count ? s->parts->items[s->unopened].input->start
					     : UINT64_MAX;
}

/* How often one record has come at the time of a tie. Equal records in one file are all real, so it
 * is given as often as the file that has the most of them. */
struct tie {
	uint64_t rank : 24, in_file : 20, given : 20;
};

_Static_assert(sizeof(struct tie) == sizeof(union map_value), "it is stored as a map's value");

static bool is_repeat(struct record_source *s, const struct record *record, struct merge_key key)
{
	if (key.time != s->tie_time)
		map_free(&s->ties);
	s->tie_time = key.time;
	if (!record->time)
		return false;
	union map_value *value =
		map_insert(&s->ties, hash_pair(hash_bytes(record->bytes, record->size),
					       s->file->part->input->run->index));
	struct tie tie, own = { .rank = key.rank };

	s->has_failed |= !value;
	if (!value)
		return false;
	memcpy(&tie, value, sizeof tie);
	own.in_file = (tie.rank == own.rank ? tie.in_file : 0) + 1;
	own.given = MAX(tie.given, own.in_file);
	memcpy(value, &own, sizeof own);
	return own.given == tie.given && own.in_file;
}

const struct record *record_source_contend(struct record_source *s, const struct record *record)
{
	struct source_file *file = s->file;
	const struct source_part *part = file->part;
	struct merge_key key = key_of(file), rival = earliest_waiting(s);
	uint64_t start = next_start(s);

	if (part->kind == PART_HEAD && file->now > part->split) {
		file->has_ended = true;
		return NULL;
	}
	if (start <= key.time || is_before(rival, key)) {
		file->pending = record;
		return NULL;
	}
	/* With a limit of zero, the next record comes here too. */
	s->limit = 0;
	if (part->kind == PART_TAIL && file->now <= part->split) {
		s->is_repeat = record->time;
	} else if (key.time == rival.time || (key.time == s->tie_time && s->ties.count)) {
		s->is_repeat = is_repeat(s, record, key);
	} else {
		s->is_repeat = false;
		s->limit = run_time_before(part->input->run, file->now, MIN(start, rival.time));
		if (part->kind == PART_HEAD)
			s->limit = MIN(s->limit, part->split);
	}
	return record;
}

static void close_file(struct source_file *file)
{
	if (file && file->reader != file->part->input->reader)
		reader_close(file->reader);
	free(file);
}

static struct source_file *open_file(const struct record_source *s, const struct source_part *part,
				     struct reader *previous, struct reel_error *err)
{
	SCOPED_FREE struct source_file *file = NEW(struct source_file, err);
	struct reader_options options = input_reader_options(s->analysis, part->input);

	if (!file)
		return NULL;
	options.follows = previous;
	/* The source that reads the rest gives the warnings. */
	if (part->kind == PART_HEAD)
		options.notices = (struct notices){ 0 };
	assert(part->kind != PART_HEAD || !part->input->reader);
	file->part = part;
	file->reader = part->input->reader ?: input_open_reader(part->input, &options, err);
	if (file->reader && s->no_threads)
		reader_forgo_threads(file->reader);
	return file->reader ? MOVE(file) : NULL;
}

/* Replaces the file that has ended by the one that follows it, if there is one. */
static bool retire_file(struct record_source *s, struct reel_error *err)
{
	struct source_file *ended = MOVE(s->file);
	const struct source_part *next = ended->part + 1;
	bool is_followed = next < s->parts->items + s->parts->count && next->input->follows;

	if (is_followed)
		s->file = open_file(s, next, ended->reader, err);
	close_file(ended);
	return !is_followed || s->file;
}

static bool set_aside(struct record_source *s)
{
	size_t at = s->waiting.count;

	if (!array_push(&s->waiting, s->file))
		return false;
	for (; at && is_before(key_of(s->waiting.items[at - 1]), key_of(s->file)); at--)
		s->waiting.items[at] = s->waiting.items[at - 1];
	s->waiting.items[at] = MOVE(s->file);
	return true;
}

enum source_event record_source_step(struct record_source *s, struct reel_error *err)
{
	s->limit = 0;
	if (s->has_failed || (s->file && !s->file->has_ended && !set_aside(s))) {
		fail_no_memory(err);
		return SOURCE_FAILED;
	}
	if (s->file && !s->file->is_retiring) {
		s->file->is_retiring = true;
		return SOURCE_ENDED;
	}
	if (s->file && !retire_file(s, err))
		return SOURCE_FAILED;
	if (s->file)
		return SOURCE_OPENED;
	uint64_t start = next_start(s);

	if (s->unopened < s->parts->count && start <= earliest_waiting(s).time) {
		const struct source_part *part = &s->parts->items[s->unopened++];

		if ((s->file = open_file(s, part, NULL, err)))
			return SOURCE_OPENED;
		return input_has_vanished(part->input, err) ? SOURCE_VANISHED : SOURCE_FAILED;
	}
	if (!s->waiting.count)
		return SOURCE_DONE;
	s->file = s->waiting.items[--s->waiting.count];
	return SOURCE_RECORDS;
}

void record_source_free(struct record_source *s)
{
	close_file(MOVE(s->file));
	array_for (file, &s->waiting)
		close_file(*file);
	array_free(&s->waiting);
	map_free(&s->ties);
}
