/* libdw's own search walks a whole unit for every address, and needs .debug_aranges, which clang
 * omits. Here the units are indexed once, and a unit's functions when it is first hit. */
#include "symbol/dwarf/source.h"

#include <dwarf.h>
#include <sys/stat.h>

#include "base/intern.h"
#include "symbol/demangle.h"
#include "symbol/dwarf/debug_image.h"
#include "symbol/ranges.h"

enum { MAX_NESTING = 512 };
#define NO_SCOPE SIZE_MAX

/* A function, or one place where a function was inlined. */
struct dwarf_scope {
	Dwarf_Die die;
	size_t caller; /* the scope that it was inlined into, or NO_SCOPE */
	const char *name;
};

struct dwarf_unit {
	Dwarf_Die die; /* has the line table, also when the rest is split off into a .dwo file */
	bool is_indexed;
	ARRAY(struct dwarf_scope) scopes; /* each after its caller */
	range_list ranges;
};

struct dwarf_index {
	struct debug_image image, supplement;
	bool mangled;
	ARRAY(struct dwarf_unit) units;
	range_list unit_ranges;
	struct intern strings;
};

/* False if the entry has no code. The linker leaves discarded functions at address 0. */
static bool add_ranges(range_list *ranges, Dwarf_Die *die, size_t item)
{
	size_t count = ranges->count;
	Dwarf_Addr base, start, end;

	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
		if (start && start < end && !ranges_add(ranges, start, end, item))
			break;
	return ranges->count > count;
}

static bool index_units(struct dwarf_index *source)
{
	Dwarf_Die die;

	for (Dwarf_CU *unit = NULL;
	     dwarf_get_units(source->image.dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0;) {
		if (!array_reserve(&source->units, source->units.count + 1))
			return false;
		if (die.addr && add_ranges(&source->unit_ranges, &die, source->units.count))
			source->units.items[source->units.count++] =
				(struct dwarf_unit){ .die = die };
	}
	ranges_sort(&source->unit_ranges);
	return true;
}

DEFINE_SCOPED(dwarf_index_cleanup, struct dwarf_index, dwarf_index_free)

struct dwarf_index *dwarf_index_new(const struct elf_file *debug, const struct elf_file *supplement,
				    bool mangled)
{
	SCOPED(dwarf_index_cleanup) struct dwarf_index *source = calloc(1, sizeof *source);

	if (!source || !debug_image_open(&source->image, debug))
		return NULL;
	source->mangled = mangled;
	if (supplement && debug_image_open(&source->supplement, supplement))
		dwarf_setalt(source->image.dwarf, source->supplement.dwarf);
	return index_units(source) ? MOVE(source) : NULL;
}

void dwarf_index_free(struct dwarf_index *source)
{
	if (!source)
		return;
	array_for (unit, &source->units) {
		array_free(&unit->scopes);
		array_free(&unit->ranges);
	}
	array_free(&source->units);
	array_free(&source->unit_ranges);
	intern_free(&source->strings);
	debug_image_close(&source->image);
	debug_image_close(&source->supplement);
	free(source);
}

static bool may_contain_code(int tag)
{
	return tag != DW_TAG_enumeration_type && tag != DW_TAG_subroutine_type &&
	       tag != DW_TAG_array_type && tag != DW_TAG_call_site && tag != DW_TAG_GNU_call_site;
}

static void index_children(struct dwarf_unit *unit, Dwarf_Die *parent, size_t caller,
			   unsigned depth)
{
	Dwarf_Die die;

	if (depth == MAX_NESTING || dwarf_child(parent, &die) != 0)
		return;
	do {
		int tag = dwarf_tag(&die);
		bool is_inlined = tag == DW_TAG_inlined_subroutine;
		size_t inner = caller;

		if (!array_reserve(&unit->scopes, unit->scopes.count + 1))
			return;
		if ((is_inlined || tag == DW_TAG_subprogram) &&
		    add_ranges(&unit->ranges, &die, unit->scopes.count)) {
			inner = unit->scopes.count++;
			unit->scopes.items[inner] =
				(struct dwarf_scope){ .die = die,
						      .caller = is_inlined ? caller : NO_SCOPE };
		}
		if (may_contain_code(tag))
			index_children(unit, &die, inner, depth + 1);
	} while (dwarf_siblingof(&die, &die) == 0);
}

static const char *string_attribute(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

/* A path in a unit may be relative to where the compiler ran. */
static const char *full_path(struct dwarf_index *source, struct dwarf_unit *unit, const char *path)
{
	const char *directory =
		path && path[0] != '/' ? string_attribute(&unit->die, DW_AT_comp_dir) : NULL;
	SCOPED_BUFFER full = { 0 };

	if (!path)
		return NULL;
	/* A reproducible build gives a relative folder, with which its paths already start. */
	if (directory && directory[0] == '/')
		put_format(&full, "%s/", directory);
	put_text(&full, path);
	return intern_string(&source->strings, buffer_string(&full));
}

/* libdw opens the file that a split unit names, even if it is a FIFO. */
static bool has_split_file(struct dwarf_index *source, struct dwarf_unit *unit)
{
	const char *name = string_attribute(&unit->die, DW_AT_dwo_name);
	const char *path = full_path(
		source, unit, name ? name : string_attribute(&unit->die, DW_AT_GNU_dwo_name));
	struct stat status;

	return path && stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

static void index_unit(struct dwarf_index *source, struct dwarf_unit *unit)
{
	Dwarf_Die split = { 0 };

	if (has_split_file(source, unit))
		dwarf_cu_info(unit->die.cu, NULL, NULL, NULL, &split, NULL, NULL, NULL);
	index_children(unit, split.addr ? &split : &unit->die, NO_SCOPE, 0);
	ranges_sort(&unit->ranges);
	unit->is_indexed = true;
}

static const char *name_of(struct dwarf_index *source, struct dwarf_scope *scope)
{
	static const unsigned best_first[] = { DW_AT_linkage_name, DW_AT_MIPS_linkage_name,
					       DW_AT_name };
	SCOPED_BUFFER shown = { 0 };

	for (size_t i = 0; !scope->name && i < ARRAY_SIZE(best_first); i++) {
		const char *name = string_attribute(&scope->die, best_first[i]);

		if (name && !source->mangled) {
			put_demangled(&shown, name, strlen(name));
			name = buffer_string(&shown);
		}
		scope->name = name ? intern_string(&source->strings, name) : NULL;
	}
	return scope->name;
}

static struct source_frame line_at(struct dwarf_index *source, struct dwarf_unit *unit,
				   uint64_t address)
{
	Dwarf_Line *line = dwarf_getsrc_die(&unit->die, address);
	int number;

	if (!line || dwarf_lineno(line, &number) != 0)
		return (struct source_frame){ 0 };
	return (struct source_frame){
		.file = full_path(source, unit, dwarf_linesrc(line, NULL, NULL)),
		.line = number,
	};
}

static struct source_frame line_of_call(struct dwarf_index *source, struct dwarf_unit *unit,
					Dwarf_Die *inlined)
{
	Dwarf_Attribute attribute;
	Dwarf_Word file, line;
	Dwarf_Files *files;

	if (dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &attribute), &file) != 0 ||
	    dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &line) != 0 ||
	    dwarf_getsrcfiles(&unit->die, &files, NULL) != 0)
		return (struct source_frame){ 0 };
	return (struct source_frame){
		.file = full_path(source, unit, dwarf_filesrc(files, file, NULL, NULL)),
		.line = line,
	};
}

size_t dwarf_index_find(struct dwarf_index *source, uint64_t address, bool with_lines,
			struct source_frame frames[SOURCE_MAX_FRAMES])
{
	const struct range *range = ranges_find(&source->unit_ranges, address);
	size_t count = 0;

	if (!range)
		return 0;
	struct dwarf_unit *unit = &source->units.items[range->item];
	if (!unit->is_indexed)
		index_unit(source, unit);
	frames[0] = with_lines ? line_at(source, unit, address) : (struct source_frame){ 0 };
	range = ranges_find(&unit->ranges, address);
	if (!range)
		return 1;
	for (struct dwarf_scope *scope = &unit->scopes.items[range->item];;
	     scope = &unit->scopes.items[scope->caller]) {
		frames[count].function = name_of(source, scope);
		if (scope->caller == NO_SCOPE)
			return count + 1;
		/* With too many, the last place goes to each in turn, and so to the outermost. */
		count = MIN(count + 1, SOURCE_MAX_FRAMES - 1);
		frames[count] = with_lines ? line_of_call(source, unit, &scope->die)
					   : (struct source_frame){ 0 };
	}
}
