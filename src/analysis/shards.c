#include "analysis/shards.h"

/* Each shard symbolizes its addresses anew and has to be merged, so a long series of small files is
 * not cut finer than this. */
enum { MAX_SHARDS = 64 };

static bool add_part(shard_list *shards, struct source_part part)
{
	struct shard *shard = &shards->items[shards->count - 1];

	shard->size += part.kind == PART_HEAD ? 0 : part.input->info.size;
	return array_push(&shard->parts, part);
}

static bool start_shard(shard_list *shards)
{
	return array_extend(shards, shards->count + 1);
}

static uint64_t total_size(const input_list *inputs)
{
	uint64_t size = 0;

	array_for (input, inputs)
		size += (*input)->info.size;
	return size;
}

/* No sample of the input is earlier. */
static uint64_t first_sample_time(const struct input *input)
{
	return input->info.has_span ? input->info.span.first : input->info.start;
}

/* Whether a shard can start with this input, when the samples of the run's files before it end at
 * `before` and those of the files after it start at `after`. */
static bool can_start_shard(const struct input *input, uint64_t before, uint64_t after)
{
	const struct time_range *span = &input->info.span;

	if (input->inherits || input->is_stream || !input->info.has_span || after <= before)
		return false;
	/* Rotated files overlap a little, because the rings are read one after another. Both shards
	 * then read the overlap, which pays only while it is small. */
	return span->first > before || (!input->is_followed && before < span->last &&
					before - span->first < (span->last - span->first) / 4);
}

static bool shard_run(shard_list *shards, const input_list *inputs, uint64_t min_size)
{
	SCOPED_FREE uint64_t *after = calloc(inputs->count, sizeof *after);
	uint64_t before = 0;

	if (!after || !start_shard(shards))
		return false;
	after[inputs->count - 1] = UINT64_MAX;
	for (size_t i = inputs->count - 1; i; i--)
		after[i - 1] = MIN(after[i], first_sample_time(inputs->items[i]));
	for (size_t i = 0; i < inputs->count; i++) {
		struct input *input = inputs->items[i];
		struct source_part part = { .input = input, .split = before };

		if (i && shards->items[shards->count - 1].size >= min_size &&
		    can_start_shard(input, before, after[i])) {
			part.kind = input->info.span.first <= before ? PART_HEAD : PART_WHOLE;
			if ((part.kind == PART_HEAD && !add_part(shards, part)) ||
			    !start_shard(shards))
				return false;
			part.kind = part.kind == PART_HEAD ? PART_TAIL : PART_WHOLE;
		}
		if (!add_part(shards, part))
			return false;
		before = input->info.has_span ? MAX(before, input->info.span.last) : UINT64_MAX;
	}
	return true;
}

/* Counters, waits and deferred callchains run on from each file to the next. */
static bool is_sequential(const struct analysis *analysis, const struct run *run)
{
	return analysis->options.time_kind != TIME_CPU || run->info.reads_counters ||
	       run->info.defers_callchains;
}

bool shard_recordings(shard_list *shards, const struct analysis *analysis)
{
	const input_list *recordings = &analysis->inputs.recordings;
	SCOPED_FREE input_list *by_run = calloc(analysis->inputs.runs.count, sizeof *by_run);
	uint64_t min_size = total_size(recordings) / MAX_SHARDS;
	bool ok = by_run;

	array_for (input, recordings)
		ok = ok && array_push(&by_run[(*input)->run->index], *input);
	for (size_t i = 0; by_run && i < recordings->count; i++) {
		const struct run *run = recordings->items[i]->run;
		input_list *inputs = &by_run[run->index];

		ok = ok && (!inputs->count ||
			    shard_run(shards, inputs,
				      is_sequential(analysis, run) ? UINT64_MAX : min_size));
		array_free(inputs);
	}
	return ok && (shards->count || start_shard(shards));
}

bool shard_profiles(shard_list *shards, const struct analysis *analysis, unsigned count)
{
	const input_list *profiles = &analysis->inputs.profiles;
	uint64_t share = total_size(profiles) / count + 1;

	array_for (input, profiles)
		if (((!shards->count || shards->items[shards->count - 1].size >= share) &&
		     !start_shard(shards)) ||
		    !add_part(shards, (struct source_part){ .input = *input }))
			return false;
	return true;
}

void shards_free(shard_list *shards)
{
	array_for (shard, shards)
		array_free(&shard->parts);
	array_free(shards);
}
