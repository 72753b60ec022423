#include "analysis/frame_set.h"

#include <stdio.h>

#include "base/lock.h"
#include "symbol/embedded/foreign.h"

_Static_assert((int)SOURCE_MAX_FRAMES <= (int)MAX_LOCATION_FRAMES, "a profile holds any location");

/* What the binary says about an address. */
struct symbolized {
	struct symbol symbol; /* with no name, nothing is known */
	uint64_t elf_address;
	size_t count; /* of levels; at least 1 */
	struct source_frame levels[SOURCE_MAX_FRAMES];
	char made_name[256];
};

/* A flag of the key that stands for all of a DSO's unresolved addresses. */
enum { KEY_IS_SHARED = 4 };

struct addr_key {
	const struct dso *dso;
	uint64_t offset;
	uint32_t flags, jit_line;
	const struct function *jit_function;
};

struct function_key {
	const struct dso *dso;
	uint64_t start;
	bool is_inlined;
};

_Static_assert(sizeof(struct addr_key) == 2 * sizeof(void *) + 16, "keys are hashed as bytes");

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
	snprintf(found->made_name, sizeof found->made_name, UNNAMED_FUNCTION_FORMAT, dso->info.name,
		 found->elf_address - (addr->offset - start));
	found->symbol = (struct symbol){ .name = found->made_name, .start = start };
}

static struct frame_shard *shard_of(struct frame_shard *shards, uint64_t hash)
{
	return &shards[(hash >> 32) % FRAME_SHARDS];
}

/* Before Go 1.21 these keep the goroutine's frame pointer, though it may run on elsewhere. */
static bool leaves_goroutine(const char *name)
{
	return strcmp(name, "runtime.mcall") == 0 || strcmp(name, "runtime.morestack") == 0;
}

static const struct function *intern_function(struct frame_set *set, struct function_key key,
					      const char *name)
{
	uint64_t hash =
		hash_pair(hash_pair(key.dso->serial * UINT64_C(2) + key.is_inlined, key.start),
			  hash_bytes(name, strlen(name)));
	struct frame_shard *shard = shard_of(set->functions, hash);
	GUARD(&shard->lock);
	union map_value *slot = map_insert(&shard->objects, hash);

	if (slot && !slot->pointer) {
		struct function function = { .name = arena_strdup(&shard->storage, name),
					     .start = key.start,
					     .is_unnamed = is_unnamed_function(name),
					     .ends_chain = leaves_goroutine(name) };

		if (function.ends_chain)
			set->has_chain_ends = true;
		if (function.name)
			slot->pointer = arena_copy(&shard->storage, &function, sizeof function);
	}
	return slot ? slot->pointer : NULL;
}

static bool add_function(struct frame_set *set, struct frame *frame, const struct symbol *symbol,
			 const struct source_frame *level)
{
	bool is_inlined = frame->inline_depth;
	struct function_key key = { frame->dso, is_inlined ? 0 : symbol->start, is_inlined };

	if (!symbol->name)
		return true;
	frame->symbol_offset = frame->offset - symbol->start;
	frame->function = intern_function(
		set, key, is_inlined ? level->function ?: "[unknown]" : symbol->name);
	return frame->function;
}

static bool add_text(const struct frame_set *set, struct arena *storage, struct frame *frame)
{
	const struct sample_formatter *formatter = &set->needs->formatter;
	SCOPED_BUFFER text = { 0 };

	if (!formatter->frame)
		return true;
	formatter->frame(formatter->context, frame, &text);
	frame->text_size = text.size;
	put_repeated(&text, 0, FRAME_TEXT_SLACK);
	return !text.failed && (frame->text = arena_copy(storage, text.data, text.size));
}

static struct frame *new_frames(struct frame_set *set, struct arena *storage,
				const struct addr_key *key, const struct symbolized *found)
{
	struct frame *frames = arena_alloc(storage, found->count * sizeof *frames);

	/* Callers come first, because a frame's text may refer to its real function. */
	for (size_t i = found->count; frames && i--;) {
		frames[i] = (struct frame){
			.serial = atomic_fetch_add_explicit(&set->serials->frames, 1,
							    memory_order_relaxed),
			.inline_depth = found->count - 1 - i,
			.flags = key->flags & ~KEY_IS_SHARED,
			.file = found->levels[i].file,
			.line = found->levels[i].line,
			.dso = key->dso,
			.offset = key->offset,
			.elf_address = found->elf_address,
		};
		if (!add_function(set, &frames[i], &found->symbol, &found->levels[i]) ||
		    !add_text(set, storage, &frames[i]))
			return NULL;
	}
	return frames;
}

static const struct frame *find_frames(struct frame_set *set, const struct addr_key *key)
{
	uint64_t hash = hash_bytes(key, sizeof *key);
	struct frame_shard *shard = shard_of(set->addresses, hash);
	GUARD(&shard->lock);

	return map_pointer(&shard->objects, hash);
}

/* Another worker may have symbolized the same address meanwhile. */
static const struct frame *add_frames(struct frame_set *set, const struct addr_key *key,
				      const struct symbolized *found)
{
	uint64_t hash = hash_bytes(key, sizeof *key);
	struct frame_shard *shard = shard_of(set->addresses, hash);
	GUARD(&shard->lock);
	union map_value *slot = map_insert(&shard->objects, hash);

	if (slot && !slot->pointer)
		slot->pointer = new_frames(set, &shard->storage, key, found);
	return slot ? slot->pointer : NULL;
}

const struct frame *frame_set_find(struct frame_set *set, const struct code_addr *addr)
{
	struct addr_key key = { .dso = addr->dso,
				.offset = addr->offset,
				.flags = addr->flags,
				.jit_line = addr->jit_source.line };
	const struct symbol *jit = &addr->jit_symbol;
	enum unresolved_frames unresolved = set->needs->unresolved;

	if (jit->name && !(key.jit_function = intern_function(
				   set, (struct function_key){ addr->dso, jit->start }, jit->name)))
		return NULL;
	const struct frame *known = find_frames(set, &key);
	struct symbolized found;

	if (known)
		return known;
	symbolize(set->options, addr, &found);
	if (!found.symbol.name && set->needs->unnamed_functions)
		find_unnamed_function(addr, &found);
	if (found.symbol.name)
		return add_frames(set, &key, &found);
	key.flags &= ~FRAME_IS_RETURN;
	if (unresolved == UNRESOLVED_SHARED ||
	    (unresolved == UNRESOLVED_IF_MAPPED && addr->dso->info.is_unknown)) {
		key = (struct addr_key){ .dso = addr->dso, .flags = KEY_IS_SHARED };
		found.elf_address = 0;
	}
	return add_frames(set, &key, &found);
}

static const struct frame *new_pseudo_frame(struct frame_set *set, const struct dso_table *dsos,
					    const char *name)
{
	struct addr_key key = { .dso = &dsos->unknown[CODE_PSEUDO] };
	struct symbolized found = { .symbol.name = name, .count = 1 };

	return new_frames(set, &set->addresses[0].storage, &key, &found);
}

static const char *const state_frames[] = { [THREAD_BLOCKED] = "[blocked]",
					    [THREAD_PREEMPTED] = "[preempted]",
					    [THREAD_RUNNABLE] = "[runnable]",
					    [THREAD_IN_KERNEL] = "[kernel]" };

bool frame_set_init(struct frame_set *set, const struct dso_table *dsos, struct reel_error *err)
{
	for (size_t i = 0; i < FRAME_SHARDS; i++)
		set->addresses[i] = set->functions[i] =
			(struct frame_shard){ .lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP };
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

static void free_shard(struct frame_shard *shard)
{
	map_free(&shard->objects);
	arena_free(&shard->storage);
}

void frame_set_free(struct frame_set *set)
{
	for (size_t i = 0; i < FRAME_SHARDS; i++) {
		free_shard(&set->addresses[i]);
		free_shard(&set->functions[i]);
	}
}
