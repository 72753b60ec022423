#include "export/ctf/payload.h"

/* The kernel's limit on a tracepoint's size. Without it, a bogus format whose fields overlap or lie
 * outside the sample could produce events of any size. */
enum { MAX_TRACEPOINT = 8192 };

static void put_string(struct buffer *b, const void *text, size_t size)
{
	put_printable(b, text, size);
	put_u8(b, 0);
}

static struct tsdl_integer integer_type_of(const struct field *field)
{
	return (struct tsdl_integer){
		.size = field->is_address || field->number_size == 8 ? 8 : 4,
		.is_signed = field->is_signed,
		.is_hex = field->is_address,
	};
}

static void declare_field(struct tsdl_class *class, const struct field *field)
{
	struct tsdl_integer type = integer_type_of(field);
	SCOPED_BUFFER count_name = { 0 };

	if (field->kind == FIELD_NUMBER) {
		tsdl_number(class, type, field->name);
	} else if (field->kind == FIELD_TEXT) {
		tsdl_string(class, field->name);
	} else if (field->place == FIELD_FIXED) {
		tsdl_array(class, type, field->name, field->size / field->number_size);
	} else {
		put_format(&count_name, "%s_len", field->name);
		tsdl_sequence(class, type, field->name, buffer_string(&count_name));
		class->text.failed |= count_name.failed;
	}
}

/* Most fields are numbers, so space is reserved once for a run of them. Each write_* function
 * returns the position of the next. */
static inline uint8_t *write_u32(uint8_t *to, uint32_t value)
{
	return mempcpy(to, &value, sizeof value);
}

static inline uint8_t *write_u64(uint8_t *to, uint64_t value)
{
	return mempcpy(to, &value, sizeof value);
}

static inline uint8_t *write_number(uint8_t *to, const struct field *field, uint64_t value)
{
	return integer_type_of(field).size == 8 ? write_u64(to, value) : write_u32(to, value);
}

/* Appends consecutive number fields, and returns the first field that is not a number. */
static inline const struct field *put_numbers(struct buffer *b, const struct field *field,
					      const struct field *end, const uint8_t *raw,
					      size_t raw_size)
{
	uint8_t *to = buffer_room(b, 8 * (end - field));

	if (unlikely(!to))
		return end;
	for (; field < end && field->kind == FIELD_NUMBER; field++)
		to = write_number(to, field, field_number(field, raw, raw_size));
	b->size = to - b->data;
	return field;
}

static void put_elements(struct buffer *b, const struct field *field, struct field_bytes bytes)
{
	unsigned shift = __builtin_ctz(field->number_size);
	size_t count = bytes.size >> shift, size = integer_type_of(field).size;

	if (field->place != FIELD_FIXED)
		put_u32(b, count);
	uint8_t *to = buffer_extend(b, count * size);

	if (unlikely(!to))
		return;
	if (size == field->number_size && !field->swap)
		memcpy(to, bytes.data, count * size);
	else
		for (size_t i = 0; i < count; i++)
			to = write_number(to, field, field_load(field, bytes.data + (i << shift)));
	if (unlikely(field->place == FIELD_FIXED && bytes.size < field->size))
		put_repeated(b, 0, ((field->size >> shift) - count) * size);
}

static void put_tracepoint_fields(struct buffer *b, const struct sample_class *class,
				  const uint8_t *raw, size_t raw_size)
{
	const struct field *field = class->fields, *end = field + class->field_count;
	size_t bytes_left = raw_size;

	for (; (field = put_numbers(b, field, end, raw, raw_size)) < end; field++) {
		struct field_bytes bytes = field->kind == FIELD_TEXT
						   ? field_text(field, raw, raw_size)
						   : field_bytes(field, raw, raw_size);
		if (field->place != FIELD_FIXED) {
			bytes.size = MIN(bytes.size, bytes_left);
			bytes_left -= bytes.size;
		}
		if (field->kind == FIELD_TEXT)
			put_string(b, bytes.data, bytes.size);
		else
			put_elements(b, field, bytes);
	}
}

static void declare_tracepoint(struct tsdl_class *tsdl, struct sample_class *class,
			       const struct tracepoint *tracepoint)
{
	class->fields = tracepoint->fields;
	for (size_t total = 0; class->field_count < tracepoint->field_count; class->field_count++) {
		const struct field *field = &tracepoint->fields[class->field_count];

		total += field->size;
		if (total > MAX_TRACEPOINT)
			break;
		declare_field(tsdl, field);
	}
}

static const struct {
	const char *name;
	uint64_t bits;
} plain_fields[] = {
	{ "perf_id", PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER },
	{ "perf_stream_id", PERF_SAMPLE_STREAM_ID },
	{ "perf_period", PERF_SAMPLE_PERIOD },
	{ "perf_weight", PERF_SAMPLE_WEIGHT },
	{ "perf_data_src", PERF_SAMPLE_DATA_SRC },
	{ "perf_transaction", PERF_SAMPLE_TRANSACTION },
};

bool sample_class_declare(struct sample_class *class, const struct stream_event *event,
			  struct intern *classes, struct reel_error *err)
{
	const struct perf_event_attr *attr = &event->attr;
	struct tsdl_class tsdl;

	*class = (struct sample_class){
		.sample_type = attr->sample_type,
		.is_bpf_output = attr->type == PERF_TYPE_SOFTWARE &&
				 attr->config == PERF_COUNT_SW_BPF_OUTPUT,
	};
	tsdl_class_begin(&tsdl, event->name);
	if (attr->sample_type & PERF_SAMPLE_IP)
		tsdl_number(&tsdl, TSDL_HEX64, "perf_ip");
	if (attr->sample_type & PERF_SAMPLE_TID) {
		tsdl_number(&tsdl, TSDL_S32, "perf_tid");
		tsdl_number(&tsdl, TSDL_S32, "perf_pid");
	}
	for (size_t i = 0; i < ARRAY_SIZE(plain_fields); i++)
		if (attr->sample_type & plain_fields[i].bits)
			tsdl_number(&tsdl, TSDL_U64, plain_fields[i].name);
	if (attr->sample_type & PERF_SAMPLE_CALLCHAIN)
		tsdl_sequence(&tsdl, TSDL_HEX64, "perf_callchain", "perf_callchain_size");
	if (event->tracepoint && attr->sample_type & PERF_SAMPLE_RAW)
		declare_tracepoint(&tsdl, class, event->tracepoint);
	if (class->is_bpf_output)
		tsdl_sequence(&tsdl, (struct tsdl_integer){ .size = 4, .is_hex = true }, "raw_data",
			      "raw_len");
	return tsdl_class_end(&tsdl, classes, &class->id, err);
}

static void put_callchain(struct buffer *b, const struct u64_array *callchain)
{
	put_u32(b, callchain->count);
	if (!callchain->swap)
		put_bytes(b, callchain->bytes, callchain->count * 8);
	else
		for (size_t i = 0; i < callchain->count; i++)
			put_u64(b, u64_at(callchain, i));
}

void put_sample_payload(struct buffer *b, const struct sample_class *class,
			const struct resolved_sample *sample, const struct sample *fields)
{
	const uint64_t plain[ARRAY_SIZE(plain_fields)] = {
		fields->id,	fields->stream_id,   sample->weight,
		fields->weight, fields->data_source, fields->transaction,
	};
	const uint64_t present = class->sample_type;
	uint8_t *to = buffer_room(b, 16 + sizeof plain);

	if (unlikely(!to))
		return;
	if (present & PERF_SAMPLE_IP)
		to = write_u64(to, fields->ip);
	if (present & PERF_SAMPLE_TID)
		to = write_u32(write_u32(to, fields->tid), fields->pid);
#pragma GCC unroll 6
	for (size_t i = 0; i < ARRAY_SIZE(plain); i++)
		if (present & plain_fields[i].bits)
			to = write_u64(to, plain[i]);
	b->size = to - b->data;
	if (present & PERF_SAMPLE_CALLCHAIN)
		put_callchain(b, &fields->callchain);
	if (class->field_count)
		put_tracepoint_fields(b, class, fields->raw, fields->raw_size);
	if (class->is_bpf_output) {
		struct field words = { .place = FIELD_TAIL,
				       .number_size = 4,
				       .swap = sample->record->swap };

		put_elements(b, &words, field_bytes(&words, fields->raw, fields->raw_size));
	}
}

static void declare_sideband_fields(struct tsdl_class *tsdl, enum record_type type)
{
	bool is_task = type == RECORD_EXIT || type == RECORD_FORK;

	tsdl_number(tsdl, TSDL_U32, "pid");
	if (is_task)
		tsdl_number(tsdl, TSDL_U32, "ppid");
	tsdl_number(tsdl, TSDL_U32, "tid");
	if (is_task) {
		tsdl_number(tsdl, TSDL_U32, "ptid");
		tsdl_number(tsdl, TSDL_U64, "time");
	} else if (type == RECORD_COMM) {
		tsdl_string(tsdl, "comm");
	} else {
		tsdl_number(tsdl, TSDL_HEX64, "start");
		tsdl_string(tsdl, "filename");
	}
}

bool sideband_classes_declare(struct sideband_classes *sideband, struct intern *classes,
			      struct reel_error *err)
{
	static const struct {
		const char *name;
		enum record_type type;
	} kinds[] = {
		{ "perf_comm", RECORD_COMM },	{ "perf_exit", RECORD_EXIT },
		{ "perf_fork", RECORD_FORK },	{ "perf_mmap", RECORD_MMAP },
		{ "perf_mmap2", RECORD_MMAP2 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		struct tsdl_class tsdl;

		tsdl_class_begin(&tsdl, kinds[i].name);
		declare_sideband_fields(&tsdl, kinds[i].type);
		if (!tsdl_class_end(&tsdl, classes, &sideband->id_by_type[kinds[i].type], err))
			return false;
	}
	return true;
}

static bool put_comm(struct buffer *b, const struct record *record)
{
	struct comm_record comm;

	if (!comm_decode(record, &comm))
		return false;
	put_u32(b, comm.pid);
	put_u32(b, comm.tid);
	put_string(b, comm.name, strlen(comm.name));
	return true;
}

static bool put_task(struct buffer *b, const struct record *record)
{
	struct task_record task;

	if (!task_decode(record, &task))
		return false;
	put_u32(b, task.pid);
	put_u32(b, task.parent_pid);
	put_u32(b, task.tid);
	put_u32(b, task.parent_tid);
	put_u64(b, task.time);
	return true;
}

static bool put_mmap(struct buffer *b, const struct record *record)
{
	struct mmap_record mmap;

	if (!mmap_decode(record, &mmap))
		return false;
	put_u32(b, mmap.pid);
	put_u32(b, mmap.tid);
	put_u64(b, mmap.start);
	put_string(b, mmap.path, strlen(mmap.path));
	return true;
}

bool put_sideband_payload(struct buffer *b, const struct record *record)
{
	switch (record->type) {
	case RECORD_COMM:
		return put_comm(b, record);
	case RECORD_EXIT:
	case RECORD_FORK:
		return put_task(b, record);
	case RECORD_MMAP:
	case RECORD_MMAP2:
		return put_mmap(b, record);
	default:
		return false;
	}
}
