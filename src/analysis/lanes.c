#include "analysis/lanes.h"

struct lane_list {
	size_t count;
	struct lane *items[LANE_COUNT];
};

void lanes_add(struct lanes *lanes, const struct entry *entry, const struct unwind_request *request,
	       size_t max_frames)
{
	struct lane *lane = &lanes->items[lanes->count];

	assert(lanes->count < LANE_COUNT);
	if (!unwind_start_compactly(request, &lane->site.address, &lane->stack_start, &lane->fp))
		return;
	lane->site.entry = entry;
	lane->site.tag = code_tag(maps_code_tag(entry), CODE_USER, false);
	lane->stack = request->stack;
	lane->stack_size = request->stack_size;
	lane->is_full_copy = is_full_copy(request);
	lane->max_frames = max_frames;
	lane->end = STACK_END_COUNT;
	lane->count = lane->top = lane->tags = 0;
	lanes->count++;
}

static ALWAYS_INLINE void go_to(struct lane *lane, struct addr_cache *cache, uint64_t address)
{
	lane->site.address = address;
	lane->slot = addr_cache_slot(cache, lane->site.tag, address);
	__builtin_prefetch(lane->slot);
}

static bool ends_copy(const struct lane *lane, struct compact_rule rule, uint64_t cfa)
{
	return lane->is_full_copy && cfa > lane->stack_start &&
	       cfa - lane->stack_start - rule.return_depth + 8 > lane->stack_size;
}

/* Adds the frame at the lane's site, and finds where it has saved its caller's registers. Returns
 * false if the lane ends. */
static ALWAYS_INLINE bool add_frame(struct lane *lane, const struct cached_addr *found)
{
	struct compact_rule rule = found->rule;
	size_t count = lane->count;

	lane->addresses[count] = lane->site.address;
	lane->frames[count] = found->frame;
	lane->count = count + 1;
	lane->tags |= found->tag;
	if (unlikely(rule.kind < COMPACT_FROM_SP)) {
		lane->end = rule.kind == COMPACT_OUTERMOST ? STACK_COMPLETE : STACK_END_COUNT;
		return false;
	}
	if (unlikely(lane->count == MIN(lane->max_frames, LANE_FRAMES))) {
		lane->end = lane->count == lane->max_frames ? STACK_TOO_DEEP : STACK_END_COUNT;
		return false;
	}
	uint64_t cfa = compact_rule_cfa(rule, lane->stack_start + lane->top, lane->fp);
	uint64_t top = cfa - lane->stack_start;

	if (unlikely(!compact_rule_fits(rule, lane->top, top))) {
		/* In an epilogue the CFI may still name a slot that has already been popped. */
		if (count || top < rule.return_depth)
			return false;
		rule.fp_depth = 0;
	}
	if (unlikely(top > lane->stack_size)) {
		lane->end = ends_copy(lane, rule, cfa) ? STACK_COPY_TOO_SMALL : STACK_END_COUNT;
		return false;
	}
	lane->top = top;
	lane->saved_pc = lane->stack + top - rule.return_depth;
	lane->saved_fp = rule.fp_depth ? lane->stack + top - rule.fp_depth : (void *)&lane->fp;
	__builtin_prefetch(lane->saved_pc);
	__builtin_prefetch(lane->saved_fp);
	__builtin_prefetch(found->frame);
	return true;
}

static void go_to_callers(const struct lane_list *running, struct addr_cache *cache)
{
	for (size_t i = 0, count = running->count; i < count; i++) {
		struct lane *lane = running->items[i];

		lane->fp = load_u64(lane->saved_fp, false);
		go_to(lane, cache, load_u64(lane->saved_pc, false) - 1);
	}
}

/* Adds each lane's frame, or has it wait if its site is not cached. */
static void add_frames(struct lane_list *running, struct lane_list *waiting,
		       struct addr_cache *cache)
{
	struct lane **kept = running->items;

	for (struct lane **at = kept, **end = at + running->count; at < end; at++) {
		struct lane *lane = *at;
		const struct cached_addr *slot = lane->slot;

		if (unlikely(!cached_addr_is(slot, lane->site.tag, lane->site.address)))
			slot = addr_cache_other_way(cache, slot);
		if (unlikely(!cached_addr_is(slot, lane->site.tag, lane->site.address) ||
			     !slot->rule.kind))
			waiting->items[waiting->count++] = lane;
		else if (add_frame(lane, slot))
			*kept++ = lane;
	}
	running->count = kept - running->items;
}

static void resume(struct lane_list *waiting, struct lane_list *running, struct addr_cache *cache)
{
	struct site_query *sites[LANE_COUNT];

	for (size_t i = 0; i < waiting->count; i++)
		sites[i] = &waiting->items[i]->site;
	addr_cache_find_sites(cache, sites, waiting->count);
	for (size_t i = 0; i < waiting->count; i++)
		if (add_frame(waiting->items[i], &sites[i]->found))
			running->items[running->count++] = waiting->items[i];
	waiting->count = 0;
}

void lanes_run(struct lanes *lanes, struct addr_cache *cache)
{
	struct lane_list running = { lanes->count }, waiting = { 0 };

	for (size_t i = 0; i < lanes->count; i++) {
		struct lane *lane = running.items[i] = &lanes->items[i];

		go_to(lane, cache, lane->site.address);
		__builtin_prefetch(lane->stack);
		__builtin_prefetch(lane->stack + 64);
	}
	while (running.count) {
		add_frames(&running, &waiting, cache);
		/* Both the waiting lanes and the running ones are faster in numbers. */
		if (waiting.count && waiting.count >= running.count / 4)
			resume(&waiting, &running, cache);
		go_to_callers(&running, cache);
	}
}

/* The outer frames are those of the samples before. */
static ALWAYS_INLINE void prefetch_texts(const struct lane *lane)
{
	for (size_t i = 0; lane->end != STACK_END_COUNT && i < MIN(lane->count, 8); i++) {
		const char *text = lane->frames[i]->text;

		if (!text)
			return;
		__builtin_prefetch(text);
		__builtin_prefetch(text + 64);
		__builtin_prefetch(text + lane->frames[i]->text_size);
	}
}

const struct lane *lanes_take(struct lanes *lanes, const uint8_t *stack)
{
	for (size_t i = lanes->taken; i < lanes->count; i++)
		if (lanes->items[i].stack == stack) {
			lanes->taken = i + 1;
			if (lanes->taken < lanes->count)
				prefetch_texts(&lanes->items[lanes->taken]);
			return lanes->items[i].end == STACK_END_COUNT ? NULL : &lanes->items[i];
		}
	return NULL;
}
