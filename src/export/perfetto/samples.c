#include "export/perfetto/samples.h"

#include "analysis/sched_events.h"
#include "export/perfetto/packets.h"

enum {
	INTERNED_FUNCTION = 5,
	INTERNED_FRAME = 6,
	INTERNED_STACK = 7,
	INTERNED_BUILD_ID = 16,
	INTERNED_PATH = 17,
	INTERNED_MAPPING = 19,
};

enum { MODE_KERNEL = 1, MODE_USER = 2 };

static void put_definition(struct buffer *b, uint32_t table, uint32_t id, const void *bytes,
			   size_t size)
{
	size_t entry = proto_begin(b, table);

	put_proto_number(b, 1, id);
	put_proto_bytes(b, 2, bytes, size);
	proto_end(b, entry);
}

static uint32_t define_name(struct buffer *b, struct sample_sequence *s, const char *name)
{
	size_t known = s->names.entries.count;
	uint32_t number = intern_add(&s->names, name, strlen(name));

	b->failed |= number == INTERN_NONE;
	if (number == known)
		put_definition(b, INTERNED_FUNCTION, number + 1, name, strlen(name));
	return number + 1;
}

/* Returns whether the serial number is new. */
static bool find_id(struct buffer *b, struct map *ids, uint32_t serial, uint32_t *id)
{
	union map_value *slot = map_insert(ids, serial);
	bool is_new = slot && !slot->number;

	b->failed |= !slot;
	*id = is_new ? (slot->number = ids->count) : slot ? slot->number : 0;
	return is_new;
}

/* A mapping's path and build-id have its own id. Perfetto puts a slash before the path. */
static uint32_t define_mapping(struct buffer *b, struct sample_sequence *s, const struct dso *dso)
{
	const char *path = dso->info.path + (*dso->info.path == '/');
	uint32_t id;

	if (!find_id(b, &s->mappings, dso->serial, &id))
		return id;
	put_definition(b, INTERNED_PATH, id, path, strlen(path));
	put_definition(b, INTERNED_BUILD_ID, id, dso->info.build_id.bytes, dso->info.build_id.size);
	size_t mapping = proto_begin(b, INTERNED_MAPPING);

	put_proto_number(b, 1, id);
	put_proto_number(b, 2, id);
	put_proto_number(b, 7, id);
	proto_end(b, mapping);
	return id;
}

static uint32_t define_frame(struct buffer *b, struct sample_sequence *s, const struct frame *frame)
{
	uint32_t id;

	if (!find_id(b, &s->frames, frame->serial, &id))
		return id;
	uint32_t name = define_name(b, s, frame->function ? frame->function->name : "[unknown]");
	uint32_t mapping = define_mapping(b, s, frame->dso);
	size_t entry = proto_begin(b, INTERNED_FRAME);

	put_proto_number(b, 1, id);
	put_proto_number(b, 2, name);
	put_proto_number(b, 3, mapping);
	put_proto_number(b, 4, frame->elf_address ?: frame->offset);
	proto_end(b, entry);
	return id;
}

static uint32_t define_stack(struct buffer *b, struct sample_sequence *s, const struct stack *stack)
{
	size_t known = s->stacks.entries.count;

	if ((b->failed |= !array_reserve(&s->key, stack->depth)))
		return 0;
	for (uint32_t i = 0; i < stack->depth; i++)
		s->key.items[i] = stack->frames[i]->serial;
	uint32_t number = intern_add(&s->stacks, s->key.items, stack->depth * sizeof(uint32_t));

	b->failed |= number == INTERN_NONE;
	if (number != known)
		return number + 1;
	size_t interned = proto_begin(b, PACKET_INTERNED);

	for (uint32_t i = 0; i < stack->depth; i++)
		s->key.items[i] = define_frame(b, s, stack->frames[stack->depth - 1 - i]);
	size_t entry = proto_begin(b, INTERNED_STACK);

	put_proto_number(b, 1, number + 1);
	for (uint32_t i = 0; i < stack->depth; i++)
		put_proto_number(b, 2, s->key.items[i]);
	proto_end(b, entry);
	proto_end(b, interned);
	s->stack_bytes += stack->depth * sizeof(uint32_t);
	return number + 1;
}

/* Without this packet's flag, Perfetto silently drops the sequence's samples. */
static void begin_sequence(struct buffer *b, const struct resolved_sample *sample)
{
	enum { DEFAULTS_OF_SAMPLES = 12, TIMEBASE = 1, PERIOD = 1, FREQUENCY = 2, NAME = 10 };
	const struct stream_event *event = sample->event;
	size_t packet = begin_packet(b, sample->time, FIRST_SAMPLE_SEQUENCE + event->index);

	put_proto_number(b, PACKET_FLAGS, SEQUENCE_CLEARED);
	size_t defaults = proto_begin(b, PACKET_DEFAULTS);
	size_t of_samples = proto_begin(b, DEFAULTS_OF_SAMPLES),
	       timebase = proto_begin(b, TIMEBASE);

	put_proto_number(b, event->attr.freq ? FREQUENCY : PERIOD, event->attr.sample_period);
	put_proto_string(b, NAME, event->name);
	proto_end(b, timebase);
	proto_end(b, of_samples);
	proto_end(b, defaults);
	proto_end(b, packet);
}

void put_perf_sample(struct buffer *b, struct sample_sequence *s,
		     const struct resolved_sample *sample)
{
	size_t cpu = sample->cpu > 0 && sample->cpu < MAX_SCHED_CPUS ? sample->cpu : 0;

	if ((b->failed |= !array_extend(&s->count_by_cpu, cpu + 1)))
		return;
	if (!s->has_begun)
		begin_sequence(b, sample);
	s->has_begun = true;
	size_t packet = begin_packet(b, sample->time, FIRST_SAMPLE_SEQUENCE + sample->event->index);
	uint32_t stack = define_stack(b, s, &sample->stack);

	put_proto_number(b, PACKET_FLAGS, SEQUENCE_NEEDS_STATE);
	size_t body = proto_begin(b, PACKET_SAMPLE);

	put_proto_number(b, 1, cpu);
	put_proto_number(b, 2, MAX(sample->thread->pid, 0));
	put_proto_number(b, 3, MAX(sample->thread->tid, 0));
	put_proto_number(b, 4, stack);
	put_proto_number(
		b, 5, sample->stack.leaf->dso->info.kind == CODE_KERNEL ? MODE_KERNEL : MODE_USER);
	put_proto_number(b, 6, s->count_by_cpu.items[cpu] += sample->weight);
	proto_end(b, body);
	proto_end(b, packet);
}

size_t sample_sequence_size(const struct sample_sequence *s)
{
	enum { ENTRY_SIZE = 48, NAME_SIZE = 160 };

	return s->stack_bytes + (s->stacks.entries.count + s->frames.count) * ENTRY_SIZE +
	       s->names.entries.count * NAME_SIZE;
}

void sample_sequence_forget(struct sample_sequence *s)
{
	intern_free(&s->names);
	intern_free(&s->stacks);
	map_free(&s->mappings);
	map_free(&s->frames);
	array_free(&s->key);
	*s = (struct sample_sequence){ .count_by_cpu = s->count_by_cpu };
}

void sample_sequence_free(struct sample_sequence *s)
{
	sample_sequence_forget(s);
	array_free(&s->count_by_cpu);
}
