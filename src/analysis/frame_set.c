#include "analysis/frame_set.h"

#include <sched.h>
#include <stdio.h>

#include "base/lock.h"
#include "symbol/embedded/foreign.h"

_Static_assert((int)SOURCE_MAX_FRAMES <= (int)MAX_LOCATION_FRAMES, "a profile holds any location");

/* What the binary says about an address. */
struct symbolized {
	struct symbol symbol; /* with no name, nothing is known */
	uint64_t elf_address;
	bool is_name_copy; /* else one symbol always has the same pointer */
	size_t count;	   /* of levels; at least 1 */
	struct source_frame levels[SOURCE_MAX_FRAMES];
};

/* A flag of the key that stands for all of a DSO's unresolved addresses. */
enum { KEY_IS_SHARED = 4 };

struct addr_key {
	const struct dso *dso;
	uint64_t offset;
	uint32_t flags, jit_line;
	const struct function *jit_function;
};

/* Stands for the name that an unnamed function is given, which is made only once. */
static const char unnamed[] = "";

struct function_key {
	const struct dso *dso;
	uint64_t start, elf_start;
	const char *name;
	bool is_inlined;
	bool is_by_pointer; /* the name need not be read to be told from another */
};

/* A call at the end of a function returns to whatever comes next, so the byte before decides. That
 * is not so at a label, which code falls through into, nor in the kernel, whose callchains also
 * have functions that were interrupted at their first instruction. */
static bool find_symbol(const struct code_addr *addr, struct symbol *symbol)
{
	struct binary *binary = addr->dso->binary;
	bool found = binary_symbol(binary, addr->offset, symbol);
	struct symbol before;

	if (!(addr->flags & FRAME_IS_RETURN) || (found && symbol->start != addr->offset) ||
	    (found && (symbol->has_no_size || addr->dso->info.kind == CODE_KERNEL)) ||
	    !binary_symbol(binary, addr->offset - 1, &before))
		return found;
	*symbol = before;
	return true;
}

static void find_source(const struct analysis_options *options, const struct code_addr *addr,
			struct symbolized *found)
{
	bool follows_call = addr->flags & FRAME_IS_RETURN && found->symbol.start != addr->offset;
	size_t count = binary_source(addr->dso->binary, addr->offset - follows_call,
				     options->source_lines, found->levels);

	if (!count)
		found->levels[0] = (struct source_frame){ 0 };
	found->count = count && !options->no_inline ? count : 1;
}

static void symbolize(const struct analysis_options *options, const struct code_addr *addr,
		      struct symbolized *found)
{
	const struct dso *dso = addr->dso;

	found->symbol = addr->jit_symbol;
	found->elf_address = addr->offset;
	found->levels[0] = addr->jit_source;
	found->is_name_copy = addr->jit_symbol.name;
	found->count = 1;
	/* A KSYMBOL record maps one function, and the path is its name. */
	if (dso->info.kind == CODE_KERNEL && !dso->binary && !dso->info.is_unknown)
		found->symbol =
			(struct symbol){ .name = dso->info.path, .start = dso->info.kernel_start };
	/* Android's bytecode is mapped as data. */
	if (!dso->binary ||
	    (addr->flags & FRAME_IS_DATA && !binary_has_foreign_symbols(dso->binary)))
		return;
	found->elf_address = binary_address(dso->binary, addr->offset);
	if (!find_symbol(addr, &found->symbol))
		found->symbol.name = NULL;
	else if (!options->no_inline || options->source_lines)
		find_source(options, addr, found);
}

static void find_unnamed_function(const struct code_addr *addr, struct symbolized *found)
{
	const struct dso *dso = addr->dso;
	uint64_t start;

	if (!dso->binary || addr->flags & FRAME_IS_DATA ||
	    !binary_unnamed_function(dso->binary, addr->offset - !!(addr->flags & FRAME_IS_RETURN),
				     &start))
		return;
	found->symbol = (struct symbol){ .name = unnamed, .start = start };
}

/* Before Go 1.21 these keep the goroutine's frame pointer, though it may run on elsewhere. */
static bool leaves_goroutine(const char *name)
{
	return strcmp(name, "runtime.mcall") == 0 || strcmp(name, "runtime.morestack") == 0;
}

static struct function *new_function(struct frame_set *set, struct frame_store *store,
				     const struct function_key *key)
{
	struct function *function = arena_alloc(&store->arena, sizeof *function);
	const char *name = key->name;
	char made[256];

	if (name == unnamed) {
		snprintf(made, sizeof made, UNNAMED_FUNCTION_FORMAT, key->dso->info.name,
			 key->elf_start);
		name = made;
	}
	if (!function)
		return NULL;
	*function = (struct function){ .name = arena_strdup(&store->arena, name),
				       .start = key->start,
				       .is_unnamed = is_unnamed_function(name),
				       .ends_chain = leaves_goroutine(name) };
	if (function->ends_chain)
		set->has_chain_ends = true;
	return function->name ? function : NULL;
}

/* It needs no name, so that a function can be prefetched before that is known. */
static uint32_t place_of_function(const struct dso *dso, uint64_t start)
{
	return hash_pair(dso->serial, start);
}

static const struct function *intern_function(struct frame_set *set, struct frame_store *store,
					      const struct function_key *key)
{
	uint64_t name = key->is_by_pointer ? (uintptr_t)key->name
					   : hash_bytes(key->name, strlen(key->name));
	uint64_t hash = hash_pair(
		hash_pair(key->dso->serial * UINT64_C(2) + key->is_inlined, key->start), name);

	if (key->is_by_pointer)
		hash = hash << 32 | place_of_function(key->dso, key->start);
	return concurrent_map_find(&set->functions, hash)
		       ?: concurrent_map_add(&set->functions, hash, new_function(set, store, key));
}

static bool add_function(struct frame_set *set, struct frame_store *store, struct frame *frame,
			 const struct symbolized *found, const struct source_frame *level)
{
	const struct symbol *symbol = &found->symbol;
	struct function_key key = { .dso = frame->dso, .is_inlined = frame->inline_depth };

	if (!symbol->name)
		return true;
	frame->symbol_offset = frame->offset - symbol->start;
	if (key.is_inlined) {
		key.name = level->function ?: "[unknown]";
	} else {
		key.name = symbol->name;
		key.start = symbol->start;
		key.elf_start = frame->elf_address - frame->symbol_offset;
		key.is_by_pointer = !found->is_name_copy;
	}
	return (frame->function = intern_function(set, store, &key));
}

/* The texts come first, so that the frames are most of the slack that must follow them. */
static struct frame *keep_frames(const struct frame_set *set, struct frame_store *store,
				 struct frame *frames, size_t count)
{
	const struct sample_formatter *formatter = &set->needs->formatter;
	struct buffer *texts = &store->texts;
	size_t size = count * sizeof *frames;

	if (!formatter->frame) {
		void *copy = arena_alloc(&store->arena, size);

		return copy ? memcpy(copy, frames, size) : NULL;
	}
	texts->size = 0;
	for (size_t i = 0, start = 0; i < count; i++, start = texts->size) {
		formatter->frame(formatter->context, &frames[i], texts);
		frames[i].text_size = texts->size - start;
	}
	size_t frames_at = align_up(texts->size, _Alignof(struct frame));
	char *kept = texts->failed ? NULL
				   : arena_alloc(&store->arena,
						 frames_at + MAX(size, (size_t)FRAME_TEXT_SLACK));

	if (!kept)
		return NULL;
	if (texts->size)
		memcpy(kept, texts->data, texts->size);
	for (size_t i = 0, start = 0; i < count; start += frames[i++].text_size)
		frames[i].text = kept + start;
	return memcpy(kept + frames_at, frames, size);
}

/* They are taken from the stream several at a time, but few go to waste. */
static uint32_t next_serial(struct frame_set *set, struct frame_store *store)
{
	if (!store->serials_left) {
		store->serials_left = MIN(store->serials_taken / 4 + 1, 64);
		store->serials_taken += store->serials_left;
		store->next_serial = atomic_fetch_add_explicit(
			&set->serials->frames, store->serials_left, memory_order_relaxed);
	}
	store->serials_left--;
	return store->next_serial++;
}

static struct frame_store *own_store(struct frame_set *set)
{
	return &set->stores[(unsigned)sched_getcpu() % FRAME_STORES];
}

static struct frame *new_frames(struct frame_set *set, const struct addr_key *key,
				const struct symbolized *found)
{
	struct frame_store *store = own_store(set);
	GUARD(&store->lock);
	struct frame frames[SOURCE_MAX_FRAMES];

	for (size_t i = 0; i < found->count; i++) {
		frames[i] = (struct frame){
			.serial = next_serial(set, store),
			.inline_depth = found->count - 1 - i,
			.flags = key->flags & ~KEY_IS_SHARED,
			.file = found->levels[i].file,
			.line = found->levels[i].line,
			.dso = key->dso,
			.offset = key->offset,
			.elf_address = found->elf_address,
		};
		if (!add_function(set, store, &frames[i], found, &found->levels[i]))
			return NULL;
	}
	return keep_frames(set, store, frames, found->count);
}

static uint64_t hash_of(const struct addr_key *key)
{
	uint64_t place = hash_pair((uintptr_t)key->dso, key->offset);

	return hash_pair(hash_pair(place, (uint64_t)key->jit_line << 32 | key->flags),
			 (uintptr_t)key->jit_function);
}

static const struct function *intern_jit_function(struct frame_set *set,
						  const struct code_addr *addr)
{
	const struct function_key key = { .dso = addr->dso,
					  .start = addr->jit_symbol.start,
					  .name = addr->jit_symbol.name };
	struct frame_store *store = own_store(set);
	GUARD(&store->lock);

	return intern_function(set, store, &key);
}

const struct frame *frame_set_find(struct frame_set *set, const struct code_addr *addr)
{
	struct addr_key key = { .dso = addr->dso,
				.offset = addr->offset,
				.flags = addr->flags,
				.jit_line = addr->jit_source.line };
	enum unresolved_frames unresolved = set->needs->unresolved;

	if (addr->jit_symbol.name && !(key.jit_function = intern_jit_function(set, addr)))
		return NULL;
	uint64_t hash = hash_of(&key);
	const struct frame *known = concurrent_map_find(&set->addresses, hash);
	struct symbolized found;

	if (known)
		return known;
	symbolize(set->options, addr, &found);
	if (!found.symbol.name && set->needs->unnamed_functions)
		find_unnamed_function(addr, &found);
	if (!found.symbol.name) {
		key.flags &= ~FRAME_IS_RETURN;
		if (unresolved == UNRESOLVED_SHARED ||
		    (unresolved == UNRESOLVED_IF_MAPPED && addr->dso->info.is_unknown)) {
			key = (struct addr_key){ .dso = addr->dso, .flags = KEY_IS_SHARED };
			found.elf_address = 0;
		}
		if ((known = concurrent_map_find(&set->addresses, hash = hash_of(&key))))
			return known;
	}
	return concurrent_map_add(&set->addresses, hash, new_frames(set, &key, &found));
}

void frame_set_prefetch(const struct frame_set *set, const struct code_addr *addr,
			enum prefetch_step step)
{
	uint64_t start;

	if (step == PREFETCH_DIRECTORY)
		concurrent_map_prefetch(&set->addresses,
					hash_of(&(struct addr_key){ addr->dso, addr->offset }));
	if (binary_prefetch(addr->dso->binary, addr->offset, step, &start))
		concurrent_map_prefetch(&set->functions, place_of_function(addr->dso, start));
}

static const struct frame *new_pseudo_frame(struct frame_set *set, const struct dso_table *dsos,
					    const char *name)
{
	struct addr_key key = { .dso = &dsos->unknown[CODE_PSEUDO] };
	struct symbolized found = { .symbol.name = name, .is_name_copy = true, .count = 1 };

	return new_frames(set, &key, &found);
}

static const char *const state_frames[] = { [THREAD_BLOCKED] = "[blocked]",
					    [THREAD_PREEMPTED] = "[preempted]",
					    [THREAD_RUNNABLE] = "[runnable]",
					    [THREAD_IN_KERNEL] = "[kernel]" };

bool frame_set_init(struct frame_set *set, const struct dso_table *dsos, struct reel_error *err)
{
	concurrent_map_init(&set->addresses);
	concurrent_map_init(&set->functions);
	for (size_t i = 0; i < FRAME_STORES; i++)
		set->stores[i] =
			(struct frame_store){ .lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP };
	bool ok = (set->woken_by = new_pseudo_frame(set, dsos, WOKEN_BY_FRAME));

	for (enum thread_state state = THREAD_BLOCKED; ok && state < THREAD_STATE_COUNT; state++)
		ok = (set->by_state[state] = new_pseudo_frame(set, dsos, state_frames[state]));
	for (enum stack_end end = STACK_COMPLETE + 1; ok && end < STACK_END_COUNT; end++) {
		char name[96];

		snprintf(name, sizeof name, "[truncated: %s]", stack_end_reason(end));
		ok = (set->truncated[end] = new_pseudo_frame(set, dsos, name));
	}
	return ok || fail_no_memory(err);
}

void frame_set_free(struct frame_set *set)
{
	concurrent_map_free(&set->addresses);
	concurrent_map_free(&set->functions);
	for (size_t i = 0; i < FRAME_STORES; i++) {
		arena_free(&set->stores[i].arena);
		buffer_free(&set->stores[i].texts);
	}
}
