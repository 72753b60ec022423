#include "analysis/machine.h"

void machine_free(struct machine *machine)
{
	if (!machine)
		return;
	offcpu_free(&machine->offcpu);
	deferred_free(&machine->deferred);
	map_free(&machine->counters);
	scope_leave(machine->scope);
	symbolizer_put(machine->symbolizer);
	free(machine);
}

/* Files share the frames that were found for each other, unless they bring their own symbols. */
static struct symbolizer *symbolizer_for(struct machine *machine,
					 struct symbolizer_context *context,
					 const struct input *input, const struct metadata *metadata,
					 struct reel_error *err)
{
	if (input->info.has_symbols || input->is_stream)
		return symbolizer_new(context, machine->run, metadata, err);
	if (!machine->symbolizer)
		machine->symbolizer = symbolizer_new(context, machine->run, metadata, err);
	return machine->symbolizer ? symbolizer_get(machine->symbolizer) : NULL;
}

struct process_scope *machine_scope_for(struct machine *machine, struct symbolizer_context *context,
					const struct input *input, const struct metadata *metadata,
					struct reel_error *err)
{
	if (input->inherits && machine->scope)
		return scope_join(machine->scope);
	struct symbolizer *symbolizer = symbolizer_for(machine, context, input, metadata, err);

	scope_leave(machine->scope);
	machine->scope = symbolizer ? scope_new(machine->run, symbolizer, metadata, err) : NULL;
	if (!machine->scope)
		return NULL;
	machine->scope->index = machine->scope_count++;
	return scope_join(machine->scope);
}

bool machine_read_counter(struct machine *machine, uint64_t id, int32_t tid, uint64_t value,
			  uint64_t *rise)
{
	union map_value *last = map_insert(&machine->counters, hash_pair(id, tid));

	if (!last)
		return false;
	/* A count that fell has begun again, in a new thread with an old tid. */
	*rise = value - (value >= last->number ? last->number : 0);
	last->number = value;
	return true;
}

/* Our files say how far they reach and restate the waits that are under way, so the next one opens
 * before this one ends. If none has, there is a gap, and no wait may span it. */
bool machine_end_file(struct machine *machine, uint64_t reach, struct reel_error *err)
{
	bool is_last = !--machine->open_files && !machine->unopened_files;

	machine->reach = MAX(machine->reach, reach);
	if (is_last || (!machine->open_files && machine->reach)) {
		if (!offcpu_end_all(&machine->offcpu, MAX(machine->now, machine->reach), err))
			return false;
		machine->first_time = 0;
	}
	return !is_last || deferred_release_all(&machine->deferred, err);
}
