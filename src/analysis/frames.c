#include "analysis/frames.h"

#include <stdio.h>

#include "base/hash.h"
#include "symbol/embedded/foreign.h"

enum { LABEL_SLACK = 32 };

/* What the binary says about a place. */
struct naming {
	struct symbol symbol; /* no name: nothing is known */
	uint64_t elf_address;
	size_t count; /* of levels; at least 1 */
	struct source_frame levels[SOURCE_MAX_FRAMES];
};

enum { KEY_IS_RETURN = 1, KEY_IS_DATA = 2, KEY_IS_ANYWHERE = 4 };

/* Keys are compared as bytes, so these have no padding. */
struct addr_key {
	const struct dso *dso;
	uint64_t offset, flags;
	const char *jit_name;
	uint64_t jit_start;
};

struct function_key {
	const struct dso *dso;
	uint64_t start, is_inlined;
};

/* A call that ends its function returns to whatever comes next, so the byte before decides. Not so
 * at a label, which code runs on into; nor in the kernel, whose chains also hold places that were
 * interrupted at their first instruction. */
static bool find_symbol(const struct code_addr *place, struct symbol *symbol)
{
	struct binary *binary = place->dso->binary;
	bool found = binary_symbol(binary, place->offset, symbol);
	struct symbol before;

	if (!place->is_return || (found && symbol->start != place->offset) ||
	    (found && (symbol->has_no_size || place->dso->kind == CODE_KERNEL)) ||
	    !binary_symbol(binary, place->offset - 1, &before))
		return found;
	*symbol = before;
	return true;
}

static void find_source(const struct analysis_options *options, const struct code_addr *place,
			struct naming *naming)
{
	bool follows_call = place->is_return && naming->symbol.start != place->offset;
	size_t count = binary_source(place->dso->binary, place->offset - follows_call,
				     options->source_lines, naming->levels);

	if (!count)
		naming->levels[0] = (struct source_frame){ 0 };
	naming->count = count && !options->no_inline ? count : 1;
}

static void symbolize_addr(const struct analysis_options *options, const struct code_addr *place,
			   struct naming *naming)
{
	const struct dso *dso = place->dso;

	naming->symbol = place->jit_symbol;
	naming->elf_address = place->offset;
	naming->levels[0] = (struct source_frame){ 0 };
	naming->count = 1;
	if (dso->kind == CODE_KERNEL && !dso->binary && !dso->is_unknown)
		naming->symbol = (struct symbol){ dso->path, dso_state(dso)->kernel_start };
	/* Android's bytecode is mapped as data. */
	if (!dso->binary || (place->is_data && !binary_has_foreign_symbols(dso->binary)))
		return;
	naming->elf_address = binary_address(dso->binary, place->offset);
	if (!find_symbol(place, &naming->symbol))
		naming->symbol.name = NULL;
	else if (!options->no_inline || options->source_lines)
		find_source(options, place, naming);
}

static struct shard *lock_shard(struct shard shards[SHARD_COUNT], const void *key, size_t size)
{
	struct shard *shard = &shards[(hash_bytes(key, size) >> 32) % SHARD_COUNT];

	pthread_mutex_lock(&shard->lock);
	return shard;
}

/* Where the key's object goes, and in *copy the key's lasting copy. NULL when memory runs out. */
static void **object_of(struct shard *shard, const void *key, size_t size, const char **copy)
{
	uint32_t number = intern_add(&shard->keys, key, size);

	if (number == INTERN_NONE || !array_extend(&shard->objects, (size_t)number + 1))
		return NULL;
	*copy = intern_bytes(&shard->keys, number);
	return &shard->objects.items[number];
}

static const struct function *intern_function(struct frames *frames, struct function model)
{
	struct function_key key = { model.dso, model.start, model.is_inlined };
	SCOPED_BUFFER bytes = { 0 };
	const char *copy;

	put_bytes(&bytes, &key, sizeof key);
	put_text(&bytes, model.name);
	if (bytes.failed)
		return NULL;
	struct shard *shard = lock_shard(frames->functions, bytes.data, bytes.size);
	void **slot = object_of(shard, bytes.data, bytes.size, &copy);

	if (slot && !*slot) {
		model.id = NOT_NUMBERED;
		model.name = copy + sizeof key;
		*slot = arena_copy(&shard->storage, &model, sizeof model);
	}
	const struct function *function = slot ? *slot : NULL;

	pthread_mutex_unlock(&shard->lock);
	return function;
}

static bool add_function(struct frames *frames, struct frame *frame, const struct naming *naming,
			 const struct source_frame *level)
{
	const struct symbol *symbol = &naming->symbol;
	struct function model = { .dso = frame->dso, .is_inlined = frame->inline_depth };

	if (!symbol->name)
		return true;
	model.name = model.is_inlined ? level->function ?: "[unknown]" : symbol->name;
	if (!model.is_inlined) {
		model.start = symbol->start;
		model.size = symbol->size;
	}
	frame->symbol_offset = frame->offset - symbol->start;
	return (frame->function = intern_function(frames, model)) != NULL;
}

static bool add_label(const struct frames *frames, struct arena *storage, struct frame *frame)
{
	SCOPED_BUFFER label = { 0 };

	if (!frames->sink->label)
		return true;
	frames->sink->label(frames->sink->context, frame, &label);
	frame->label_size = label.size;
	put_repeated(&label, 0, LABEL_SLACK);
	return !label.failed && (frame->label = arena_copy(storage, label.data, label.size));
}

static struct frame *new_frames(struct frames *frames, struct arena *storage,
				const struct addr_key *key, const struct naming *naming)
{
	struct frame *made = arena_alloc(storage, naming->count * sizeof *made);

	for (size_t i = naming->count; made && i--;) {
		made[i] = (struct frame){
			.id = NOT_NUMBERED,
			.inline_depth = naming->count - 1 - i,
			.file = naming->levels[i].file,
			.line = naming->levels[i].line,
			.dso = key->dso,
			.offset = key->offset,
			.elf_address = naming->elf_address,
		};
		if (!add_function(frames, &made[i], naming, &naming->levels[i]) ||
		    !add_label(frames, storage, &made[i]))
			return NULL;
	}
	return made;
}

static const struct frame *find_frames(struct frames *frames, const struct addr_key *key)
{
	struct shard *shard = lock_shard(frames->places, key, sizeof *key);
	uint32_t number = intern_find(&shard->keys, key, sizeof *key);
	const struct frame *found =
		number < shard->objects.count ? shard->objects.items[number] : NULL;

	pthread_mutex_unlock(&shard->lock);
	return found;
}

/* Another worker may have named the same place meanwhile. */
static const struct frame *add_frames(struct frames *frames, const struct addr_key *key,
				      const struct naming *naming)
{
	struct shard *shard = lock_shard(frames->places, key, sizeof *key);
	const char *copy;
	void **slot = object_of(shard, key, sizeof *key, &copy);

	if (slot && !*slot)
		*slot = new_frames(frames, &shard->storage, key, naming);
	const struct frame *added = slot ? *slot : NULL;

	pthread_mutex_unlock(&shard->lock);
	return added;
}

const struct frame *frames_at(struct frames *frames, const struct code_addr *place)
{
	struct addr_key key = {
		.dso = place->dso,
		.offset = place->offset,
		.flags = place->is_return * KEY_IS_RETURN | place->is_data * KEY_IS_DATA,
		.jit_name = place->jit_symbol.name,
		.jit_start = place->jit_symbol.start,
	};
	const struct frame *found = find_frames(frames, &key);
	struct naming naming;

	if (found)
		return found;
	symbolize_addr(frames->options, place, &naming);
	if (!naming.symbol.name)
		key.flags &= ~KEY_IS_RETURN;
	/* Stray words in callchains are endless, and a stream has no use for a frame for each. */
	if (!naming.symbol.name && !frames->sink->add &&
	    (!frames->sink->with_offsets || place->dso->is_unknown)) {
		key = (struct addr_key){ place->dso, .flags = KEY_IS_ANYWHERE };
		naming.elf_address = 0;
	}
	return add_frames(frames, &key, &naming);
}

static const struct frame *new_pseudo_frame(struct frames *frames, const struct dso_table *dsos,
					    const char *name)
{
	struct addr_key key = { &dsos->unknown[CODE_PSEUDO].dso };
	struct naming naming = { .symbol.name = name, .count = 1 };

	return new_frames(frames, &frames->places[0].storage, &key, &naming);
}

bool frames_init(struct frames *frames, const struct analysis_options *options,
		 const struct profile_sink *sink, const struct dso_table *dsos,
		 struct reel_error *err)
{
	*frames = (struct frames){ options, sink };
	for (size_t i = 0; i < SHARD_COUNT; i++)
		frames->places[i] = frames->functions[i] =
			(struct shard){ .lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP };
	frames->blocked_frame = new_pseudo_frame(frames, dsos, "[blocked]");
	frames->preempted_frame = new_pseudo_frame(frames, dsos, "[preempted]");
	bool ok = frames->blocked_frame && frames->preempted_frame;

	for (enum stack_end end = STACK_COMPLETE + 1; ok && end < STACK_END_COUNT; end++) {
		char name[96];

		snprintf(name, sizeof name, "[truncated: %s]", stack_end_reason(end));
		frames->truncated_frames[end] = new_pseudo_frame(frames, dsos, name);
		ok = frames->truncated_frames[end];
	}
	return ok || fail_no_memory(err);
}

static void free_shard(struct shard *shard)
{
	intern_free(&shard->keys);
	array_free(&shard->objects);
	arena_free(&shard->storage);
}

void frames_free(struct frames *frames)
{
	for (size_t i = 0; i < SHARD_COUNT; i++) {
		free_shard(&frames->places[i]);
		free_shard(&frames->functions[i]);
	}
}
