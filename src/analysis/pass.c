#include "analysis/pass.h"

#include "analysis/deferred.h"
#include "analysis/offcpu.h"
#include "analysis/presymbolize.h"
#include "format/event_ids.h"
#include "format/ext_record.h"
#include "format/feature_values.h"
#include "format/loss.h"
#include "symbol/embedded/embedded.h"
#include "symbol/jit/jit.h"

enum {
	/* Where few records are kept, a batch would otherwise hold a great many blocks. */
	BYTES_BETWEEN_FLUSHES = 4 * MIB,
	EXITS_BETWEEN_SWEEPS = 1024,
	MAX_EVENT_UPDATES = 256, /* each takes time for every event and tracepoint */
};

#define LIFE_AFTER_EXIT NS_PER_SECOND

struct pass {
	struct pass_options o;
	const struct metadata *metadata;
	struct process_table table;
	size_t exits_for_sweep;
	struct deferred deferred;
	struct waits waits;
	struct map counters;	   /* the last value read, by id, or by id and thread */
	struct resolver *surveyor; /* for a sink that rewrites */
	bool events_are_stale;
	bool needs_threads; /* else all records share one, and the table does not grow */
	unsigned event_updates;
	uint64_t first_time, now, bytes_since_flush;
	uint64_t clock; /* as the recorder last told it, which is ahead of `now` */
	struct loss loss;
};

static bool needs_maps(const struct pass *p)
{
	return !p->o.sink->no_symbols || p->o.filter->looks_at_leaves;
}

static bool tell_of_events(struct pass *p, struct reel_error *err)
{
	const struct profile_sink *sink = p->o.sink;
	const char *arch = metadata_arch(p->metadata);

	p->o.naming->arch = arch ? unwind_arch_named(arch) : UNWIND_UNSUPPORTED;
	p->events_are_stale = false;
	p->needs_threads = needs_maps(p) || p->o.filter->looks_at_threads ||
			   p->o.analysis->time_kind != TIME_CPU || p->o.events->defers_callchains;
	return !sink->events_changed || sink->events_changed(sink->context, err);
}

static bool update_events(struct pass *p, struct reel_error *err)
{
	if (++p->event_updates > MAX_EVENT_UPDATES)
		return fail(err, REEL_UNSUPPORTED,
			    "%s: its events change more than %d times among its samples",
			    reader_info(p->o.reader)->name, MAX_EVENT_UPDATES);
	return batches_drain(p->o.batches, err) && events_update(p->o.events, p->metadata, err) &&
	       tell_of_events(p, err);
}

static bool take_build_ids(struct pass *p, struct reel_error *err)
{
	struct dso_table *dsos = &p->o.naming->dsos;
	bool came_late = false;

	if (p->surveyor)
		resolver_forget_maps(p->surveyor);
	return dso_table_take_build_ids(dsos, &came_late, err) &&
	       (!came_late || (batches_drain(p->o.batches, err) &&
			       dso_table_reattach(dsos, &p->table.files, err)));
}

static inline bool resolve_thread(struct pass *p, struct entry *entry, int32_t pid, int32_t tid,
				  struct reel_error *err)
{
	if (!p->needs_threads)
		pid = tid = -1;
	struct task *task = process_table_find(&p->table, pid, tid)
				    ?: process_table_get(&p->table, pid, tid, err);

	if (!task)
		return false;
	entry->thread = task->thread;
	entry->maps = task->process->maps;
	entry->kernel = p->table.kernel;
	return true;
}

/* The last stage but one, for samples and waits. */
static bool send_sample(void *context, const struct entry *entry, struct reel_error *err)
{
	struct pass *p = context;

	if (unlikely(p->o.events->defers_callchains))
		return deferred_take_sample(&p->deferred, entry, err);
	return batches_take(p->o.batches, entry, err);
}

static bool weigh_in_time(struct pass *p, struct entry *entry, const struct perf_event_attr *attr,
			  struct reel_error *err)
{
	if (is_clock_event(attr))
		return true;
	if (!waits_take_time_run(&p->waits, entry, &entry->weight, err))
		return false;
	if (!entry->weight && attr->freq && attr->sample_freq)
		entry->weight = NS_PER_SECOND / attr->sample_freq;
	entry->weight = entry->weight ?: 1;
	return true;
}

static inline bool route_sample(struct pass *p, struct entry *entry, const struct event *source,
				struct reel_error *err)
{
	const struct input_event *input = &p->o.events->by_index.items[source->index];

	entry->event = input->event;
	if (unlikely(input->role != ROLE_SAMPLES)) {
		if (input->role == ROLE_NONE)
			return true;
		if (input->role == ROLE_WAIT_STACKS)
			return waits_take_stack(&p->waits, entry, err);
		if (!weigh_in_time(p, entry, &source->attr, err))
			return false;
	}
	return !time_ranges_hold(&p->o.filter->times, entry->time) || send_sample(p, entry, err);
}

/* Each counter that the sample read is a sample of its own, weighed by its rise. */
static bool take_counters(struct pass *p, struct entry *entry, struct reel_error *err)
{
	const struct event *leader = entry->record.event;
	const struct perf_event_attr *attr = &leader->attr;
	struct sample sample;

	if (!sample_decode(&entry->record, &sample))
		return route_sample(p, entry, leader, err);
	for (size_t i = 0; i < read_value_count(attr, &sample.read_values); i++) {
		struct read_value read = read_value_at(attr, &sample.read_values, i);
		const struct event *member = metadata_event_of(p->metadata, read.id);
		union map_value *last = map_insert(
			&p->counters, hash_pair(read.id, attr->inherit ? sample.tid : 0));

		if (!last)
			return fail_no_memory(err);
		/* A count that fell began again, in a new thread with an old id. */
		entry->weight = read.value - (read.value >= last->number ? last->number : 0);
		last->number = read.value;
		entry->counter = i + 1;
		if (member && member->index < p->o.events->by_index.count && entry->weight &&
		    !route_sample(p, entry, member, err))
			return false;
	}
	return true;
}

static inline bool resolve_sample_thread(struct pass *p, const struct record *record,
					 struct entry *entry, struct reel_error *err)
{
	const struct perf_event_attr *attr = &record->event->attr;
	size_t tid_at = RECORD_HEADER_SIZE + (attr->sample_type & PERF_SAMPLE_IDENTIFIER ? 8 : 0) +
			(attr->sample_type & PERF_SAMPLE_IP ? 8 : 0);
	int32_t pid = -1, tid = -1;

	if (likely(attr->sample_type & PERF_SAMPLE_TID && tid_at + 8 <= record->size)) {
		pid = load_u32(record->bytes + tid_at, record->swap);
		tid = load_u32(record->bytes + tid_at + 4, record->swap);
	}
	return resolve_thread(p, entry, pid, tid, err);
}

static inline bool take_sample(struct pass *p, const struct record *record, struct reel_error *err)
{
	const struct perf_event_attr *attr = &record->event->attr;
	bool has_counters =
		attr->sample_type & PERF_SAMPLE_READ && attr->read_format & PERF_FORMAT_ID;
	struct entry own, *entry = unlikely(has_counters) ? &own : batches_next(p->o.batches);

	entry->record = *record;
	entry->time = unlikely(time_is_sentinel(record->time)) && !p->o.sink->with_sentinel_times
			      ? p->now
			      : record->time;
	entry->deferred = NULL;
	entry->weight = entry->counter = 0;
	entry->is_sample = true;
	entry->state = THREAD_RUNNING;
	if (!resolve_sample_thread(p, record, entry, err))
		return false;
	return unlikely(has_counters) ? take_counters(p, entry, err)
				      : route_sample(p, entry, record->event, err);
}

/* Follows a failure. Damage is noted, and reading goes on. */
static bool continue_if_corrupt(struct pass *p, const struct reel_error *err)
{
	struct reel_error *damage = &p->o.findings->damage;

	if (err->status != REEL_CORRUPT)
		return false;
	if (damage->status == REEL_OK)
		*damage = *err;
	return true;
}

static bool apply_sideband(struct pass *p, const struct record *record, struct reel_error *err)
{
	if (!p->needs_threads)
		return true;
	if (!needs_maps(p) && (record->type == RECORD_MMAP || record->type == RECORD_MMAP2 ||
			       record->type == RECORD_KSYMBOL))
		return true;
	return process_table_apply(&p->table, record, err) || continue_if_corrupt(p, err);
}

static bool take_names(struct pass *p, const struct record *record, struct reel_error *err)
{
	struct ext_record ext;

	if (!ext_record_decode(record, &ext) || ext.kind != EXT_NAMES)
		return true;
	if (ext.version != EMBEDDED_SYMTAB_VERSION) {
		fail(err, REEL_UNSUPPORTED, "the embedded names are of a newer format");
		return advise(err, "use a newer perfreel");
	}
	if (binaries_read_embedded_page(p->o.naming->dsos.binaries, ext.body, err))
		return true;
	err->offset = record->offset;
	return continue_if_corrupt(p, err);
}

static bool notice_jitdump(struct pass *p, const struct record *record, struct reel_error *err)
{
	struct mmap_record mmap;

	if (!needs_maps(p) || !mmap_decode(record, &mmap) || !path_is_jitdump(mmap.path))
		return true;
	struct jit *jit = binaries_jit(p->o.naming->dsos.binaries, mmap.pid, err);

	return jit && batches_drain(p->o.batches, err) &&
	       jit_announce_dump(jit, mmap.path, record->time, err);
}

static void reap_exited(struct pass *p)
{
	if (p->table.exited < p->exits_for_sweep)
		return;
	process_table_forget(&p->table, p->now - MIN(p->now, LIFE_AFTER_EXIT));
	p->exits_for_sweep = p->table.exited + MAX(EXITS_BETWEEN_SWEEPS, p->table.tasks.count / 4);
}

static bool take_exit(struct pass *p, struct entry entry, struct reel_error *err)
{
	struct task_record exit;

	if (!task_decode(&entry.record, &exit) ||
	    !process_table_find(&p->table, exit.pid, exit.tid))
		return true;
	return resolve_thread(p, &entry, exit.pid, exit.tid, err) &&
	       waits_take_exit(&p->waits, &entry, err) &&
	       deferred_release(&p->deferred, entry.thread, NULL, err);
}

static bool take_switch(struct pass *p, const struct entry *entry, struct reel_error *err)
{
	struct task *task = process_table_find(&p->table, entry->thread->pid, entry->thread->tid);

	return p->o.analysis->time_kind == TIME_CPU || task->has_exited ||
	       waits_take_switch(&p->waits, entry, task->start_time ? 0 : p->first_time, err);
}

/* Whose record it is. One that a recorder made up has no real trailer, but names its thread. */
static bool resolve_record_thread(struct pass *p, struct entry *entry, struct reel_error *err)
{
	const struct record *record = &entry->record;
	struct cursor body = record_body(record);
	struct sample sample_id;

	if (!record->event || !sample_id_decode(record, &sample_id))
		sample_id.pid = sample_id.tid = -1;
	if (!record->time && (record->type == RECORD_COMM || record->type == RECORD_MMAP ||
			      record->type == RECORD_MMAP2)) {
		int32_t pid = take_u32(&body), tid = take_u32(&body);

		if (process_table_find(&p->table, pid, tid))
			return resolve_thread(p, entry, pid, tid, err);
	}
	return resolve_thread(p, entry, sample_id.pid, sample_id.tid, err);
}

static void take_clock(struct pass *p, const struct record *record)
{
	struct ext_record ext;

	if (ext_record_decode(record, &ext) && ext.kind == EXT_CLOCK)
		p->clock = take_u64(&ext.body);
}

static bool act_on_record(struct pass *p, const struct entry *entry, struct reel_error *err)
{
	const struct record *record = &entry->record;

	switch (record->type) {
	case RECORD_MMAP:
	case RECORD_MMAP2:
		return notice_jitdump(p, record, err);
	case RECORD_EXIT:
		return take_exit(p, *entry, err);
	case RECORD_SWITCH:
	case RECORD_SWITCH_CPU_WIDE:
		return take_switch(p, entry, err);
	case RECORD_CALLCHAIN_DEFERRED:
		return deferred_release(&p->deferred, entry->thread, entry, err);
	case RECORD_FINISHED_ROUND:
		take_clock(p, record);
		loss_add(&p->loss, record);
		return take_names(p, record, err);
	case RECORD_ATTR:
	case RECORD_EVENT_TYPE:
	case RECORD_EVENT_UPDATE:
	case RECORD_FEATURE:
	case RECORD_TRACING_DATA:
		p->events_are_stale = true;
		return true;
	default:
		loss_add(&p->loss, record);
		return true;
	}
}

static bool sink_wants(const struct pass *p, const struct entry *entry)
{
	const struct filter *filter = p->o.filter;

	if (!p->o.sink->add_record && !p->o.sink->format_record)
		return false;
	if (entry->time && !time_ranges_hold(&filter->times, entry->time))
		return false;
	return !filter->looks_at_threads || entry->record.type == RECORD_LOST ||
	       filter_takes_thread(filter, entry->thread);
}

static bool take_record(struct pass *p, const struct record *record, struct reel_error *err)
{
	struct entry entry = { .record = *record, .time = record->time };

	if (record->event)
		entry.event = p->o.events->by_index.items[record->event->index].event;
	if (!apply_sideband(p, record, err) || !resolve_record_thread(p, &entry, err) ||
	    !act_on_record(p, &entry, err))
		return false;
	/* Holding the maps would make each mapping copy a part of them. */
	entry.maps = entry.kernel = NULL;
	if (sink_wants(p, &entry) && !batches_take(p->o.batches, &entry, err))
		return false;
	reap_exited(p);
	return !p->o.is_stream || record->type != RECORD_FINISHED_ROUND ||
	       batches_flush(p->o.batches, err);
}

static bool take_for_rewriting(struct pass *p, const struct record *record, struct reel_error *err)
{
	const struct profile_sink *sink = p->o.sink;
	bool is_sample = record->type == RECORD_SAMPLE && record->event;
	struct entry entry = { .record = *record, .time = record->time };
	struct callers callers;
	struct sample fields;

	if (record->event)
		entry.event = p->o.events->by_index.items[record->event->index].event;
	if (is_sample ? !resolve_sample_thread(p, record, &entry, err)
		      : !take_record(p, record, err) || !resolve_record_thread(p, &entry, err))
		return false;
	resolver_enter(p->surveyor, &entry);
	is_sample = survey_record(p->surveyor, &entry, &fields, &callers);
	return resolver_check(p->surveyor, err) &&
	       sink->rewrite(sink->context, record, is_sample ? &fields : NULL,
			     is_sample ? &callers : NULL, err);
}

static bool flush_and_report_progress(struct pass *p, struct reel_error *err)
{
	uint64_t done, total;

	p->bytes_since_flush = 0;
	if (p->o.analysis->progress) {
		reader_progress(p->o.reader, &done, &total);
		p->o.analysis->progress(done, total);
	}
	return batches_flush(p->o.batches, err);
}

static inline bool take(struct pass *p, const struct record *record, struct reel_error *err)
{
	bool is_sample = record->type == RECORD_SAMPLE && record->event;

	if (unlikely((p->events_are_stale && is_sample) ||
		     (record->event && record->event->index >= p->o.events->by_index.count)) &&
	    !update_events(p, err))
		return false;
	if (unlikely(dso_table_have_new_build_ids(&p->o.naming->dsos)) && !take_build_ids(p, err))
		return false;
	if (likely(!time_is_sentinel(record->time))) {
		p->first_time = p->first_time ?: record->time;
		p->now = MAX(p->now, record->time);
	}
	p->bytes_since_flush += record->size;
	if (unlikely(p->bytes_since_flush > BYTES_BETWEEN_FLUSHES) &&
	    !flush_and_report_progress(p, err))
		return false;
	if (unlikely(p->surveyor))
		return take_for_rewriting(p, record, err);
	return likely(is_sample) ? take_sample(p, record, err) : take_record(p, record, err);
}

static bool take_all(struct pass *p, struct reel_error *err)
{
	const struct record *record;

	if (!tell_of_events(p, err))
		return false;
	while ((record = reader_next(p->o.reader)))
		if (!take(p, record, err))
			return false;
	return waits_end_all(&p->waits, MAX(p->now, p->clock), err) &&
	       deferred_release_all(&p->deferred, err) && batches_drain(p->o.batches, err);
}

static void add_findings(const struct pass *p, struct findings *findings)
{
	findings->lost += lost_samples(&p->loss);
	findings->lost_sideband += p->loss.sideband;
	findings->lost_tracing_data |= metadata_lost_tracing_data(p->metadata);
	findings->switches += p->waits.switches;
	findings->waits_with_stack += p->waits.with_stack;
	findings->waits_without_stack += p->waits.without_stack;
	array_for (event, &p->metadata->events)
		findings->cannot_unwind |= !p->o.sink->no_symbols &&
					   (*event)->attr.sample_type & PERF_SAMPLE_STACK_USER &&
					   p->o.naming->arch == UNWIND_UNSUPPORTED;
}

bool pass_run(const struct pass_options *options, struct reel_error *err)
{
	struct pass p = {
		.o = *options,
		.metadata = reader_metadata(options->reader),
		.exits_for_sweep = EXITS_BETWEEN_SWEEPS,
		.deferred.outlet = { batches_take, options->batches },
		.waits = { { send_sample, &p }, &options->events->time, &options->filter->times },
	};
	struct mapped_file_hooks hooks = dso_table_begin_input(&options->naming->dsos, p.metadata);

	process_table_init(&p.table, &hooks);
	bool ok = (!options->sink->rewrite || (p.surveyor = resolver_new(options->naming, err))) &&
		  take_all(&p, err);

	if (!ok)
		batches_stop(options->batches);
	add_findings(&p, options->findings);
	resolver_free(p.surveyor);
	waits_free(&p.waits);
	deferred_free(&p.deferred);
	map_free(&p.counters);
	process_table_free(&p.table);
	return ok;
}
