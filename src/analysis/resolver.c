#include "analysis/resolver.h"

#include "analysis/deferred.h"
#include "analysis/lanes.h"
#include "base/system.h"
#include "format/truncated_stack.h"

enum {
	MAX_UNWOUND_FRAMES = 8192, /* more than the largest copy of a stack can hold */
	DEFAULT_KERNEL_CHAIN_LIMIT = 127,
	AARCH64_LINK = 30,
};

/* Without the signature of pointer authentication. */
#define AARCH64_ADDRESS_MASK ((UINT64_C(1) << 48) - 1)

struct resolver {
	bool failed, lacks_callers;
	size_t depth, capacity;
	const struct frame **frames;
	uint64_t *addresses;
	ARRAY(const struct frame *) waker_frames;
	ARRAY(uint64_t) waker_addresses;

	struct unwinder *unwinder; /* made when first needed */
	struct callers callers;
	uint64_t unwound[MAX_UNWOUND_FRAMES];
	struct addr_cache cache;
	struct lanes lanes;
};

static const struct frame_set *frames_of(const struct resolver *r)
{
	return &r->cache.scope->symbolizer->frames;
}

static bool grow_stack(struct resolver *r, size_t wanted)
{
	size_t capacity = r->capacity;

	if (!array_grow(&r->frames, &capacity, wanted, sizeof *r->frames) ||
	    !array_grow(&r->addresses, &r->capacity, wanted, sizeof *r->addresses))
		r->failed = true;
	return !r->failed;
}

struct resolver *resolver_new(struct reel_error *err)
{
	struct resolver *r = map_zeroed(sizeof *r);

	if (r)
		addr_cache_prefault(&r->cache);
	if (r && grow_stack(r, 2 * SOURCE_MAX_FRAMES))
		return r;
	fail_no_memory(err);
	resolver_free(r);
	return NULL;
}

void resolver_free(struct resolver *r)
{
	if (!r)
		return;
	unwinder_free(r->unwinder);
	array_free(&r->waker_frames);
	array_free(&r->waker_addresses);
	free(r->frames);
	free(r->addresses);
	unmap_zeroed(r, sizeof *r);
}

bool resolver_check(const struct resolver *r, struct reel_error *err)
{
	return (!r->failed && !r->cache.failed) || fail_no_memory(err);
}

void resolver_enter(struct resolver *r, const struct entry *entry)
{
	addr_cache_enter(&r->cache, entry);
}

/* Leaves room for one more frame, so that a pseudo frame always fits. */
static inline void push_frames(struct resolver *r, const struct frame *frame, uint64_t address)
{
	size_t end = r->depth + frame->inline_depth + 1;

	if (unlikely(end >= r->capacity) && !grow_stack(r, end + 1))
		return;
	for (size_t at = r->depth; at < end; at++) {
		r->frames[at] = frame++;
		r->addresses[at] = address;
	}
	r->depth = end;
}

static enum code_kind kind_of_record(const struct record *record)
{
	switch (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) {
	case PERF_RECORD_MISC_KERNEL:
		return CODE_KERNEL;
	case PERF_RECORD_MISC_HYPERVISOR:
		return CODE_HYPERVISOR;
	case PERF_RECORD_MISC_GUEST_KERNEL:
		return CODE_GUEST_KERNEL;
	case PERF_RECORD_MISC_GUEST_USER:
		return CODE_GUEST_USER;
	default:
		return CODE_USER;
	}
}

static enum code_kind kind_after_marker(uint64_t marker)
{
	switch (marker) {
	case PERF_CONTEXT_KERNEL:
		return CODE_KERNEL;
	case PERF_CONTEXT_HV:
		return CODE_HYPERVISOR;
	case PERF_CONTEXT_GUEST:
	case PERF_CONTEXT_GUEST_KERNEL:
		return CODE_GUEST_KERNEL;
	case PERF_CONTEXT_GUEST_USER:
		return CODE_GUEST_USER;
	default:
		return CODE_USER;
	}
}

/* The fast path, for addresses that are cached and not inlined. It keeps its state in registers,
 * and returns the index of the first word that needs the slow path, as each marker does. */
static ALWAYS_INLINE size_t push_known(struct resolver *r, uint64_t tag,
				       const struct u64_array *chain, size_t index)
{
	const uint8_t *words = chain->bytes + 8 * index;
	const struct frame **frames = r->frames + r->depth;
	uint64_t *addresses = r->addresses + r->depth;
	size_t max = MIN(chain->count - index, r->capacity - r->depth - 1), count = 0;

	if (unlikely(chain->swap))
		return index;
	for (; count < max; count++) {
		uint64_t address = load_u64(words + 8 * count, false);
		const struct cached_addr *slot = addr_cache_slot(&r->cache, tag, address);

		if (slot->tag != tag || slot->key != address)
			break;
		frames[count] = slot->frame;
		addresses[count] = address;
	}
	r->depth += count;
	return index + count;
}

/* Returns how many of the addresses came from the kernel's walk. The first address of a context is
 * not a return address. Nor is any after a doubled marker, where our unwinder stored addresses
 * that lie inside the calls. */
static size_t push_chain(struct resolver *r, const struct u64_array *chain, enum code_kind kind,
			 bool without_user)
{
	bool is_return = false, is_unwound = false;
	size_t pushed = 0;

	for (size_t next = 0; next < chain->count;) {
		size_t at = next++;
		uint64_t address = u64_at(chain, at);

		if (address >= (uint64_t)PERF_CONTEXT_MAX) {
			is_unwound = at && u64_at(chain, at - 1) == address;
			next += address == CONTEXT_USER_DEFERRED;
			kind = kind_after_marker(address);
			is_return = false;
		} else if (!without_user || kind != CODE_USER) {
			push_frames(r, addr_cache_frame(&r->cache, kind, address, is_return),
				    address);
			is_return = !is_unwound;
			next = push_known(r, addr_cache_tag(&r->cache, kind, is_return), chain,
					  next);
			pushed += is_unwound ? 0 : next - at;
		}
	}
	return pushed;
}

/* Each branch is a call that has not returned, newest first. */
static void push_branches(struct resolver *r, const struct sample *sample)
{
	for (size_t i = 0; i < branch_count(sample); i++) {
		struct branch call = branch_at(sample, i);

		if (i == 0)
			push_frames(r, addr_cache_frame(&r->cache, CODE_USER, call.to, false),
				    call.to);
		push_frames(r, addr_cache_frame(&r->cache, CODE_USER, call.from, false), call.from);
	}
}

static bool find_code_region(void *context, uint64_t address, struct code_region *code)
{
	struct addr_cache *cache = context;
	const struct region *region = &cache->user;

	addr_cache_seek_user(cache, address);
	*code = (struct code_region){
		.start = region->start,
		.end = region->start + region->size,
		.file_offset = region->start - region->bias,
		.binary = region->dso->binary,
	};
	return !region->dso->info.is_unknown && !region->is_data;
}

/* The unwinder has just found the address's region, and so the process's JIT state. */
static const struct fde_table *find_jit_cfi(void *context, uint64_t *address)
{
	struct addr_cache *cache = context;

	return cache->jit ? jit_find_cfi(cache->jit, address, cache->entry->time) : NULL;
}

static struct unwind_request request_for(struct resolver *r, const struct entry *entry,
					 const struct sample *sample)
{
	return (struct unwind_request){
		.arch = entry->scope->arch,
		.swap = entry->record.swap,
		.abi = sample->user_registers.abi,
		.register_mask = sample->user_registers.mask,
		.registers = sample->user_registers.values.bytes,
		.stack = sample->stack,
		.stack_size = sample->stack_size,
		.stack_capacity = sample->stack_capacity,
		.find_region = find_code_region,
		.find_jit_cfi = find_jit_cfi,
		.context = &r->cache,
	};
}

static enum stack_end push_lane(struct resolver *r, const struct lane *lane)
{
	size_t end = r->depth + lane->count;

	r->callers = (struct callers){ .addresses = lane->addresses,
				       .count = lane->count,
				       .truncation_reason = lane->end };
	if (lane->tags & TAG_HAS_INLINED || end >= r->capacity) {
		for (size_t i = 0; i < lane->count; i++)
			push_frames(r, lane->frames[i], lane->addresses[i]);
		return lane->end;
	}
	memcpy(r->frames + r->depth, lane->frames, lane->count * sizeof *r->frames);
	memcpy(r->addresses + r->depth, lane->addresses, lane->count * sizeof *r->addresses);
	r->depth = end;
	return lane->end;
}

static size_t max_frames_of(const struct entry *entry)
{
	return MIN(entry->scope->symbolizer->frames.options->max_stack ?: UINT32_MAX,
		   MAX_UNWOUND_FRAMES);
}

static enum stack_end push_unwound(struct resolver *r, const struct sample *sample)
{
	struct unwind_request request = request_for(r, r->cache.entry, sample);
	enum stack_end end;
	struct reel_error err;

	if (unlikely(!r->unwinder) && !(r->unwinder = unwinder_new(&err))) {
		r->failed = true;
		return STACK_NO_UNWIND_DATA;
	}
	size_t count =
		unwind(r->unwinder, &request, r->unwound, max_frames_of(r->cache.entry), &end);

	r->callers = (struct callers){ .addresses = r->unwound,
				       .count = count,
				       .truncation_reason = end };
	const struct u64_array chain = { (const uint8_t *)r->unwound, count };
	uint64_t tag = addr_cache_tag(&r->cache, CODE_USER, false);

	for (size_t i = 0; i < count; i = push_known(r, tag, &chain, i + 1))
		push_frames(r, addr_cache_frame(&r->cache, CODE_USER, r->unwound[i], false),
			    r->unwound[i]);
	return end;
}

static bool can_unwind(const struct entry *entry, const struct sample *sample)
{
	return sample->stack_capacity && sample->user_registers.values.count &&
	       entry->scope->arch != UNWIND_UNSUPPORTED;
}

/* A chain that ran into stray words also reaches the limit, but more room would not help it. */
static bool was_truncated_by_kernel(const struct resolver *r, size_t addresses)
{
	unsigned limit = r->cache.entry->record.event->attr.sample_max_stack;

	return addresses == (limit ?: DEFAULT_KERNEL_CHAIN_LIMIT) && r->depth &&
	       r->frames[r->depth - 1]->function;
}

/* Even a good chain ends in stray words once it reaches libc, so only the first caller tells. */
static bool lacks_callers(const struct resolver *r)
{
	for (size_t at = 0; at < r->depth; at++)
		if (r->frames[at]->dso->info.kind == CODE_USER && !r->frames[at]->inline_depth)
			return at + 1 == r->depth || r->frames[at + 1]->dso->info.is_unknown;
	return false;
}

static bool drop_stale_callers(struct resolver *r)
{
	for (size_t at = 0; at < r->depth; at++)
		if (r->frames[at]->function && r->frames[at]->function->ends_chain) {
			r->depth = at + 1;
			return true;
		}
	return false;
}

/* On aarch64 a leaf leaves its return address in the link register, so a chain of frame records
 * skips its caller. This gives the chain with that caller put back. */
static struct u64_array with_link_register(struct resolver *r, const struct sample *sample)
{
	const struct u64_array *chain = &sample->callchain;
	struct code_region code;
	size_t leaf = 1;
	uint64_t link;

	while (leaf < chain->count && u64_at(chain, leaf - 1) != (uint64_t)PERF_CONTEXT_USER)
		leaf++;
	if (leaf >= chain->count || !register_value(&sample->user_registers, AARCH64_LINK, &link))
		return *chain;
	uint64_t address = u64_at(chain, leaf);
	link &= AARCH64_ADDRESS_MASK;
	if ((leaf + 1 < chain->count && u64_at(chain, leaf + 1) == link) ||
	    !find_code_region(&r->cache, address, &code) || !code.binary ||
	    !binary_returns_by_link(code.binary, address - code.start + code.file_offset))
		return *chain;
	for (size_t i = 0; i < chain->count; i++)
		r->unwound[i + (i > leaf)] = u64_at(chain, i);
	r->unwound[leaf + 1] = link;
	return (struct u64_array){ (const uint8_t *)r->unwound, chain->count + 1 };
}

static enum stack_end push_callers(struct resolver *r, const struct sample *sample)
{
	const struct entry *entry = r->cache.entry;
	bool from_branches =
		has_branch_call_stack(&entry->record.event->attr) && branch_count(sample);
	bool unwinds = !from_branches && can_unwind(entry, sample);
	const struct u64_array *chain = &sample->callchain;
	struct u64_array mended;

	if (r->cache.scope->arch == UNWIND_AARCH64 && !unwinds) {
		mended = with_link_register(r, sample);
		chain = &mended;
	}
	size_t pushed =
		push_chain(r, chain, kind_of_record(&entry->record), from_branches || unwinds);

	if (unwinds) {
		const struct lane *lane = lanes_take(&r->lanes, sample->stack);

		return lane ? push_lane(r, lane) : push_unwound(r, sample);
	}
	if (from_branches) {
		push_branches(r, sample);
		return STACK_COMPLETE;
	}
	if (entry->deferred) {
		struct u64_array user_chain = deferred_chain(entry->deferred);

		push_chain(r, &user_chain, CODE_USER, false);
	}
	if (unlikely(frames_of(r)->has_chain_ends) && drop_stale_callers(r))
		return STACK_COMPLETE;
	pushed -= chain->count - sample->callchain.count;
	enum stack_end end = truncated_stack_decode(&sample->callchain);

	if (end >= STACK_END_COUNT)
		return STACK_NO_UNWIND_DATA;
	r->lacks_callers = end == STACK_COMPLETE && lacks_callers(r);
	return end == STACK_COMPLETE && was_truncated_by_kernel(r, pushed) ? STACK_TOO_DEEP : end;
}

void resolver_forget_stacks(struct resolver *r)
{
	lanes_clear(&r->lanes);
}

void resolver_expect_stack(struct resolver *r, const struct entry *entry,
			   const struct sample *sample)
{
	const struct unwind_request request = request_for(r, entry, sample);

	if (can_unwind(entry, sample))
		lanes_add(&r->lanes, entry, &request, max_frames_of(entry));
}

void resolver_unwind_expected(struct resolver *r)
{
	lanes_run(&r->lanes, &r->cache);
}

const struct frame *resolver_leaf(struct resolver *r, const struct sample *sample)
{
	const struct entry *entry = r->cache.entry;

	if (entry->state > THREAD_BLOCKED)
		return frames_of(r)->by_state[entry->state];
	if (entry->record.type != RECORD_SAMPLE)
		return frames_of(r)->by_state[THREAD_BLOCKED];
	return addr_cache_frame(&r->cache, kind_of_record(&entry->record), sample->ip, false);
}

static void resolve_own_stack(struct resolver *r, const struct sample *sample,
			      const struct frame *leaf, struct stack *stack,
			      const uint64_t **addresses)
{
	const struct frame_set *frames = frames_of(r);
	unsigned limit = frames->options->max_stack;
	enum stack_end end = STACK_COMPLETE;
	bool is_pseudo = leaf->dso->info.kind == CODE_PSEUDO;

	r->depth = 0;
	r->lacks_callers = false;
	r->callers = (struct callers){ 0 };
	if (is_pseudo)
		push_frames(r, leaf, 0);
	if (r->cache.entry->event->has_stacks && frames->needs->frames == FRAMES_STACK &&
	    r->cache.entry->record.type == RECORD_SAMPLE &&
	    r->cache.entry->state != THREAD_IN_KERNEL)
		end = push_callers(r, sample);
	if (!r->depth)
		push_frames(r, leaf, sample->ip);
	if (limit && r->depth >= limit) {
		r->depth = limit;
		end = STACK_COMPLETE;
	}
	if (end != STACK_COMPLETE) {
		r->frames[r->depth] = frames->truncated[end];
		r->addresses[r->depth++] = 0;
	}
	*stack = (struct stack){ .depth = r->depth, .frames = r->frames, .leaf = leaf, .end = end };
	*addresses = r->addresses;
}

/* Leaves the waker's frames, and then the marker, in r->waker_frames and r->waker_addresses. */
static bool resolve_waker(struct resolver *r, const struct entry *waking)
{
	const uint64_t *addresses;
	struct sample fields;
	struct stack stack;

	r->waker_frames.count = r->waker_addresses.count = 0;
	if (!sample_decode(&waking->record, &fields))
		return true;
	resolver_enter(r, waking);
	resolve_own_stack(r, &fields, resolver_leaf(r, &fields), &stack, &addresses);
	for (size_t i = 0; i < stack.depth; i++)
		if (!array_push(&r->waker_frames, stack.frames[i]) ||
		    !array_push(&r->waker_addresses, addresses[i]))
			return false;
	return array_push(&r->waker_frames, frames_of(r)->woken_by) &&
	       array_push(&r->waker_addresses, 0);
}

static NOINLINE void resolve_with_waker(struct resolver *r, const struct sample *sample,
					const struct frame *leaf, struct stack *stack,
					const uint64_t **addresses)
{
	const struct entry *entry = r->cache.entry;

	r->failed |= !resolve_waker(r, &entry->waker->entry);
	resolver_enter(r, entry);
	resolve_own_stack(r, sample, leaf, stack, addresses);
	for (size_t i = 0; i < stack->depth; i++)
		r->failed |= !array_push(&r->waker_frames, stack->frames[i]) ||
			     !array_push(&r->waker_addresses, (*addresses)[i]);
	if (r->failed)
		return;
	stack->depth = r->waker_frames.count;
	stack->frames = r->waker_frames.items;
	*addresses = r->waker_addresses.items;
}

void resolver_stack(struct resolver *r, const struct sample *sample, const struct frame *leaf,
		    struct stack *stack, const uint64_t **addresses)
{
	if (unlikely(r->cache.entry->waker) && frames_of(r)->needs->frames == FRAMES_STACK)
		resolve_with_waker(r, sample, leaf, stack, addresses);
	else
		resolve_own_stack(r, sample, leaf, stack, addresses);
}

bool resolver_lacks_callers(const struct resolver *r)
{
	return r->lacks_callers;
}

struct callers resolver_callers(const struct resolver *r)
{
	return r->callers;
}

const struct frame *sample_frame_at(const struct sample_details *details, uint64_t address)
{
	struct resolver *r = details->resolver;
	bool is_user = address_space_find(r->cache.entry->maps, address) ||
		       !address_space_find(r->cache.entry->kernel, address);

	return addr_cache_frame(&r->cache, is_user ? CODE_USER : CODE_KERNEL, address, false);
}

static const char *symbolize_kernel_address(void *context, uint64_t address, uint64_t *start)
{
	const struct frame *frame =
		real_frame(addr_cache_frame(context, CODE_KERNEL, address, false));

	if (!frame->function)
		return NULL;
	*start = frame->function->start;
	return frame->function->name;
}

struct kernel_symbolizer sample_kernel_symbolizer(const struct sample_details *details)
{
	return (struct kernel_symbolizer){ symbolize_kernel_address, &details->resolver->cache };
}
