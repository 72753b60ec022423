#include "analysis/advice.h"

#include "analysis/entry.h"

/* The kernel shortens the largest copy by the sample's other fields. */
enum { LARGEST_COPY = 60 * KIB - 8 };

static const struct {
	enum stack_end reason;
	const char *remedy;
} specials[END_IN_JIT_CODE] = {
	[END_OF_LIVE_COPY] = {
		STACK_COPY_TOO_SMALL,
		"record with a larger copy (--call-graph live,65528), and with a lower -F if "
		"events are then lost; or with frame pointers (--call-graph fp)",
	},
	[END_OF_LARGEST_COPY] = {
		STACK_COPY_TOO_SMALL,
		"the kernel copies no more than these 64 KiB; build with -fno-omit-frame-pointer "
		"and record with --call-graph fp",
	},
	[END_IN_BINARY_MISSED_LIVE] = {
		STACK_BINARY_MISSING,
		"it could not be read when the stack was unwound; record with --call-graph dwarf, "
		"which unwinds later, and give --symfs DIR or --debuginfod if it is still missing",
	},
	[END_AT_LIVE_DEPTH] = {
		STACK_TOO_DEEP,
		"record with --call-graph dwarf,65528, which keeps every frame that the copy holds",
	},
	[END_IN_READY_TO_RUN] = {
		STACK_BINARY_MISSING,
		"precompiled .NET code cannot be unwound; start it with 'record --jit', or with "
		"DOTNET_ReadyToRun=0",
	},
};

static void note_runtime(void *context, const struct mapping *mapping)
{
	enum jit_runtime *runtime = context, found = jit_runtime_of_path(mapping->file->path);

	*runtime = MAX(*runtime, found);
}

enum jit_runtime runtime_of_entry(const struct entry *entry)
{
	struct reel_error err;
	struct jit *jit = jit_table_get(entry->scope->jit, entry->thread->pid, &err);
	enum jit_runtime runtime = RUNTIME_UNKNOWN;

	if (!jit || !entry->maps || jit_recall_runtime(jit, &runtime))
		return runtime;
	mappings_visit(entry->maps->top, note_runtime, &runtime);
	jit_remember_runtime(jit, runtime);
	return runtime;
}

/* Our unwinder doubles the marker before the addresses that it stores. */
static bool was_unwound_earlier(const struct u64_array *chain)
{
	for (size_t i = 1; i < chain->count; i++)
		if (u64_at(chain, i - 1) == (uint64_t)PERF_CONTEXT_USER)
			return u64_at(chain, i) == (uint64_t)PERF_CONTEXT_USER;
	return false;
}

enum special_end special_end_of(const struct entry *entry, const struct sample *fields,
				const struct stack *stack)
{
	bool is_live = was_unwound_earlier(&fields->callchain);

	assert(stack->depth > 1);
	/* The pseudo frame that gives the reason comes after this one. */
	const struct profile_dso *last = &stack->frames[stack->depth - 2]->dso->info;

	switch (stack->end) {
	case STACK_COPY_TOO_SMALL:
		if (entry->record.event->attr.sample_stack_user >= LARGEST_COPY)
			return END_OF_LARGEST_COPY;
		return is_live ? END_OF_LIVE_COPY : SPECIAL_END_COUNT;
	case STACK_BINARY_MISSING:
		if (ends_with(last->path, ".dll") && runtime_of_entry(entry) == RUNTIME_DOTNET)
			return END_IN_READY_TO_RUN;
		return is_live ? END_IN_BINARY_MISSED_LIVE : SPECIAL_END_COUNT;
	case STACK_TOO_DEEP:
		return is_live ? END_AT_LIVE_DEPTH : SPECIAL_END_COUNT;
	case STACK_NO_UNWIND_DATA:
		/* V8's builtins are JIT code that was compiled into the binary. */
		if (last->kind == CODE_JIT || jit_runtime_of_path(last->path) == RUNTIME_NODE)
			return END_IN_JIT_CODE + runtime_of_entry(entry);
		return SPECIAL_END_COUNT;
	default:
		return SPECIAL_END_COUNT;
	}
}

enum stack_end special_end_reason(enum special_end special)
{
	return special < END_IN_JIT_CODE ? specials[special].reason : STACK_NO_UNWIND_DATA;
}

const char *special_end_remedy(enum special_end special)
{
	return special < END_IN_JIT_CODE ? specials[special].remedy
					 : jit_runtimes[special - END_IN_JIT_CODE].unwinding_remedy;
}
