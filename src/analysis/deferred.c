#include "analysis/deferred.h"

/* A thread that stays in the kernel for longer than this many samples loses their user frames. */
enum { MAX_QUEUE = 1 << 16 };

struct waiting_sample {
	struct entry entry;
	bool has_cookie;
	uint64_t cookie;
};

typedef ARRAY(struct waiting_sample) sample_queue;

struct u64_array deferred_chain(const struct record *record)
{
	struct cursor body = record_body(record);

	take_u64(&body);
	uint64_t count = take_u64(&body);
	const uint8_t *bytes = take_array(&body, count, sizeof(uint64_t));

	return (struct u64_array){ bytes, bytes ? count : 0, record->swap };
}

static bool find_cookie(const struct record *record, uint64_t *cookie)
{
	struct sample sample;

	if (record->type != RECORD_SAMPLE || !sample_decode(record, &sample))
		return false;
	size_t count = sample.callchain.count;

	if (count < 2 || u64_at(&sample.callchain, count - 2) != CONTEXT_USER_DEFERRED)
		return false;
	*cookie = u64_at(&sample.callchain, count - 1);
	return true;
}

static void free_queue(sample_queue *queue)
{
	array_for (waiting, queue)
		entry_drop(&waiting->entry);
	array_free(queue);
	free(queue);
}

static bool flush_queue(struct deferred *deferred, sample_queue *queue, const struct entry *chain,
			struct reel_error *err)
{
	struct cursor body =
		chain ? record_body(&chain->record) : (struct cursor){ .failed = true };
	uint64_t cookie = take_u64(&body);
	bool ok = true;

	array_for (waiting, queue) {
		struct entry entry = waiting->entry;

		if (chain && !body.failed && waiting->has_cookie && waiting->cookie == cookie) {
			entry.deferred = &chain->record;
			/* After an exec, the user frames are those of the new program. */
			entry.maps = chain->maps;
			if (entry.scope != chain->scope) {
				entry.scope = chain->scope;
				entry.kernel = chain->kernel;
			}
		}
		ok = ok && pass_on(&deferred->next, &entry, err);
	}
	free_queue(queue);
	return ok;
}

bool deferred_release(struct deferred *deferred, const struct thread *thread,
		      const struct entry *chain, struct reel_error *err)
{
	uint64_t key = thread_key(thread->pid, thread->tid);
	sample_queue *queue = map_pointer(&deferred->queues, key);

	if (!queue)
		return true;
	map_remove(&deferred->queues, key);
	return flush_queue(deferred, queue, chain, err);
}

bool deferred_take_sample(struct deferred *deferred, const struct entry *entry,
			  struct reel_error *err)
{
	uint64_t key = thread_key(entry->thread->pid, entry->thread->tid);
	struct waiting_sample waiting = { 0 };

	waiting.has_cookie = find_cookie(&entry->record, &waiting.cookie);
	if (!waiting.has_cookie && !map_find(&deferred->queues, key))
		return pass_on(&deferred->next, entry, err);
	union map_value *slot = map_insert(&deferred->queues, key);

	if (!slot || (!slot->pointer && !(slot->pointer = calloc(1, sizeof(sample_queue))))) {
		map_remove(&deferred->queues, key);
		return fail_no_memory(err);
	}
	sample_queue *queue = slot->pointer;

	if (!array_reserve(queue, queue->count + 1))
		return fail_no_memory(err);
	if (!entry_keep(&waiting.entry, entry, err))
		return false;
	queue->items[queue->count++] = waiting;
	return queue->count < MAX_QUEUE ||
	       deferred_release(deferred, waiting.entry.thread, NULL, err);
}

bool deferred_release_all(struct deferred *deferred, struct reel_error *err)
{
	bool ok = true;

	map_for (slot, &deferred->queues)
		if (ok)
			ok = flush_queue(deferred, slot->value.pointer, NULL, err);
		else
			free_queue(slot->value.pointer);
	map_free(&deferred->queues);
	return ok;
}

void deferred_free(struct deferred *deferred)
{
	map_for (slot, &deferred->queues)
		free_queue(slot->value.pointer);
	map_free(&deferred->queues);
}
