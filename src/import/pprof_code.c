/* Turns pprof's mappings, functions and locations into a profile's DSOs, functions and frames. */
#include <stdio.h>

#include "base/kernel_names.h"
#include "import/names.h"
#include "import/pprof_file.h"

static bool is_kernel_address(uint64_t address)
{
	return address >> 63;
}

/* Some writers give an id that is not hexadecimal, such as Go's own. It stays unknown. */
static struct build_id parse_hex_build_id(const char *text)
{
	struct build_id id = { 0 };

	for (; text[0] && id.size < BUILD_ID_MAX_SIZE; text += 2) {
		int byte = hex_pair_value((const uint8_t *)text);

		if (byte < 0)
			return (struct build_id){ 0 };
		id.bytes[id.size++] = byte;
	}
	return id;
}

/* Stricter than path_is_kernel_module, because this path may be a user program's. */
static bool is_module_file(const char *base)
{
	return ends_with(base, ".ko") || strstr(base, ".ko.");
}

/* Sets the kind and the name that a recording's DSO with this path has. */
static void classify_dso(struct profile_dso *dso, char *name, size_t name_size)
{
	const char *path = dso->path, *slash = strrchr(path, '/');
	const char *base = slash && slash[1] && !starts_with(path, "//") ? slash + 1 : path;
	size_t digits =
		starts_with(path, "/tmp/perf-") ? strspn(base + strlen("perf"), "-0123456789") : 0;

	dso->kind = CODE_USER;
	dso->name = base;
	if (mmap_path_is_kernel_image(path)) {
		dso->kind = CODE_KERNEL;
		dso->path = dso->name = KERNEL_DSO_NAME;
	} else if (digits > 1 && strcmp(base + strlen("perf") + digits, ".map") == 0) {
		snprintf(name, name_size, "[JIT] tid %.*s", (int)digits - 1,
			 base + strlen("perf-"));
		dso->kind = CODE_JIT;
		dso->name = name;
	} else if (starts_with(path, PYTHON_DSO_PREFIX)) {
		snprintf(name, name_size, "%s%s", base == path ? "" : PYTHON_DSO_PREFIX, base);
		dso->kind = CODE_PYTHON;
		dso->name = name;
	} else if (is_module_file(base)) {
		snprintf(name, name_size, "[%s]", kernel_module_name_of(path).text);
		dso->kind = CODE_KERNEL;
		dso->name = name;
	} else if (is_kernel_address(dso->start) && strcmp(path, "[vsyscall]") != 0) {
		dso->kind = CODE_KERNEL;
	}
}

static bool check_id(const struct pprof_file *file, uint32_t id)
{
	return id != PROFILE_NONE || fail_no_memory(file->job->err);
}

static bool import_mapping(struct pprof_file *file, size_t index, uint32_t *id)
{
	struct cursor message = pprof_entry_message(file, &file->mappings, index);
	uint64_t fields[MAPPING_FIELDS];
	const char *path, *build_id;
	char name[128];

	if (!pprof_read_numbers(file, message, "mapping", fields, MAPPING_FIELDS) ||
	    !(path = pprof_string_at(file, message.data, fields[MAPPING_PATH])) ||
	    !(build_id = pprof_string_at(file, message.data, fields[MAPPING_BUILD_ID])))
		return false;
	if (!path[0])
		return check_id(file, *id = import_unknown_dso(file->job->into, CODE_USER));
	struct profile_dso dso = {
		.path = path,
		.build_id = parse_hex_build_id(build_id),
		.start = fields[MAPPING_START],
		.end = MAX(fields[MAPPING_START], fields[MAPPING_LIMIT]),
		.file_offset = fields[MAPPING_OFFSET],
	};

	classify_dso(&dso, name, sizeof name);
	dso.kernel_start = dso.kind == CODE_KERNEL ? dso.start : 0;
	dso.bias = dso.kind == CODE_USER ? dso.start - dso.file_offset : 0;
	file->mapped[index].bias = dso.bias;
	return check_id(file, *id = profile_add_dso(file->job->into, &dso));
}

/* A location as the file gives it. */
struct pprof_location {
	const uint8_t *at;
	uint64_t mapping, address;
	size_t line_count;
	uint64_t lines[MAX_LOCATION_FRAMES][LINE_FIELDS]; /* innermost first */
};

static bool read_location(struct pprof_file *file, struct cursor message,
			  struct pprof_location *location)
{
	struct wire_field field = { 0 };

	location->at = message.data;
	location->mapping = location->address = location->line_count = 0;
	while (wire_take_field(&message, &field)) {
		if (field.number > LOCATION_LINE)
			continue;
		if (field.type != (field.number == LOCATION_LINE ? WIRE_BYTES : WIRE_VARINT))
			return pprof_fail_field(file, field.start, "location");
		if (field.number == LOCATION_MAPPING)
			location->mapping = field.value;
		if (field.number == LOCATION_ADDRESS)
			location->address = field.value;
		if (field.number != LOCATION_LINE)
			continue;
		if (location->line_count == MAX_LOCATION_FRAMES)
			return pprof_fail_limit(file, field.start,
						"a location has more than %d inlined frames",
						MAX_LOCATION_FRAMES - 1);
		if (!pprof_read_numbers(file, field.bytes, "line",
					location->lines[location->line_count++], LINE_FIELDS))
			return false;
	}
	return !message.failed || pprof_fail_field(file, field.start, "location");
}

static bool decode_function(struct pprof_file *file, size_t index)
{
	struct pprof_function *function = &file->decoded_functions[index];
	struct cursor message = pprof_entry_message(file, &file->functions, index);
	uint64_t fields[FUNCTION_FIELDS];
	const char *name, *path;

	if (!pprof_read_numbers(file, message, "function", fields, FUNCTION_FIELDS) ||
	    !(name = pprof_string_at(file, message.data,
				     fields[FUNCTION_NAME] ?: fields[FUNCTION_SYSTEM_NAME])) ||
	    !(path = pprof_string_at(file, message.data, fields[FUNCTION_FILE])))
		return false;
	*function = (struct pprof_function){
		.name = name[0] ? name : NULL,
		.file = path[0] ? path : NULL,
		.file_size = file->strings.items[fields[FUNCTION_FILE]].size,
		.dso = PROFILE_NONE,
		.is_decoded = true,
	};
	return true;
}

/* A line with no function gets `nameless`. NULL on failure. */
static struct pprof_function *function_of_line(struct pprof_file *file, const void *at,
					       const uint64_t *line,
					       struct pprof_function *nameless)
{
	size_t index;

	if (!line[LINE_FUNCTION])
		return nameless;
	if (!pprof_find_entry(file, at, &file->functions, line[LINE_FUNCTION], &index) ||
	    (!file->decoded_functions[index].is_decoded && !decode_function(file, index)))
		return NULL;
	return &file->decoded_functions[index];
}

static bool import_function(struct pprof_file *file, const void *at, struct pprof_function *known,
			    bool is_inlined, struct profile_frame *frame)
{
	if (known->dso != frame->dso) {
		known->dso = frame->dso;
		known->ids[false] = known->ids[true] = PROFILE_NONE;
	}
	if (known->ids[is_inlined] == PROFILE_NONE) {
		const struct profile_function function = {
			.name = known->name ?: "[unknown]",
			.dso = frame->dso,
			.is_inlined = is_inlined,
		};

		if (!pprof_charge(file, at, strlen(function.name)))
			return false;
		known->ids[is_inlined] = profile_add_function(file->job->into, &function);
	}
	return check_id(file, frame->function = known->ids[is_inlined]);
}

/* Sets the DSO and the offset. `name` is that of the real function, or NULL. */
static bool place_frame(struct pprof_file *file, const struct pprof_location *location,
			const char *name, struct profile_frame *frame)
{
	size_t index;

	frame->offset = location->address;
	/* `go tool pprof` gives a mapping to every location of a profile that has none. */
	if (name && !location->address && is_pseudo_frame_name(name))
		return check_id(file,
				frame->dso = import_unknown_dso(file->job->into, CODE_PSEUDO));
	if (!location->mapping) {
		enum code_kind kind =
			is_kernel_address(location->address) ? CODE_KERNEL : CODE_USER;

		return check_id(file, frame->dso = import_unknown_dso(file->job->into, kind));
	}
	if (!pprof_find_entry(file, location->at, &file->mappings, location->mapping, &index))
		return false;
	struct pprof_mapping *mapping = &file->mapped[index];

	if (!mapping->is_imported && !import_mapping(file, index, &mapping->dso))
		return false;
	mapping->is_imported = true;
	frame->dso = mapping->dso;
	/* Writers that know only names and lines give no address. */
	frame->offset -= location->address ? mapping->bias : 0;
	return true;
}

static bool add_location(struct pprof_file *file, const struct pprof_location *location,
			 struct frame_range *range)
{
	struct pprof_function nameless = { .dso = PROFILE_NONE }, *functions[MAX_LOCATION_FRAMES];
	struct profile_frame frames[MAX_LOCATION_FRAMES], place = { .function = PROFILE_NONE };
	size_t count = location->line_count;

	for (size_t i = 0; i < count; i++)
		if (!(functions[i] =
			      function_of_line(file, location->at, location->lines[i], &nameless)))
			return false;
	if (!place_frame(file, location, count ? functions[count - 1]->name : NULL, &place))
		return false;
	place.elf_address = place.offset;
	frames[0] = place;
	for (size_t i = 0; i < count; i++) {
		uint64_t line = location->lines[i][LINE_NUMBER];

		frames[i] = place;
		frames[i].file = functions[i]->file;
		frames[i].line = line <= UINT32_MAX ? line : 0;
		if (!pprof_charge(file, location->at, sizeof place + functions[i]->file_size))
			return false;
		if ((functions[i]->name || count > 1) &&
		    !import_function(file, location->at, functions[i], i + 1 < count, &frames[i]))
			return false;
	}
	range->first = profile_add_location(file->job->into, frames, MAX(count, 1));
	range->count = range->first == PROFILE_NONE ? 0 : MAX(count, 1);
	return check_id(file, range->first);
}

struct frame_range pprof_import_location(struct pprof_file *file, const void *at, uint64_t id)
{
	struct pprof_location location;
	size_t index;

	if (!pprof_find_entry(file, at, &file->locations, id, &index))
		return (struct frame_range){ 0 };
	struct frame_range *range = &file->frames_by_location[index];

	if (!range->count &&
	    read_location(file, pprof_entry_message(file, &file->locations, index), &location))
		add_location(file, &location, range);
	return *range;
}

struct frame_range pprof_import_no_location(struct pprof_file *file)
{
	const struct pprof_location nowhere = { .at = file->job->bytes.data };
	struct frame_range range = { 0 };

	add_location(file, &nowhere, &range);
	return range;
}
