/* libdw's own search walks a whole unit for every address, and needs .debug_aranges, which clang
 * omits. This file indexes the units once, and each unit's functions on its first lookup. */
#include "symbol/dwarf/index.h"
#include "base/lock.h"

#include <dwarf.h>
#include <fcntl.h>
#include <stdatomic.h>

#include "base/file.h"
#include "base/intern.h"
#include "symbol/demangle.h"
#include "symbol/dwarf/aranges.h"
#include "symbol/dwarf/debug_image.h"
#include "symbol/dwarf/split_file.h"
#include "symbol/ranges.h"

enum { MAX_NESTING = 512 };
#define NO_SCOPE UINT32_MAX

/* libdw is not thread-safe, so whatever may make it parse runs under dwarf_index.lock. Each atomic
 * flag below publishes the fields after it, which are immutable from then on. */

/* A subprogram or an inlined subroutine. */
struct dwarf_scope {
	Dwarf_Die die;
	uint32_t caller; /* the scope that it was inlined into, or NO_SCOPE */
	atomic_bool is_resolved;
	bool has_call_site;
	uint32_t call_file, call_line;
	const char *name;
};

struct dwarf_unit {
	Dwarf_Off offset; /* of its DIE */

	atomic_bool is_indexed;
	Dwarf_Die die; /* has the line table, even if the rest is split off into a .dwo file */
	ARRAY(struct dwarf_scope) scopes; /* each comes after its caller */
	range_list ranges;
	struct split_file *dwo; /* or NULL */
	const char *missing_dwo;

	atomic_bool has_read_lines;
	Dwarf_Lines *lines;
	size_t line_count;
	ARRAY(const char *) paths; /* by DWARF file number */
};

struct dwarf_index {
	struct debug_image image, supplement;
	struct split_file *package;
	const struct symbol_options *options;
	ARRAY(struct dwarf_unit) units;
	range_list unit_ranges;
	pthread_mutex_t lock;
	struct intern strings;
};

/* Returns false if the DIE has no code. The linker leaves discarded functions at address 0. `split`
 * is the DIE's unit if that is a split one, or else NULL. */
static bool add_ranges(range_list *ranges, const struct split_unit *split, Dwarf_Die *die,
		       size_t item)
{
	size_t count = ranges->count;
	Dwarf_Addr base, start, end;

	if (split)
		split_unit_add_ranges(split, die, ranges, item);
	for (ptrdiff_t at = 0; !split && (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
		if (start && start < end && !ranges_add(ranges, start, end, item))
			break;
	return ranges->count > count;
}

static bool index_units(struct dwarf_index *index, const struct elf_file *debug)
{
	SCOPED(aranges_free) struct aranges aranges;
	Dwarf *dwarf = index->image.dwarf;
	range_list *ranges = &index->unit_ranges;
	size_t header_size;
	Dwarf_Die die;

	aranges_read(&aranges, debug);
	for (Dwarf_Off at = 0, next;
	     dwarf_nextcu(dwarf, at, &next, &header_size, NULL, NULL, NULL) == 0; at = next) {
		size_t count = ranges->count;

		if (!aranges_add_ranges(&aranges, at, ranges, index->units.count) &&
		    dwarf_offdie(dwarf, at + header_size, &die))
			add_ranges(ranges, NULL, &die, index->units.count);
		if (ranges->count > count &&
		    !array_push(&index->units, (struct dwarf_unit){ .offset = at + header_size }))
			return false;
	}
	ranges_sort(&index->unit_ranges);
	ranges_index(&index->unit_ranges);
	return true;
}

DEFINE_SCOPED(dwarf_index_cleanup, struct dwarf_index, dwarf_index_free)

struct dwarf_index *dwarf_index_new(const struct elf_file *debug, const struct elf_file *supplement,
				    const struct symbol_options *options)
{
	SCOPED(dwarf_index_cleanup) struct dwarf_index *index = calloc(1, sizeof *index);

	if (!index || !debug_image_open(&index->image, debug))
		return NULL;
	index->options = options;
	/* Most critical sections are shorter than a trip through the kernel, so spin first. */
	index->lock = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
	if (supplement && elf_section_named(supplement, ".debug_cu_index"))
		index->package = split_file_new(supplement);
	else if (supplement && debug_image_open(&index->supplement, supplement))
		dwarf_setalt(index->image.dwarf, index->supplement.dwarf);
	return index_units(index, debug) ? MOVE(index) : NULL;
}

void dwarf_index_free(struct dwarf_index *index)
{
	if (!index)
		return;
	array_for (unit, &index->units) {
		array_free(&unit->scopes);
		ranges_free(&unit->ranges);
		array_free(&unit->paths);
		split_file_free(unit->dwo);
	}
	array_free(&index->units);
	ranges_free(&index->unit_ranges);
	intern_free(&index->strings);
	split_file_free(index->package);
	debug_image_close(&index->image);
	debug_image_close(&index->supplement);
	free(index);
}

static bool may_contain_code(int tag)
{
	return tag != DW_TAG_enumeration_type && tag != DW_TAG_subroutine_type &&
	       tag != DW_TAG_array_type && tag != DW_TAG_call_site && tag != DW_TAG_GNU_call_site;
}

static void index_children(struct dwarf_unit *unit, const struct split_unit *split,
			   Dwarf_Die *parent, uint32_t caller, unsigned depth)
{
	Dwarf_Die die;

	if (depth == MAX_NESTING || dwarf_child(parent, &die) != 0)
		return;
	do {
		int tag = dwarf_tag(&die);
		bool is_inlined = tag == DW_TAG_inlined_subroutine;
		uint32_t inner = caller;

		if (unit->scopes.count == NO_SCOPE ||
		    !array_reserve(&unit->scopes, unit->scopes.count + 1))
			return;
		if ((is_inlined || tag == DW_TAG_subprogram) &&
		    add_ranges(&unit->ranges, split, &die, unit->scopes.count)) {
			inner = unit->scopes.count++;
			unit->scopes.items[inner] =
				(struct dwarf_scope){ .die = die,
						      .caller = is_inlined ? caller : NO_SCOPE };
		}
		if (may_contain_code(tag))
			index_children(unit, split, &die, inner, depth + 1);
	} while (dwarf_siblingof(&die, &die) == 0);
}

static const char *string_attribute(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

/* If a skeleton lacked the attribute, dwarf_attr_integrate() would have libdw open its .dwo. */
static const char *unit_attribute(struct dwarf_unit *unit, unsigned name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr(&unit->die, name, &attribute));
}

/* A path in a unit may be relative to DW_AT_comp_dir. */
static const char *full_path(struct dwarf_index *index, struct dwarf_unit *unit, const char *path)
{
	const char *directory =
		path && path[0] != '/' ? unit_attribute(unit, DW_AT_comp_dir) : NULL;
	SCOPED_BUFFER full = { 0 };

	if (!path)
		return NULL;
	/* A reproducible build has a relative comp_dir, which its paths already start with. */
	if (directory && directory[0] == '/')
		put_format(&full, "%s/", directory);
	put_text(&full, path);
	return intern_string(&index->strings, buffer_string(&full));
}

static bool find_in_dwo(struct dwarf_unit *unit, const char *root, const char *path,
			struct split_unit *split)
{
	SCOPED_BUFFER full = { 0 };
	SCOPED_ELF elf = { 0 };

	put_format(&full, "%s%s%s", root, *root ? "/" : "", path);
	SCOPED_CLOSE int fd = open_regular(AT_FDCWD, buffer_string(&full), 0);

	if (fd >= 0 && elf_read(&elf, fd) && elf_read_sections(&elf))
		unit->dwo = split_file_new(&elf);
	if (split_file_find(unit->dwo, &unit->die, split))
		return true;
	split_file_free(MOVE(unit->dwo));
	return false;
}

static bool find_split_unit(struct dwarf_index *index, struct dwarf_unit *unit, const char *path,
			    struct split_unit *split)
{
	const char *symfs = index->options->symfs;

	return split_file_find(index->package, &unit->die, split) ||
	       (symfs && find_in_dwo(unit, symfs, path, split)) ||
	       find_in_dwo(unit, "", path, split);
}

static void index_unit(struct dwarf_index *index, struct dwarf_unit *unit)
{
	GUARD(&index->lock);
	struct split_unit split;

	if (unit->is_indexed)
		return;
	if (!dwarf_offdie(index->image.dwarf, unit->offset, &unit->die)) {
		unit->has_read_lines = true;
		unit->is_indexed = true;
		return;
	}
	const char *dwo = full_path(index, unit,
				    unit_attribute(unit, DW_AT_dwo_name)
					    ?: unit_attribute(unit, DW_AT_GNU_dwo_name));

	if (dwo && find_split_unit(index, unit, dwo, &split)) {
		index_children(unit, &split, &split.die, NO_SCOPE, 0);
	} else {
		/* With -fsplit-dwarf-inlining, a skeleton has all that is needed. */
		index_children(unit, NULL, &unit->die, NO_SCOPE, 0);
		unit->missing_dwo = unit->scopes.count ? NULL : dwo;
	}
	ranges_sort(&unit->ranges);
	ranges_index(&unit->ranges);
	unit->is_indexed = true;
}

static void read_line_table(struct dwarf_index *index, struct dwarf_unit *unit)
{
	GUARD(&index->lock);
	Dwarf_Files *files;
	size_t count;

	if (unit->has_read_lines)
		return;
	if (dwarf_getsrclines(&unit->die, &unit->lines, &unit->line_count) != 0)
		unit->line_count = 0;
	if (dwarf_getsrcfiles(&unit->die, &files, &count) == 0 && array_extend(&unit->paths, count))
		for (size_t i = 0; i < count; i++)
			unit->paths.items[i] =
				full_path(index, unit, dwarf_filesrc(files, i, NULL, NULL));
	unit->has_read_lines = true;
}

static const char *function_name(struct dwarf_index *index, Dwarf_Die *die)
{
	const char *name = string_attribute(die, DW_AT_linkage_name);
	SCOPED_BUFFER demangled = { 0 };

	name = name ?: string_attribute(die, DW_AT_MIPS_linkage_name);
	name = name ?: string_attribute(die, DW_AT_name);
	if (name && !index->options->mangled) {
		put_demangled(&demangled, name, strlen(name));
		name = buffer_string(&demangled);
	}
	return name ? intern_string(&index->strings, name) : NULL;
}

static bool number_attribute(Dwarf_Die *die, unsigned name, Dwarf_Word *number)
{
	Dwarf_Attribute attribute;

	return dwarf_formudata(dwarf_attr(die, name, &attribute), number) == 0;
}

static void resolve_scope(struct dwarf_index *index, struct dwarf_scope *scope)
{
	GUARD(&index->lock);
	Dwarf_Word file = 0, line = 0;

	if (scope->is_resolved)
		return;
	scope->name = function_name(index, &scope->die);
	scope->has_call_site = scope->caller != NO_SCOPE &&
			       number_attribute(&scope->die, DW_AT_call_file, &file) &&
			       number_attribute(&scope->die, DW_AT_call_line, &line);
	scope->call_file = MIN(file, UINT32_MAX);
	scope->call_line = line;
	scope->is_resolved = true;
}

static struct source_frame frame_at_line(const struct dwarf_unit *unit, size_t file, uint32_t line)
{
	return (struct source_frame){ .file = file < unit->paths.count ? unit->paths.items[file]
								       : NULL,
				      .line = line };
}

/* The libdw accessors used here only read the parsed table, so they need no lock. */
static struct source_frame line_at(const struct dwarf_unit *unit, uint64_t address)
{
	size_t low = 0, high = unit->line_count, file;
	Dwarf_Files *files;
	bool ends_sequence;
	int number;

	while (low < high) {
		size_t middle = low + (high - low) / 2;
		Dwarf_Addr start = 0;

		dwarf_lineaddr(dwarf_onesrcline(unit->lines, middle), &start);
		if (start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	Dwarf_Line *line = low ? dwarf_onesrcline(unit->lines, low - 1) : NULL;
	if (!line || dwarf_lineendsequence(line, &ends_sequence) != 0 || ends_sequence ||
	    dwarf_lineno(line, &number) != 0)
		return (struct source_frame){ 0 };
	return frame_at_line(unit, dwarf_line_file(line, &files, &file) == 0 ? file : SIZE_MAX,
			     number);
}

size_t dwarf_index_find(struct dwarf_index *index, uint64_t address, bool with_lines,
			struct source_frame frames[SOURCE_MAX_FRAMES])
{
	const struct range *range = ranges_find(&index->unit_ranges, address);
	size_t count = 0;

	if (!range)
		return 0;
	struct dwarf_unit *unit = &index->units.items[range->item];
	if (!unit->is_indexed)
		index_unit(index, unit);
	if (with_lines && !unit->has_read_lines)
		read_line_table(index, unit);
	frames[0] = with_lines ? line_at(unit, address) : (struct source_frame){ 0 };
	range = ranges_find(&unit->ranges, address);
	if (!range)
		return 1;
	for (struct dwarf_scope *scope = &unit->scopes.items[range->item];;
	     scope = &unit->scopes.items[scope->caller]) {
		if (!scope->is_resolved)
			resolve_scope(index, scope);
		frames[count].function = scope->name;
		if (scope->caller == NO_SCOPE)
			return count + 1;
		/* Past the limit the last slot is overwritten, so it ends up with the outermost. */
		count = MIN(count + 1, SOURCE_MAX_FRAMES - 1);
		frames[count] = with_lines && scope->has_call_site && unit->paths.count
					? frame_at_line(unit, scope->call_file, scope->call_line)
					: (struct source_frame){ 0 };
	}
}

const char *dwarf_index_missing_dwo(const struct dwarf_index *index, uint64_t address)
{
	const struct range *range = ranges_find(&index->unit_ranges, address);
	const struct dwarf_unit *unit = range ? &index->units.items[range->item] : NULL;

	return unit && unit->is_indexed ? unit->missing_dwo : NULL;
}
