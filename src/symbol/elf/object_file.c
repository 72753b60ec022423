#include "symbol/elf/object_file.h"
#include "symbol/dwarf/index.h"

#include <fcntl.h>

#include "symbol/elf/build_tables.h"
#include "symbol/go/pclntab.h"
#include "symbol/shared.h"

enum object_part {
	PART_LAYOUT = 1,
	PART_SYMBOLS = 2,
	PART_DWARF = 4,
	PART_EH_FRAME = 8,
	PART_DEBUG_FRAME = 16,
	PART_GO = 32,
};

struct object_file {
	struct file_spec spec; /* immutable */
	struct lazy_parts parts;
	struct file_locator locator; /* guarded by parts.lock */
	struct elf_file code_reader; /* likewise; kept open by object_file_read() */
	enum binary_fault fault;
	struct elf_file layout; /* has no fd */
	bool is_go;
	bool has_symtab;
	/* The cache owns these. */
	struct symbol_table *symbols;
	struct dwarf_index *dwarf;
	const struct fde_table *eh_frame, *debug_frame;
	const struct pclntab *pclntab;
	char strings[]; /* the spec's path and release */
};

static void *new_object_file(const void *context)
{
	const struct file_spec *spec = context;
	const char *release = spec->release ?: "";
	size_t path_size = strlen(spec->path) + 1, release_size = strlen(release) + 1;
	struct object_file *file = calloc(1, sizeof *file + path_size + release_size);

	if (!file)
		return NULL;
	memcpy(mempcpy(file->strings, spec->path, path_size), release, release_size);
	file->spec = *spec;
	file->spec.path = file->strings;
	file->spec.release = spec->release ? file->strings + path_size : NULL;
	file->parts = LAZY_PARTS_INIT;
	file->code_reader = NOT_FOUND;
	file->locator = (struct file_locator){ .spec = &file->spec, .id = spec->id, .fd = -1 };
	return file;
}

static void free_object_file(void *object)
{
	struct object_file *file = object;

	elf_free(&file->layout);
	close_fd(&file->locator.fd);
	found_close(&file->code_reader);
	free(file);
}

struct object_file *object_file_get(const struct file_spec *spec)
{
	static const struct shared_type type = { .load = new_object_file,
						 .free = free_object_file };
	SCOPED_BUFFER key = { 0 };

	put_u8(&key, spec->kind);
	put_u8(&key, spec->may_be_own_vdso);
	put_bytes(&key, &spec->id, sizeof spec->id);
	put_bytes(&key, &spec->inode, sizeof spec->inode);
	put_key_string(&key, spec->path);
	put_key_string(&key, spec->release);
	return shared_get(spec->cache, &type, &key, spec);
}

const struct file_spec *object_file_spec(const struct object_file *file)
{
	return &file->spec;
}

void object_file_attach(struct object_file *file, int fd)
{
	GUARD(&file->parts.lock);

	close_fd(&file->locator.fd);
	file->locator.fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

void object_file_detach(struct object_file *file)
{
	GUARD(&file->parts.lock);

	close_fd(&file->locator.fd);
	found_close(&file->code_reader);
}

static bool is_kernel_code(const struct object_file *file)
{
	return file->spec.kind == BINARY_KERNEL || file->spec.kind == BINARY_MODULE;
}

static void load_layout(void *object)
{
	struct object_file *file = object;
	SCOPED_FOUND image;

	file->fault = locate_image(&file->locator, &image);
	if (file->fault)
		return;
	/* Whatever is loaded later must come from the build that was found now. */
	if (!is_content_id(&file->locator.id))
		elf_build_id(&image, &file->locator.id);
	if (file->spec.kind == BINARY_FILE)
		file->locator.first_found = &file->layout.stamp;
	file->is_go = elf_is_go(&image);
	file->layout = image;
	file->layout.fd = -1;
	image = (struct elf_file){ .fd = image.fd };
	elf_free_sections(&file->layout);
}

enum binary_fault object_file_fault(struct object_file *file)
{
	assert(!is_kernel_code(file));
	lazy_load(&file->parts, PART_LAYOUT, load_layout, file);
	return file->fault;
}

const struct elf_file *object_file_layout(struct object_file *file)
{
	return is_kernel_code(file) || object_file_fault(file) ? NULL : &file->layout;
}

bool object_file_found_id(struct object_file *file, struct build_id *id)
{
	if (!lazy_is_loaded(&file->parts, PART_LAYOUT))
		return false;
	*id = file->locator.id;
	return true;
}

bool object_file_address(struct object_file *file, uint64_t offset, uint64_t *address)
{
	if (!object_file_layout(file))
		return false;
	/* Each segment has its own distance from offset to address: lld and mold pack them. */
	array_for (segment, &file->layout.segments) {
		if (segment->type == PT_LOAD && offset - segment->offset < segment->size) {
			*address = offset - segment->offset + segment->address;
			return true;
		}
	}
	return false;
}

static void warn_lost(const struct object_file *file)
{
	symbol_warn_lost(&file->spec.cache->warnings, file->spec.path);
}

/* Opens the image whose layout was loaded earlier. No fd is kept in between, because a recording
 * may have more binaries than a process may have fds. */
static bool reopen_image(struct object_file *file, struct elf_file *image)
{
	if (locate_image(&file->locator, image) == BINARY_FOUND)
		return true;
	warn_lost(file);
	return false;
}

static void *get_table(struct object_file *file, enum build_table table, struct elf_file *primary,
		       struct elf_file *secondary)
{
	void *result = build_table_get(file->spec.cache, table, primary, secondary);

	if (!result && (elf_has_changed(primary) || (secondary && elf_has_changed(secondary))))
		warn_lost(file);
	return result;
}

/* Looks for a debug file. That it has none is only believable while the image is still there. */
static bool open_with_section(struct object_file *file, const char *section, struct elf_file *found)
{
	SCOPED_FOUND image = NOT_FOUND;

	if (locate_section(&file->locator, section, found))
		return true;
	if (!is_kernel_code(file))
		reopen_image(file, &image);
	return false;
}

static void load_symbols(void *object)
{
	struct object_file *file = object;
	SCOPED_FOUND image = NOT_FOUND;
	SCOPED_FOUND full;
	bool has_symtab = locate_section(&file->locator, ".symtab", &full);

	file->has_symtab = has_symtab;
	if (is_kernel_code(file))
		file->symbols =
			has_symtab ? get_table(file, TABLE_KERNEL_SYMBOLS, &full, NULL) : NULL;
	else if (reopen_image(file, &image))
		file->symbols = get_table(
			file, file->spec.kind == BINARY_VDSO ? TABLE_VDSO_SYMBOLS : TABLE_SYMBOLS,
			&image, has_symtab ? &full : NULL);
}

static void load_dwarf(void *object)
{
	struct object_file *file = object;
	SCOPED_FOUND debug;
	SCOPED_FOUND supplement = NOT_FOUND;

	if (open_with_section(file, ".debug_info", &debug))
		file->dwarf = get_table(
			file, TABLE_DWARF, &debug,
			locate_supplement(&file->locator, &debug, &supplement) ||
					locate_package(&file->locator, &debug, &supplement)
				? &supplement
				: NULL);
}

static void load_eh_frame(void *object)
{
	struct object_file *file = object;
	SCOPED_FOUND image;

	if (reopen_image(file, &image))
		file->eh_frame = get_table(file, TABLE_EH_FRAME, &image, NULL);
}

static void load_debug_frame(void *object)
{
	struct object_file *file = object;
	SCOPED_FOUND debug;

	if (open_with_section(file, ".debug_frame", &debug))
		file->debug_frame = get_table(file, TABLE_DEBUG_FRAME, &debug, NULL);
}

static void load_pclntab(void *object)
{
	struct object_file *file = object;
	SCOPED_FOUND image;

	if (reopen_image(file, &image))
		file->pclntab = get_table(file, TABLE_GO, &image, NULL);
}

/* The layout comes first, because it fixes the build that the other parts must belong to. */
static void need_part(struct object_file *file, enum object_part part, void (*load)(void *object))
{
	if (is_kernel_code(file) || !object_file_fault(file))
		lazy_load(&file->parts, part, load, file);
}

struct symbol_table *object_file_symbol_table(struct object_file *file)
{
	need_part(file, PART_SYMBOLS, load_symbols);
	return file->symbols;
}

const struct pclntab *object_file_pclntab(struct object_file *file)
{
	if (object_file_layout(file) && file->is_go)
		lazy_load(&file->parts, PART_GO, load_pclntab, file);
	return file->pclntab;
}

/* Go's own table comes first, so that stripping a program changes nothing. */
bool object_file_symbol(struct object_file *file, uint64_t offset, struct symbol *symbol)
{
	uint64_t address;

	if (!object_file_address(file, offset, &address) ||
	    (!pclntab_symbol(object_file_pclntab(file), address, symbol) &&
	     !symbol_table_find(object_file_symbol_table(file), address,
				file->spec.cache->options.mangled, symbol)))
		return false;
	symbol->start += offset - address;
	return true;
}

bool object_file_function(struct object_file *file, uint64_t offset, struct symbol *symbol)
{
	uint64_t address;
	struct fde fde;

	if (!object_file_address(file, offset, &address) ||
	    (!fde_table_find(object_file_eh_frame(file), address, &fde) &&
	     !fde_table_find(object_file_debug_frame(file), address, &fde)))
		return false;
	symbol->start = fde.start + offset - address;
	symbol->size = fde.end - fde.start;
	return true;
}

bool object_file_is_stripped(struct object_file *file)
{
	return lazy_is_loaded(&file->parts, PART_SYMBOLS) && !file->has_symtab;
}

size_t object_file_source(struct object_file *file, uint64_t address, bool with_lines,
			  struct source_frame frames[SOURCE_MAX_FRAMES])
{
	size_t count = pclntab_source(object_file_pclntab(file), address, with_lines, frames);

	if (count)
		return count;
	need_part(file, PART_DWARF, load_dwarf);
	count = file->dwarf ? dwarf_index_find(file->dwarf, address, with_lines, frames) : 0;
	const char *dwo = count == 1 ? dwarf_index_missing_dwo(file->dwarf, address) : NULL;

	if (dwo)
		symbol_warn_missing_dwo(&file->spec.cache->warnings, file->spec.path, dwo);
	return count;
}

const struct fde_table *object_file_eh_frame(struct object_file *file)
{
	need_part(file, PART_EH_FRAME, load_eh_frame);
	return file->eh_frame;
}

const struct fde_table *object_file_debug_frame(struct object_file *file)
{
	need_part(file, PART_DEBUG_FRAME, load_debug_frame);
	return file->debug_frame;
}

static bool has_loaded_fde(struct object_file *file, enum object_part part,
			   const struct fde_table *const *table, uint64_t address)
{
	return lazy_is_loaded(&file->parts, part) && *table &&
	       ranges_find(&(*table)->functions, address);
}

bool object_file_has_loaded_cfi(struct object_file *file, uint64_t offset)
{
	struct go_frame frame;
	uint64_t address;

	if (!lazy_is_loaded(&file->parts, PART_EH_FRAME | PART_GO) ||
	    !object_file_address(file, offset, &address))
		return false;
	if (file->is_go && !lazy_is_loaded(&file->parts, PART_GO))
		return false;
	return pclntab_frame(file->pclntab, address, &frame) ||
	       (has_loaded_fde(file, PART_EH_FRAME, &file->eh_frame, address) ||
		has_loaded_fde(file, PART_DEBUG_FRAME, &file->debug_frame, address));
}

bool object_file_prefetch(struct object_file *file, uint64_t offset, enum prefetch_step step,
			  uint64_t *start)
{
	uint64_t address;

	if (!lazy_is_loaded(&file->parts, PART_EH_FRAME) || !file->eh_frame ||
	    !object_file_address(file, offset, &address))
		return false;
	const struct range *function = fde_table_prefetch(file->eh_frame, address, step);

	if (lazy_is_loaded(&file->parts, PART_SYMBOLS) && file->symbols)
		function = symbol_table_prefetch(file->symbols, address, step) ?: function;
	if (function)
		*start = function->start + offset - address;
	return function;
}

bool object_file_read(struct object_file *file, uint64_t offset, uint64_t size, struct buffer *into)
{
	if (!object_file_layout(file))
		return false;
	GUARD(&file->parts.lock);
	struct elf_file *reader = &file->code_reader;

	/* Most binaries have CFI for all their code, and so never keep an fd. */
	if (reader->fd < 0 && !reopen_image(file, reader))
		return false;
	bool ok = elf_read_bytes(reader, offset, size, into);
	if (!elf_has_changed(reader))
		return ok;
	found_close(reader);
	warn_lost(file);
	return false;
}

bool object_file_open_text(struct object_file *file, struct elf_file *found)
{
	GUARD(&file->parts.lock);

	return locate_section(&file->locator, ".text", found);
}
