#include "export/ctf/tsdl.h"

#include <inttypes.h>
#include <time.h>

#include "base/digits.h"
#include "export/ctf/streams.h"

static void put_quoted(struct buffer *b, const char *text)
{
	SCOPED_BUFFER printable = { 0 };

	put_printable(&printable, text, strlen(text));
	put_u8(b, '"');
	for (const char *at = buffer_string(&printable); *at; at++) {
		put_text(b, *at == '"' || *at == '\\' ? "\\" : "");
		put_u8(b, *at);
	}
	put_u8(b, '"');
	b->failed |= printable.failed;
}

static bool is_keyword(const char *name)
{
	static const char *const keywords[] = {
		"align",   "callsite", "char",	   "clock",	     "const",	"double",
		"enum",	   "env",      "event",	   "float",	     "int",	"integer",
		"long",	   "short",    "signed",   "floating_point", "stream",	"string",
		"struct",  "trace",    "void",	   "typealias",	     "typedef", "unsigned",
		"variant", "_Bool",    "_Complex", "_Imaginary",
	};

	for (size_t i = 0; i < ARRAY_SIZE(keywords); i++)
		if (strcmp(name, keywords[i]) == 0)
			return true;
	return false;
}

/* Readers strip one leading underscore, which is how a keyword is escaped. */
static void put_field_name(struct tsdl_class *class, const char *wanted)
{
	bool is_escaped = is_keyword(wanted) || *wanted <= '9' || strcmp(wanted, "_") == 0;
	SCOPED_BUFFER name = { 0 };
	const char *shown;
	unsigned repeats = 0;

	do {
		name.size = 0;
		put_format(&name, "%s%s", is_escaped ? "_" : "", wanted);
		if (repeats)
			put_format(&name, "_dupl_%u", repeats);
		repeats++;
		shown = buffer_string(&name) + (*buffer_string(&name) == '_');
	} while (!name.failed && intern_find(&class->names, shown, strlen(shown)) != INTERN_NONE);
	put_text(&class->text, buffer_string(&name));
	class->text.failed |= name.failed || !intern_string(&class->names, shown);
}

static void put_integer_type(struct buffer *b, struct tsdl_integer type)
{
	put_format(b, "\t\tinteger { size = %u; align = 8; signed = %s; base = %s; } ",
		   8 * type.size, type.is_signed ? "true" : "false",
		   type.is_hex ? "hexadecimal" : "decimal");
}

void tsdl_class_begin(struct tsdl_class *class, const char *name)
{
	*class = (struct tsdl_class){ 0 };
	put_text(&class->text, "\tname = ");
	put_quoted(&class->text, name);
	put_text(&class->text, ";\n\tstream_id = 0;\n\tfields := struct {\n");
}

void tsdl_number(struct tsdl_class *class, struct tsdl_integer type, const char *name)
{
	put_integer_type(&class->text, type);
	put_field_name(class, name);
	put_text(&class->text, ";\n");
}

void tsdl_string(struct tsdl_class *class, const char *name)
{
	put_text(&class->text, "\t\tstring { encoding = UTF8; } ");
	put_field_name(class, name);
	put_text(&class->text, ";\n");
}

void tsdl_array(struct tsdl_class *class, struct tsdl_integer type, const char *name, size_t count)
{
	put_integer_type(&class->text, type);
	put_field_name(class, name);
	put_format(&class->text, "[%zu];\n", count);
}

void tsdl_sequence(struct tsdl_class *class, struct tsdl_integer type, const char *name,
		   const char *count_name)
{
	struct buffer *b = &class->text;

	put_integer_type(b, TSDL_U32);
	size_t start = b->size;
	put_field_name(class, count_name);
	SCOPED_FREE char *declared = b->failed ? NULL : strdup(buffer_string(b) + start);
	b->failed |= !declared;
	put_text(b, ";\n");
	put_integer_type(b, type);
	put_field_name(class, name);
	put_format(b, "[%s];\n", declared ?: "");
}

bool tsdl_class_end(struct tsdl_class *class, struct intern *classes, uint32_t *id,
		    struct reel_error *err)
{
	struct buffer *text = &class->text;

	put_text(text, "\t} align(8);\n");
	*id = text->failed ? INTERN_NONE : intern_add(classes, text->data, text->size);
	buffer_free(text);
	intern_free(&class->names);
	return *id != INTERN_NONE || fail_no_memory(err);
}

void put_tsdl_classes(struct buffer *b, const struct intern *classes)
{
	for (uint32_t id = 0; id < classes->entries.count; id++)
		put_format(b, "\nevent {\n\tid = %" PRIu32 ";\n%s};\n", id,
			   (const char *)intern_bytes(classes, id));
}

static void put_uuid(struct buffer *b, const uint8_t *uuid)
{
	put_text(b, "\tuuid = \"");
	for (unsigned i = 0; i < CTF_UUID_SIZE; i++) {
		put_text(b, i == 4 || i == 6 || i == 8 || i == 10 ? "-" : "");
		put_hex_digits(b, uuid[i], 2);
	}
	put_text(b, "\";\n");
}

static void put_member(struct buffer *b, struct tsdl_integer type, const char *declarator)
{
	put_integer_type(b, type);
	put_format(b, "%s;\n", declarator);
}

static void put_trace(struct buffer *b, const uint8_t *uuid)
{
	put_text(b, "/* CTF 1.8 */\n\ntrace {\n\tmajor = 1;\n\tminor = 8;\n");
	put_uuid(b, uuid);
	put_format(b, "\tbyte_order = %s;\n", BYTE_ORDER == BIG_ENDIAN ? "be" : "le");
	put_text(b, "\tpacket.header := struct {\n");
	put_member(b, TSDL_U32, "magic");
	put_member(b, (struct tsdl_integer){ .size = 1 }, "uuid[16]");
	put_member(b, TSDL_U32, "stream_id");
	put_text(b, "\t} align(8);\n};\n");
}

static void put_setting(struct buffer *b, const char *key, const char *text)
{
	if (!text)
		return;
	put_format(b, "\t%s = ", key);
	put_quoted(b, text);
	put_text(b, ";\n");
}

static void put_environment(struct buffer *b, const struct metadata *metadata)
{
	put_text(b, "\nenv {\n");
	put_setting(b, "host", metadata_string(metadata, FEATURE_HOSTNAME));
	put_setting(b, "sysname", "Linux");
	put_setting(b, "release", metadata_string(metadata, FEATURE_OSRELEASE));
	put_setting(b, "version", metadata_string(metadata, FEATURE_VERSION));
	put_setting(b, "machine", metadata_arch(metadata));
	/* These two make Trace Compass recognize a kernel trace with perf's event names. */
	put_setting(b, "domain", "kernel");
	put_setting(b, "tracer_name", "perf");
	put_text(b, "};\n");
}

static const char *clock_name(uint32_t clock)
{
	switch (clock) {
	case CLOCK_REALTIME:
		return "realtime";
	case CLOCK_MONOTONIC:
		return "monotonic";
	case CLOCK_MONOTONIC_RAW:
		return "monotonic_raw";
	case CLOCK_BOOTTIME:
		return "boottime";
	case CLOCK_TAI:
		return "tai";
	default:
		return "perf clock";
	}
}

static void put_clock(struct buffer *b, const uint8_t *trace_uuid,
		      const struct clock_data *wall_clock)
{
	int64_t offset = wall_clock ? wall_clock->wall_ns - wall_clock->clock_ns : 0;
	/* Only the seconds may be negative. */
	int64_t seconds = offset < 0 ? offset / (int64_t)NS_PER_SECOND - 1 : 0;
	uint8_t uuid[CTF_UUID_SIZE];

	memcpy(uuid, trace_uuid, sizeof uuid);
	uuid[0] ^= 0xff;
	put_text(b, "\nclock {\n\tname = perf_clock;\n");
	put_uuid(b, uuid);
	put_setting(b, "description", wall_clock ? clock_name(wall_clock->clock) : "perf clock");
	put_format(b, "\tfreq = 1000000000;\n\tprecision = 10;\n\toffset_s = %" PRId64 ";\n",
		   seconds);
	put_format(b, "\toffset = %" PRIu64 ";\n", offset - seconds * NS_PER_SECOND);
	put_text(b, "\tabsolute = FALSE;\n};\n");
}

static void put_stream(struct buffer *b)
{
	put_text(b, "\nstream {\n\tid = 0;\n\tevent.header := struct {\n");
	put_member(b, TSDL_U32, "id");
	put_text(b, "\t\tinteger { size = 64; align = 8; signed = false; base = decimal; "
		    "map = clock.perf_clock.value; } timestamp;\n");
	put_text(b, "\t} align(8);\n\tpacket.context := struct {\n");
	put_member(b, TSDL_U64, "timestamp_begin");
	put_member(b, TSDL_U64, "timestamp_end");
	put_member(b, TSDL_U64, "content_size");
	put_member(b, TSDL_U64, "packet_size");
	put_member(b, TSDL_U64, "events_discarded");
	put_member(b, TSDL_U32, "cpu_id");
	put_text(b, "\t} align(8);\n};\n");
}

void put_tsdl_preamble(struct buffer *b, const struct metadata *metadata, const uint8_t *uuid,
		       const struct clock_data *wall_clock)
{
	put_trace(b, uuid);
	put_environment(b, metadata);
	put_clock(b, uuid, wall_clock);
	put_stream(b);
}
