#include "stream/read/sorter.h"

#include "format/identify.h"
#include "stream/read/spill.h"

/* One hold on a block, shared by the runs in it. */
struct lease {
	struct block *block;
	size_t runs;
};

struct run {
	struct record first; /* of those that are left */
	const uint8_t *end;
	struct lease *lease;
	struct spill *spill; /* in place of the two above */
	unsigned level;	     /* of a spill: how many times its records have been rewritten */
};

struct head {
	uint64_t key;	   /* the first record's time, or the time that stands in for it */
	uint64_t sequence; /* equal keys keep the order of the input */
	struct run *run;
};

/* A run, its head in an array that doubles, and malloc's own word. */
#define RUN_COST (sizeof(struct run) + 2 * sizeof(struct head) + 16)

struct sorter {
	const struct metadata *metadata;
	ARRAY(struct head) heads; /* a heap as far as `heaped`, and then in order of arrival */
	size_t heaped;
	struct run *open;	 /* the newest run, while records may still join it */
	const uint8_t *open_end; /* where such a record would start */
	struct lease *leases[2]; /* the newest of plain, and of packed, records */
	uint64_t next_sequence;

	uint64_t last_added, newest, newest_of_last_round, due, last_given, late_count;
	bool has_given_top; /* it stays in the heap until the next call, which keeps its bytes */

	uint64_t memory_limit, memory, spill_count;
	struct pool *spill_pool;
};

struct sorter *sorter_new(const struct metadata *metadata, uint64_t memory_limit,
			  struct reel_error *err)
{
	struct sorter *s = NEW(struct sorter, err);

	if (s) {
		*s = (struct sorter){ .metadata = metadata, .memory_limit = memory_limit };
		s->spill_pool = pool_new(READ_BLOCK_SIZE, 0, err);
	}
	if (s && !s->spill_pool)
		free(MOVE(s));
	return s;
}

static void end_lease(struct sorter *s, struct lease *lease)
{
	for (size_t i = 0; i < ARRAY_SIZE(s->leases); i++)
		if (s->leases[i] == lease)
			s->leases[i] = NULL;
	s->memory -= lease->block->capacity;
	block_put(lease->block);
	free(lease);
}

static void free_run(struct sorter *s, struct run *run)
{
	if (run->lease) {
		s->memory -= RUN_COST;
		if (--run->lease->runs == 0)
			end_lease(s, run->lease);
	} else {
		s->spill_count--;
		spill_free(run->spill);
	}
	free(run);
}

void sorter_free(struct sorter *s)
{
	if (!s)
		return;
	array_for (head, &s->heads)
		free_run(s, head->run);
	array_free(&s->heads);
	pool_free(s->spill_pool);
	free(s);
}

static inline bool precedes(const struct head *a, const struct head *b)
{
	return a->key < b->key || (a->key == b->key && a->sequence < b->sequence);
}

static inline void sift_down(struct head *heap, size_t count, size_t at, struct head moving)
{
	for (size_t child; (child = 2 * at + 1) < count; at = child) {
		child += child + 1 < count && precedes(&heap[child + 1], &heap[child]);
		if (!precedes(&heap[child], &moving))
			break;
		heap[at] = heap[child];
	}
	heap[at] = moving;
}

static void sift_up(struct head *heap, size_t at)
{
	struct head moving = heap[at];

	for (; at && precedes(&moving, &heap[(at - 1) / 2]); at = (at - 1) / 2)
		heap[at] = heap[(at - 1) / 2];
	heap[at] = moving;
}

static void close_open_run(struct sorter *s)
{
	s->newest = MAX(s->newest, s->last_added);
	s->open = NULL;
	s->open_end = NULL;
}

static void heap_new_runs(struct sorter *s)
{
	close_open_run(s);
	while (s->heaped < s->heads.count)
		sift_up(s->heads.items, s->heaped++);
}

/* Records are decoded again as they come up, which is cheaper than remembering them. */
static ALWAYS_INLINE void decode_first(const struct sorter *s, struct record *record)
{
	record->type = load_u32(record->bytes, record->swap);
	record->misc = load_u16(record->bytes + 4, record->swap);
	record->size = load_u16(record->bytes + 6, record->swap);
	record->event = NULL;
	record->time = 0;
	bool fits = identify_record(s->metadata, record);

	/* An event that was described while the sample waited may have claimed its id. */
	if (record->type == RECORD_SAMPLE && record->event &&
	    unlikely(!fits || !sample_fits(record)))
		record->event = NULL;
}

static ALWAYS_INLINE void step_to_next(struct record *record)
{
	const uint8_t *next = record->bytes + record->size;

	while (unlikely(load_u32(next, record->swap) == RECORD_FINISHED_ROUND))
		next += load_u16(next + 6, record->swap);
	record->offset += record->is_compressed ? 0 : next - record->bytes;
	record->bytes = next;
}

static bool load_first(struct sorter *s, struct run *run, uint64_t *key, struct reel_error *err)
{
	if (!spill_next(run->spill, &run->first, key, err))
		return false;
	decode_first(s, &run->first);
	return true;
}

/* Drops the first record of the heap that starts at `base` and runs to the end of the heads. */
static ALWAYS_INLINE bool pop(struct sorter *s, size_t base, struct reel_error *err)
{
	struct head *heap = s->heads.items + base, top = heap[0];
	struct run *run = top.run;
	struct record *first = &run->first;

	if (likely(run->lease && first->bytes + first->size < run->end)) {
		step_to_next(first);
		decode_first(s, first);
		top.key = first->time ?: top.key;
	} else if (run->lease || spill_is_empty(run->spill)) {
		free_run(s, run);
		s->heaped = --s->heads.count;
		top = s->heads.items[s->heads.count];
	} else if (!load_first(s, run, &top.key, err)) {
		return false;
	}
	sift_down(heap, s->heads.count - base, 0, top);
	return true;
}

/* Moves the runs from this sequence number on to the end of the heads, as a heap of their own, and
 * gives its start. */
static size_t set_apart(struct sorter *s, uint64_t sequence)
{
	struct head *heads = s->heads.items;
	size_t base = 0;

	for (size_t i = 0; i < s->heads.count; i++) {
		struct head head = heads[i];

		if (head.sequence < sequence) {
			heads[i] = heads[base];
			heads[base++] = head;
		}
	}
	for (size_t i = base; i < s->heads.count; i++)
		sift_up(heads + base, i - base);
	return base;
}

DEFINE_SCOPED(free_spill, struct spill, spill_free)

/* Merges the runs from this sequence number on into one in a temporary file. */
static bool spill_runs(struct sorter *s, uint64_t sequence, unsigned level, struct reel_error *err)
{
	SCOPED(free_spill) struct spill *spill = spill_new(s->spill_pool, err);
	SCOPED_FREE struct run *run = spill ? NEW(struct run, err) : NULL;

	if (!run)
		return false;
	for (size_t base = set_apart(s, sequence); s->heads.count > base;) {
		const struct head *top = &s->heads.items[base];

		if (!spill_add(spill, &top->run->first, top->key, err) || !pop(s, base, err))
			return false;
	}
	s->heaped = 0;
	if (!spill_finish(spill, err))
		return false;
	*run = (struct run){ .first.swap = s->metadata->swap,
			     .spill = MOVE(spill),
			     .level = level };
	s->spill_count++;
	struct head *head = &s->heads.items[s->heads.count++];

	*head = (struct head){ 0, sequence, MOVE(run) };
	if (!load_first(s, head->run, &head->key, err))
		return false;
	heap_new_runs(s);
	return true;
}

/* How many runs are spills of this level (level 0: in memory), and the first one's number. */
static size_t count_runs(const struct sorter *s, unsigned level, uint64_t *sequence)
{
	size_t count = 0;

	*sequence = UINT64_MAX;
	array_for (head, &s->heads) {
		if (head->run->level == level) {
			*sequence = MIN(*sequence, head->sequence);
			count++;
		}
	}
	return count;
}

/* Each spill needs a block to be read back, so whenever there are too many of one level, they merge
 * into one of the next. */
static bool spill_memory(struct sorter *s, struct reel_error *err)
{
	size_t fan_in = MIN(MAX(s->memory_limit / 6 / READ_BLOCK_SIZE, 4), 64);
	uint64_t sequence;

	for (unsigned level = 0; count_runs(s, level, &sequence) >= (level ? fan_in : 1); level++)
		if (!spill_runs(s, sequence, level + 1, err))
			return false;
	return true;
}

static bool is_over_limit(const struct sorter *s, size_t extra)
{
	return s->memory + extra + MIN(s->spill_count * READ_BLOCK_SIZE, s->memory_limit / 2) >
	       MAX(s->memory_limit, 2 * READ_BLOCK_SIZE);
}

static struct lease *lease_block(struct sorter *s, const struct record *record,
				 struct reel_error *err)
{
	struct lease **lease = &s->leases[record->is_compressed];

	if (*lease && (*lease)->block == record->block)
		return *lease;
	if ((*lease = NEW(struct lease, err))) {
		(*lease)->block = block_get(record->block);
		s->memory += record->block->capacity;
	}
	return *lease;
}

/* Records without a time stay between their neighbours. Where time steps back, a new ring's records
 * have begun, and the untimed ones just before belong with those. */
static void pull_back_untimed_runs(struct sorter *s, uint64_t time)
{
	for (size_t i = s->heads.count; i > s->heaped && !s->heads.items[i - 1].run->first.time;
	     i--)
		s->heads.items[i - 1].key = MIN(s->heads.items[i - 1].key, time);
}

static NOINLINE bool start_run(struct sorter *s, const struct record *record,
			       struct reel_error *err)
{
	const struct lease *lease = s->leases[record->is_compressed];
	bool is_new_block = !lease || lease->block != record->block;

	close_open_run(s);
	if (record->time) {
		pull_back_untimed_runs(s, record->time);
		s->last_added = record->time;
	}
	/* A block that is too large by itself must not be spilled one run at a time. */
	if (is_over_limit(s, is_new_block ? record->block->capacity : 0) &&
	    (is_new_block || s->memory > record->block->capacity + READ_BLOCK_SIZE) &&
	    !spill_memory(s, err))
		return false;

	SCOPED_FREE struct run *run = malloc(sizeof *run);
	if (!run || !array_reserve(&s->heads, s->heads.count + 1))
		return fail_no_memory(err);
	*run = (struct run){ *record, record->bytes + record->size, lease_block(s, record, err) };
	if (!run->lease)
		return false;
	run->lease->runs++;
	s->memory += RUN_COST;
	s->open = run;
	s->open_end = run->end;
	s->heads.items[s->heads.count++] =
		(struct head){ s->last_added, s->next_sequence++, MOVE(run) };
	return true;
}

bool sorter_wants_untimed(const struct sorter *s, const struct record *record)
{
	const struct event *event = record->event;

	return s->last_added && event &&
	       !(record->type == RECORD_SAMPLE ? event->layout.time_offset
					       : event->layout.time_from_end);
}

bool sorter_add(struct sorter *s, const struct record *record, struct reel_error *err)
{
	struct run *run = s->open;

	if (unlikely(record->bytes != s->open_end ||
		     (record->is_compressed && record->offset != run->first.offset)))
		return start_run(s, record, err);
	if (likely(record->time >= s->last_added && run->first.time))
		s->last_added = record->time;
	else if (record->time || run->first.time)
		return start_run(s, record, err);
	s->open_end = run->end = record->bytes + record->size;
	return true;
}

void sorter_skip_round(struct sorter *s, const struct record *record)
{
	if (record->bytes == s->open_end)
		s->open_end += record->size;
}

void sorter_end_round(struct sorter *s)
{
	heap_new_runs(s);
	s->due = s->newest_of_last_round;
	s->newest_of_last_round = s->newest;
}

void sorter_end_input(struct sorter *s)
{
	heap_new_runs(s);
	s->due = UINT64_MAX;
}

bool sorter_next(struct sorter *s, const struct record **record, struct reel_error *err)
{
	*record = NULL;
	if (likely(s->has_given_top) && !pop(s, 0, err))
		return false;
	const struct head *top = s->heads.items;

	s->has_given_top = s->heads.count && top->key <= s->due;
	if (likely(s->has_given_top)) {
		s->late_count += top->key < s->last_given;
		s->last_given = MAX(s->last_given, top->key);
		*record = &top->run->first;
	}
	return true;
}

uint64_t sorter_late_count(const struct sorter *s)
{
	return s->late_count;
}
