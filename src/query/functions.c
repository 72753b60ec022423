#include "query/functions.h"

static size_t length_without_clone_suffix(const char *name)
{
	static const char *const suffixes[] = {
		" [clone ", ".cold",	  ".constprop.", ".isra.",   ".part.",
		".llvm.",   ".lto_priv.", ".localalias", ".__uniq.", ".specialized.",
	};
	size_t length = strlen(name);

	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++)
		for (const char *at = name; (at = strstr(at, suffixes[i])); at++) {
			const char *rest = at + strlen(suffixes[i]);

			/* Go and Java have dots in their names, as in "cache.coldStart". */
			if (at > name && (*at == ' ' || !rest[0] || rest[0] == '.' ||
					  (rest[0] >= '0' && rest[0] <= '9')))
				length = MIN(length, (size_t)(at - name));
		}
	return length;
}

static void put_function_name(struct buffer *b, const struct profile_function *function,
			      const struct profile_dso *dso, enum function_match match)
{
	if (function && match == MATCH_ACROSS_BUILDS && dso->kind != CODE_JIT &&
	    dso->kind != CODE_PYTHON)
		put_bytes(b, function->name, length_without_clone_suffix(function->name));
	else if (function)
		put_text(b, function->name);
	else if (dso->kind == CODE_JIT)
		put_text(b, "[JIT]");
	else
		put_format(b, dso->name[0] == '[' ? "%s" : "[%s]", dso->name);
}

/* Frames are the same function if their keys are equal. A key starts with the name and a NUL. */
static void put_function_key(struct buffer *key, const struct profile *profile,
			     const struct profile_frame *frame, enum function_match match)
{
	const struct profile_function *function = profile_function_of(profile, frame);
	const struct profile_dso *dso = profile_dso_of(profile, frame);

	put_function_name(key, function, dso, match);
	put_u8(key, 0);
	switch (match) {
	case MATCH_SYMBOL:
		/* A JIT compiles one function many times, and the kernel moves at each boot. */
		put_u64(key, !function						  ? frame->offset
			     : dso->kind == CODE_USER || dso->kind == CODE_PYTHON ? function->start
										  : 0);
		/* fall through */
	case MATCH_NAME_AND_DSO:
		put_u8(key, dso->kind);
		put_u8(key, frame->inline_depth != 0);
		put_text(key, dso->name);
		break;
	case MATCH_ACROSS_BUILDS:
		put_u8(key, dso->kind == CODE_KERNEL);
		break;
	case MATCH_NAME:
		break;
	}
}

static uint32_t intern_function(struct function_index *index, const struct profile_frame *frame)
{
	const struct profile_dso *dso = profile_dso_of(index->profile, frame);
	struct buffer *key = &index->key;

	key->size = 0;
	put_function_key(key, index->profile, frame, index->match);
	uint32_t id = key->failed ? INTERN_NONE : intern_add(&index->keys, key->data, key->size);
	/* The page lists the DSO of every frame, also where the function is known already. */
	uint32_t dso_name = intern_add(&index->dso_names, dso->name, strlen(dso->name));

	if (id == INTERN_NONE || dso_name == INTERN_NONE)
		return INTERN_NONE;
	struct named_function function = {
		.name = intern_bytes(&index->keys, id),
		.dso_name = dso_name,
		.kind = dso->kind,
		.is_inlined = frame->inline_depth && index->match <= MATCH_NAME_AND_DSO,
	};

	return id < index->all.count || array_push(&index->all, function) ? id : INTERN_NONE;
}

uint32_t function_index_add(struct function_index *index, uint32_t frame_id)
{
	const struct profile_frame *frame = profile_frame(index->profile, frame_id);
	uint32_t *known = frame->function != PROFILE_NONE
				  ? &index->by_function.items[frame->function]
			  : index->match != MATCH_SYMBOL ? &index->by_dso.items[frame->dso]
							 : &index->by_frame.items[frame_id];

	*known = *known ?: intern_function(index, frame) + 1;
	return (index->by_frame.items[frame_id] = *known) - 1;
}

bool function_index_bind(struct function_index *index, const struct profile *profile)
{
	index->profile = profile;
	index->by_frame.count = index->by_function.count = index->by_dso.count = 0;
	return array_extend(&index->by_frame, profile->frames.count) &&
	       array_extend(&index->by_function, profile->functions.count) &&
	       array_extend(&index->by_dso, profile->dsos.count);
}

uint32_t *function_stacks_add(struct stack_table *into, struct function_index *index)
{
	const struct stack_table *stacks = &index->profile->stacks;
	SCOPED_FREE uint32_t *functions =
		calloc(index->profile->frames.count + 1, sizeof *functions);

	for (size_t stack = 1; functions && stack < stacks->nodes.count; stack++) {
		uint32_t frame = stacks->nodes.items[stack].frame;

		if ((functions[frame] = function_of(index, frame)) == INTERN_NONE)
			return NULL;
	}
	return functions ? stack_table_merge(into, stacks, functions) : NULL;
}

void function_index_free(struct function_index *index)
{
	array_free(&index->all);
	intern_free(&index->keys);
	intern_free(&index->dso_names);
	buffer_free(&index->key);
	array_free(&index->by_frame);
	array_free(&index->by_function);
	array_free(&index->by_dso);
}
