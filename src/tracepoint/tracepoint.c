#include "tracepoint/tracepoint.h"

#include <endian.h>

#include "tracepoint/print_format.h"

/* The largest tracepoint of current kernels has about 40 fields. */
enum { MAX_FIELDS = 256 };

struct tracepoints {
	struct map by_id;
	struct map kernel_strings; /* by address */
	struct kernel_abi abi;
	struct arena arena;
	size_t unreadable; /* the number of formats that failed to parse */
	bool out_of_memory;
};

static void *copy_to_arena(struct tracepoints *set, const void *bytes, size_t size)
{
	void *copy = arena_copy(&set->arena, bytes, size);

	set->out_of_memory |= !copy;
	return copy;
}

static void insert_pointer(struct tracepoints *set, struct map *map, uint64_t key, void *pointer)
{
	union map_value *value = pointer ? map_insert(map, key) : NULL;

	if (value)
		value->pointer = pointer;
	set->out_of_memory |= !value;
}

/* Returns the rest of the line if it starts with the key, or else NULL. */
static char *after_key(char *line, const char *key)
{
	line += strspn(line, " \t");
	if (!starts_with(line, key))
		return NULL;
	line += strlen(key);
	return line + strspn(line, " ");
}

static const struct print_format *compile(struct tracepoints *set, const char *source,
					  const struct tracepoint *tracepoint)
{
	struct print_format format = { .abi = set->abi, .kernel_strings = &set->kernel_strings };
	struct expression_parser parser = {
		.token = token_first(source),
		.fields = tracepoint->fields,
		.field_count = tracepoint->field_count,
		.abi = set->abi,
		.arena = &set->arena,
	};
	bool compiled = print_format_compile(&format, &parser);

	set->out_of_memory |= parser.out_of_memory;
	return compiled ? copy_to_arena(set, &format, sizeof format) : NULL;
}

/* Parses a tracefs `format` file in place. The names point into the text, so it must outlive
 * them. */
static bool parse_format(struct tracepoints *set, char *text, struct tracepoint *tracepoint)
{
	struct field fields[MAX_FIELDS];
	char *source = NULL, *id = NULL, *value;
	size_t count = 0;

	/* A print format may span lines. */
	while (text && !(source = after_key(text, "print fmt:"))) {
		char *line = strsep(&text, "\n");

		if ((value = after_key(line, "name:"))) {
			tracepoint->name = value;
		} else if ((value = after_key(line, "ID:"))) {
			id = value;
		} else if ((value = after_key(line, "field:")) ||
			   (value = after_key(line, "field special:"))) {
			if (count == MAX_FIELDS || !field_parse(&fields[count++], value, set->abi))
				return false;
		}
	}
	if (!id || !tracepoint->name)
		return false;
	tracepoint->id = strtoull(id, NULL, 10);
	tracepoint->field_count = count;
	for (size_t i = 0; i < count; i++)
		tracepoint->declared_size += fields[i].size ?: 1;
	while (tracepoint->common_count < count &&
	       starts_with(fields[tracepoint->common_count].name, "common_"))
		tracepoint->common_count++;
	tracepoint->fields = copy_to_arena(set, fields, count * sizeof *fields);
	if (source && tracepoint->fields)
		tracepoint->print_format = compile(set, source, tracepoint);
	return true;
}

static void read_formats(struct tracepoints *set, struct cursor *c, const char *system)
{
	system = copy_to_arena(set, system, strlen(system));
	for (uint32_t count = take_u32(c); count && !set->out_of_memory; count--) {
		struct cursor bytes = take_part(c, take_u64(c));
		struct tracepoint tracepoint = { .system = system };

		if (c->failed)
			return;
		if (parse_format(set, copy_to_arena(set, bytes.data, bytes.size), &tracepoint))
			insert_pointer(set, &set->by_id, tracepoint.id,
				       copy_to_arena(set, &tracepoint, sizeof tracepoint));
		else
			set->unreadable++;
	}
}

/* Parses printk_formats, whose lines look like: 0xffffffff82825f24 : "thaw_processes" */
static void read_kernel_strings(struct tracepoints *set, struct cursor bytes)
{
	char *text = bytes.size ? copy_to_arena(set, bytes.data, bytes.size) : NULL;

	while (text) {
		char *line = strsep(&text, "\n");
		char *open = strchr(line, '"'), *close = strrchr(line, '"');

		if (open == close)
			continue;
		*close = 0;
		if (ends_with(open, "\\n"))
			close[-2] = 0;
		insert_pointer(set, &set->kernel_strings, strtoull(line, NULL, 16), open + 1);
	}
}

static bool read_preamble(struct cursor *c, struct kernel_abi *abi)
{
	static const char magic[] = "\x17\x08\x44tracing";
	const uint8_t *start = take_bytes(c, strlen(magic));

	if (!start || memcmp(start, magic, strlen(magic)) != 0)
		return false;
	take_string(c); /* the version */
	c->swap = abi->swap = (take_u8(c) != 0) != (BYTE_ORDER == BIG_ENDIAN);
	abi->long_size = take_u8(c) == 4 ? 4 : 8;
	take_u32(c); /* the page size */

	/* That was sizeof(long) in the recorder, which may be a 32-bit program on a 64-bit
	 * kernel. */
	take_string(c);
	struct cursor header_page = take_part(c, take_u64(c));
	static const char wide_commit[] = "commit;\toffset:8;\tsize:8;";
	if (header_page.size &&
	    memmem(header_page.data, header_page.size, wide_commit, strlen(wide_commit)))
		abi->long_size = 8;

	take_string(c);
	take_bytes(c, take_u64(c)); /* header_event */
	return !c->failed;
}

static bool read_tracing_data(struct tracepoints *set, struct cursor *c)
{
	if (!read_preamble(c, &set->abi))
		return false;
	read_formats(set, c, "ftrace");
	for (uint32_t systems = take_u32(c); systems && !c->failed && !set->out_of_memory;
	     systems--)
		read_formats(set, c, take_string(c));
	take_bytes(c, take_u32(c)); /* kallsyms */
	read_kernel_strings(set, take_part(c, take_u32(c)));
	return !c->failed;
}

struct tracepoints *tracepoints_parse(struct cursor bytes, const struct notices *notices,
				      struct reel_error *err)
{
	SCOPED(tracepoints_cleanup) struct tracepoints *set = NEW(struct tracepoints, err);

	if (!set)
		return NULL;
	bool is_complete = read_tracing_data(set, &bytes);
	if (set->out_of_memory) {
		fail_no_memory(err);
		return NULL;
	}
	if (!is_complete)
		notify(notices, NOTICE_WARNING,
		       "the tracing data is damaged near byte %zu; tracepoints may lack their "
		       "fields",
		       bytes.at);
	else if (set->unreadable)
		notify(notices, NOTICE_WARNING,
		       "%zu of the tracepoint formats cannot be read; their events lack their "
		       "fields",
		       set->unreadable);
	return MOVE(set);
}

struct tracepoints *tracepoints_load(const struct metadata *metadata, const struct notices *notices,
				     struct reel_error *err)
{
	struct cursor bytes;

	if (!metadata_feature(metadata, FEATURE_TRACING_DATA, &bytes) || !bytes.size)
		return NEW(struct tracepoints, err);
	return tracepoints_parse(bytes, notices, err);
}

void tracepoints_free(struct tracepoints *set)
{
	if (!set)
		return;
	map_free(&set->by_id);
	map_free(&set->kernel_strings);
	arena_free(&set->arena);
	free(set);
}

const struct tracepoint *tracepoint_of(const struct tracepoints *set,
				       const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_TRACEPOINT ? map_pointer(&set->by_id, attr->config) : NULL;
}
