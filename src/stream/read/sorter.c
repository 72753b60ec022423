#include "stream/read/sorter.h"

#include "format/identify.h"
#include "stream/read/spill.h"

/* One reference to a block, shared by all the runs in that block. */
struct block_ref {
	struct block *block;
	size_t runs;
};

struct sorted_run {
	struct record first; /* the first remaining record */
	const uint8_t *end;
	struct block_ref *block_ref;
	struct spill *spill; /* replaces `end` and `block_ref` if the run is on disk */
	size_t known_ids;    /* see count_ids; when its first record was checked */
	unsigned level;	     /* how many times its records have been spilled */
};

struct run_head {
	uint64_t key;	   /* the first record's time, or a substitute if it has none */
	uint64_t sequence; /* breaks ties in input order */
	struct sorted_run *run;
};

/* The memory of one run: its struct, its head in an array that doubles, and malloc's overhead. */
#define RUN_COST (sizeof(struct sorted_run) + 2 * sizeof(struct run_head) + 16)

struct sorter {
	const struct metadata *metadata;
	ARRAY(struct run_head) heads; /* a heap up to `heap_size`, then in arrival order */
	size_t heap_size;
	struct sorted_run *open;	 /* the newest run, while it can still grow */
	const uint8_t *open_end;	 /* where its next record would start */
	struct block_ref *block_refs[2]; /* the newest, for plain and for decompressed records */
	uint64_t next_sequence;

	uint64_t last_added, newest, newest_of_last_round, due, last_returned, late_count;
	bool has_returned_top; /* the top is popped at the next call, so that its bytes stay valid
				*/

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

static void free_block_ref(struct sorter *s, struct block_ref *block_ref)
{
	for (size_t i = 0; i < ARRAY_SIZE(s->block_refs); i++)
		if (s->block_refs[i] == block_ref)
			s->block_refs[i] = NULL;
	s->memory -= block_ref->block->capacity;
	block_put(block_ref->block);
	free(block_ref);
}

static void free_run(struct sorter *s, struct sorted_run *run)
{
	if (run->block_ref) {
		s->memory -= RUN_COST;
		if (--run->block_ref->runs == 0)
			free_block_ref(s, run->block_ref);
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

static inline bool precedes(const struct run_head *a, const struct run_head *b)
{
	return a->key < b->key || (a->key == b->key && a->sequence < b->sequence);
}

static inline void sift_down(struct run_head *heap, size_t count, size_t at, struct run_head moving)
{
	for (size_t child; (child = 2 * at + 1) < count; at = child) {
		child += child + 1 < count && precedes(&heap[child + 1], &heap[child]);
		if (!precedes(&heap[child], &moving))
			break;
		heap[at] = heap[child];
	}
	heap[at] = moving;
}

static void sift_up(struct run_head *heap, size_t at)
{
	struct run_head moving = heap[at];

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
	while (s->heap_size < s->heads.count)
		sift_up(s->heads.items, s->heap_size++);
}

/* While this stays the same, so does the event of every sample. */
static inline size_t count_ids(const struct metadata *metadata)
{
	return metadata->events.count + metadata->events_by_id.count;
}

/* Records are decoded again when they reach the top, which is cheaper than storing the result. */
static ALWAYS_INLINE void decode_first(const struct sorter *s, struct record *record)
{
	record->type = load_u32(record->bytes, record->swap);
	record->misc = load_u16(record->bytes + 4, record->swap);
	record->size = load_u16(record->bytes + 6, record->swap);
	record->event = NULL;
	record->time = 0;
	bool fits = identify_record(s->metadata, record);

	/* An event declared while the sample was queued may now own its id. */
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

static bool load_first(struct sorter *s, struct sorted_run *run, uint64_t *key,
		       struct reel_error *err)
{
	if (!spill_next(run->spill, &run->first, key, err))
		return false;
	decode_first(s, &run->first);
	return true;
}

/* Removes the first record of the heap that spans from heads[base] to the end of the array. */
static ALWAYS_INLINE bool pop(struct sorter *s, size_t base, struct reel_error *err)
{
	struct run_head *heap = s->heads.items + base;
	struct sorted_run *run = heap->run;
	struct record *first = &run->first;
	uint64_t key = heap->key;

	if (likely(run->block_ref && first->bytes + first->size < run->end)) {
		step_to_next(first);
		decode_first(s, first);
		key = first->time ?: key;
	} else if (run->block_ref || spill_is_empty(run->spill)) {
		free_run(s, run);
		s->heap_size = --s->heads.count;
		sift_down(heap, s->heads.count - base, 0, s->heads.items[s->heads.count]);
		return true;
	} else if (!load_first(s, run, &heap->key, err)) {
		return false;
	} else {
		key = heap->key;
	}
	sift_down(heap, s->heads.count - base, 0, (struct run_head){ key, heap->sequence, run });
	return true;
}

/* Moves the runs with at least this sequence number to the end of the heads, as a separate heap,
 * and returns its start. */
static size_t split_heap(struct sorter *s, uint64_t sequence)
{
	struct run_head *heads = s->heads.items;
	size_t base = 0;

	for (size_t i = 0; i < s->heads.count; i++) {
		struct run_head head = heads[i];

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

/* Merges the runs with at least this sequence number into one run in a temporary file. */
static bool spill_runs(struct sorter *s, uint64_t sequence, unsigned level, struct reel_error *err)
{
	SCOPED(free_spill) struct spill *spill = spill_new(s->spill_pool, err);
	SCOPED_FREE struct sorted_run *run = spill ? NEW(struct sorted_run, err) : NULL;

	if (!run)
		return false;
	for (size_t base = split_heap(s, sequence); s->heads.count > base;) {
		const struct run_head *top = &s->heads.items[base];

		if (!spill_add(spill, &top->run->first, top->key, err) || !pop(s, base, err))
			return false;
	}
	s->heap_size = 0;
	if (!spill_finish(spill, err))
		return false;
	*run = (struct sorted_run){ .first.swap = s->metadata->swap,
				    .spill = MOVE(spill),
				    .level = level };
	s->spill_count++;
	struct run_head *head = &s->heads.items[s->heads.count++];

	*head = (struct run_head){ .sequence = sequence, .run = MOVE(run) };
	if (!load_first(s, head->run, &head->key, err))
		return false;
	heap_new_runs(s);
	return true;
}

/* Counts the runs of a spill level (0 is in memory), and gets their lowest sequence number. */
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

/* Reading a spill back takes one block, so when a level has too many spills, they are merged into
 * one of the next level. */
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

static struct block_ref *get_block_ref(struct sorter *s, const struct record *record,
				       struct reel_error *err)
{
	struct block_ref **block_ref = &s->block_refs[record->is_compressed];

	if (*block_ref && (*block_ref)->block == record->block)
		return *block_ref;
	if ((*block_ref = NEW(struct block_ref, err))) {
		(*block_ref)->block = block_get(record->block);
		s->memory += record->block->capacity;
	}
	return *block_ref;
}

/* Records without a time stay between their neighbors. Where time goes backwards, another ring's
 * records have started, and the untimed records just before belong to that ring. */
static void pull_back_untimed_runs(struct sorter *s, uint64_t time)
{
	for (size_t i = s->heads.count; i > s->heap_size && !s->heads.items[i - 1].run->first.time;
	     i--)
		s->heads.items[i - 1].key = MIN(s->heads.items[i - 1].key, time);
}

static NOINLINE bool start_run(struct sorter *s, const struct record *record,
			       struct reel_error *err)
{
	const struct block_ref *block_ref = s->block_refs[record->is_compressed];
	bool is_new_block = !block_ref || block_ref->block != record->block;

	close_open_run(s);
	if (record->time) {
		pull_back_untimed_runs(s, record->time);
		s->last_added = record->time;
	}
	/* If one block alone exceeds the limit, do not spill it one run at a time. */
	if (is_over_limit(s, is_new_block ? record->block->capacity : 0) &&
	    (is_new_block || s->memory > record->block->capacity + READ_BLOCK_SIZE) &&
	    !spill_memory(s, err))
		return false;

	SCOPED_FREE struct sorted_run *run = malloc(sizeof *run);
	if (!run || !array_reserve(&s->heads, s->heads.count + 1))
		return fail_no_memory(err);
	*run = (struct sorted_run){
		.first = *record,
		.end = record->bytes + record->size,
		.block_ref = get_block_ref(s, record, err),
		.known_ids = count_ids(s->metadata),
	};
	if (!run->block_ref)
		return false;
	run->block_ref->runs++;
	s->memory += RUN_COST;
	s->open = run;
	s->open_end = run->end;
	s->heads.items[s->heads.count++] = (struct run_head){
		.key = s->last_added,
		.sequence = s->next_sequence++,
		.run = MOVE(run),
	};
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
	struct sorted_run *run = s->open;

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

void sorter_extend(struct sorter *s, const uint8_t *end, uint64_t time)
{
	s->open_end = s->open->end = end;
	s->last_added = time;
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

static ALWAYS_INLINE const struct record *take_top(struct sorter *s)
{
	const struct run_head *top = s->heads.items;

	s->has_returned_top = s->heads.count && top->key <= s->due;
	if (unlikely(!s->has_returned_top))
		return NULL;
	s->late_count += top->key < s->last_returned;
	s->last_returned = MAX(s->last_returned, top->key);
	return &top->run->first;
}

bool sorter_next(struct sorter *s, const struct record **record, struct reel_error *err)
{
	*record = NULL;
	if (s->has_returned_top && !pop(s, 0, err))
		return false;
	*record = take_top(s);
	return true;
}

const struct record *sorter_next_sample(struct sorter *s)
{
	if (unlikely(!s->has_returned_top))
		return NULL;
	struct run_head *top = s->heads.items;
	struct sorted_run *run = top->run;
	struct record *first = &run->first;
	const uint8_t *next = first->bytes + first->size;

	if (unlikely(!run->block_ref || next >= run->end || first->swap ||
		     load_u32(next, false) != RECORD_SAMPLE ||
		     run->known_ids != count_ids(s->metadata)))
		return NULL;
	struct record sample = { .bytes = next, .size = load_u16(next + 6, false) };

	prefetch_later_records(next, is_large_record(sample.size) ? sample.size : 0);
	identify_sample(s->metadata, &sample);
	first->offset += first->is_compressed ? 0 : first->size;
	first->bytes = next;
	first->size = sample.size;
	first->type = RECORD_SAMPLE;
	first->misc = load_u16(next + 4, false);
	first->event = sample.event;
	first->time = sample.time;
	sift_down(top, s->heads.count, 0,
		  (struct run_head){ sample.time ?: top->key, top->sequence, run });
	return take_top(s);
}

uint64_t sorter_late_count(const struct sorter *s)
{
	return s->late_count;
}

uint64_t sorter_memory(const struct sorter *s)
{
	return s->memory;
}
