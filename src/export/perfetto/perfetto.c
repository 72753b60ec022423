#include "export/perfetto/perfetto.h"

#include "analysis/sample_stream.h"
#include "analysis/wait_cause.h"
#include "export/perfetto/ftrace.h"
#include "export/perfetto/packets.h"
#include "export/perfetto/samples.h"
#include "export/perfetto/tracks.h"
#include "format/offcpu_events.h"

enum { WRITE_SIZE = 256 * KIB, MAX_INTERNED_SIZE = 8 * MIB, ORDER_BYTES = 24 * MIB };

/* What a worker makes of a record. Its ftrace event follows, and then the body of its mark. */
struct piece_header {
	uint32_t generic_size;
	bool has_sched_event; /* which comes first */
};

struct perfetto {
	struct sched_decoder decoder;
	struct run_queues queues;
	struct buffer text;
	struct ftrace_writer ftrace;
	struct thread_tracks tracks;
	ARRAY(struct sample_sequence) sequences; /* by event */
	uint64_t last_time;
};

static void perfetto_free(struct perfetto *p)
{
	sched_decoder_free(&p->decoder);
	array_free(&p->queues.by_cpu);
	buffer_free(&p->text);
	ftrace_free(&p->ftrace);
	tracks_free(&p->tracks);
	array_for (sequence, &p->sequences)
		sample_sequence_free(sequence);
	array_free(&p->sequences);
}

bool perfetto_prepare(struct analysis_options *options, struct reel_error *err)
{
	options->with_off_cpu_event = options->shows_sideband = true;
	options->order_bytes = ORDER_BYTES;
	if (options->time_kind == TIME_CPU)
		return true;
	fail(err, REEL_INVALID, "a Perfetto trace has CPU samples and waits together");
	return advise(err, "leave out --time-kind");
}

static bool bind_perfetto_events(void *context, const event_list *events, struct reel_error *err)
{
	struct perfetto *p = context;

	return sched_decoder_bind(&p->decoder, events, err) &&
	       (array_extend(&p->sequences, events->count) || fail_no_memory(err));
}

static bool is_tracepoint_event(const struct stream_event *event)
{
	return event->attr.type == PERF_TYPE_TRACEPOINT;
}

static bool gives_waits(const struct perfetto *p, const struct stream_event *event)
{
	enum sched_action action = sched_action_of(&p->decoder, event);

	return action == SCHED_ACTION_STACK ||
	       (action == SCHED_ACTION_SWITCH && event->has_stacks && !p->decoder.has_stack_event);
}

/* The scheduler's are too many to be marks, and the threads' states show them. */
static bool gives_marks(const struct perfetto *p, const struct stream_event *event)
{
	return is_tracepoint_event(event) && (strcmp(event->name, OFF_CPU_WAKER_EVENT) == 0 ||
					      (!p->decoder.by_event.items[event->id].format.kind &&
					       !sched_action_of(&p->decoder, event)));
}

static bool has_no_use_for_frames(void *context, const struct stream_event *event)
{
	return is_tracepoint_event(event) && !gives_waits(context, event) &&
	       !(event->has_stacks && gives_marks(context, event));
}

static void format_reason(UNUSED void *context, const struct frame *frame, struct buffer *out)
{
	if (frame->function && frame->dso->info.kind == CODE_KERNEL)
		put_text(out, wait_reason_in(frame->function->name) ?: "");
}

static void format_piece(void *context, const struct resolved_sample *sample,
			 const struct sample_details *details, struct buffer *out)
{
	const struct perfetto *p = context;
	struct piece_header header = { 0 };
	struct sched_event event;
	size_t start = out->size;

	if (!is_tracepoint_event(sample->event) && !sched_action_of(&p->decoder, sample->event))
		return;
	header.has_sched_event = sched_decode_sample(&p->decoder, sample, details->fields, &event);
	put_bytes(out, &header, sizeof header);
	if (header.has_sched_event)
		put_bytes(out, &event, sizeof event);
	if ((!event.action || event.action == SCHED_ACTION_MIGRATE ||
	     event.action == SCHED_ACTION_RUNTIME) &&
	    !is_off_cpu_helper(sample->event->name)) {
		size_t before = out->size;

		put_generic_event(out, sample, details->fields);
		header.generic_size = out->size - before;
	}
	if (gives_waits(p, sample->event))
		put_wait_body(out, &sample->stack);
	else if (gives_marks(p, sample->event))
		put_mark_body(out, sample, details->fields);
	if (!out->failed)
		memcpy(out->data + start, &header, sizeof header);
}

static void add_sched_event(struct perfetto *p, const struct sched_event *event)
{
	struct sched_event whole;

	p->text.failed |= !run_queues_follow(&p->queues, &p->decoder, event, &whole);
	tracks_follow(&p->tracks, event);
	if (whole.action)
		ftrace_add(&p->ftrace, &whole);
	if (event->action != SCHED_ACTION_EXIT)
		ftrace_add(&p->ftrace, event);
}

static void add_piece(struct perfetto *p, const struct resolved_sample *sample,
		      struct thread_track *track)
{
	struct cursor text = sample->text;
	struct piece_header header;
	struct sched_event event;

	memcpy(&header, take_bytes(&text, sizeof header), sizeof header);
	if (header.has_sched_event)
		memcpy(&event, take_bytes(&text, sizeof event), sizeof event);
	if (header.generic_size)
		ftrace_add_generic(&p->ftrace, sample->cpu, take_part(&text, header.generic_size));
	struct cursor body = take_part(&text, cursor_left(&text));

	if (track && body.size && gives_waits(p, sample->event)) {
		track->next_wait.size = 0;
		put_bytes(&track->next_wait, body.data, body.size);
	} else if (track && body.size) {
		track_add_mark(&p->tracks, track, sample->time, body);
	}
	if (header.has_sched_event)
		add_sched_event(p, &event);
}

static void add_perf_sample(struct perfetto *p, const struct resolved_sample *sample)
{
	size_t interned = 0;

	put_perf_sample(&p->text, &p->sequences.items[sample->event->index], sample);
	array_for (sequence, &p->sequences)
		interned += sample_sequence_size(sequence);
	if (interned > MAX_INTERNED_SIZE)
		array_for (sequence, &p->sequences)
			sample_sequence_forget(sequence);
}

/* A fork gives a new thread its parent, and a thread is described before it exits. */
static void add_sideband_to_trace(struct perfetto *p, const struct resolved_sample *sideband)
{
	struct sched_event event;
	bool has_event = sched_decode_sideband(sideband, &event);
	bool is_fork = has_event && event.action == SCHED_ACTION_FORK;

	if (is_fork)
		add_sched_event(p, &event);
	track_of_thread(&p->tracks, sideband->thread, sideband->time);
	if (has_event && !is_fork)
		add_sched_event(p, &event);
}

static void add_to_trace(struct perfetto *p, const struct resolved_sample *sample)
{
	p->last_time = MAX(p->last_time, sample->time);
	if (sample->kind == SAMPLE_SIDEBAND)
		return add_sideband_to_trace(p, sample);
	struct thread_track *track = track_of_thread(&p->tracks, sample->thread, sample->time);
	bool is_read = attr_reads_counters(&sample->record->event->attr);

	ftrace_see(&p->ftrace, sample->cpu, sample->thread->tid, sample->time);
	/* The switch that brought it back may be another task's event, which was not recorded. */
	if (track && !p->decoder.has_switch_records)
		track_end_wait(&p->tracks, track, sample->time);
	if (track && is_read)
		track_add_count(&p->tracks, track, sample);
	if (sample->text.size)
		add_piece(p, sample, track);
	else if (!is_read || sample->event->attr.sample_period)
		add_perf_sample(p, sample);
}

/* The bits of a switch's state depend on the kernel's release. They last changed in 4.14. */
static void begin_trace(struct buffer *b, const struct metadata *metadata)
{
	size_t packet = begin_packet(b, 0, MAIN_SEQUENCE);

	put_proto_number(b, PACKET_FLAGS, SEQUENCE_CLEARED);
	size_t system = proto_begin(b, PACKET_SYSTEM), utsname = proto_begin(b, 1);

	put_proto_string(b, 1, "Linux");
	put_proto_string(b, 3, metadata_string(metadata, FEATURE_OSRELEASE) ?: "4.14");
	put_proto_string(b, 4, metadata_string(metadata, FEATURE_ARCH) ?: "");
	proto_end(b, utsname);
	proto_end(b, system);
	proto_end(b, packet);
}

bool perfetto_export(struct analysis *analysis, struct output_file *out, struct reel_error *err)
{
	SCOPED(perfetto_free)
	struct perfetto p = { .ftrace.out = &p.text, .tracks = { &p.text, &p.ftrace } };
	const struct sample_needs needs = {
		.unresolved = UNRESOLVED_IF_MAPPED,
		.unnamed_functions = true,
		.sideband = true,
		.formatter = { .context = &p,
			       .sample = format_piece,
			       .frame = format_reason,
			       .events_changed = bind_perfetto_events,
			       .skips_frames = has_no_use_for_frames },
	};

	if (!check_one_boot(analysis, "a Perfetto trace", err))
		return false;
	SCOPED(sample_stream_cleanup)
	struct sample_stream *stream = sample_stream_open(analysis, &needs, err);

	if (!stream)
		return false;
	begin_trace(&p.text, analysis_metadata(analysis));
	for (const struct resolved_sample *sample; (sample = sample_stream_next(stream));) {
		add_to_trace(&p, sample);
		if ((p.text.size > WRITE_SIZE || p.text.failed) &&
		    !output_file_flush(out, &p.text, err))
			return false;
	}
	if (!sample_stream_finish(stream, err))
		return false;
	tracks_finish(&p.tracks, p.last_time);
	ftrace_flush(&p.ftrace);
	if (p.queues.switches_without_cpu)
		notify(&analysis->options.notices, NOTICE_WARNING,
		       "the trace has no schedule, because the context switches name no CPU; "
		       "record "
		       "with --sample-cpu");
	return output_file_flush(out, &p.text, err);
}
