/* Chooses where the symbols of the kernel and its modules come from. KASLR moves the image at each
 * boot, but as one piece, and so does loading a module. Any table of the same build therefore
 * serves, once the slide has been subtracted from the address. */
#include "symbol/kernel/kernel.h"

#include <fcntl.h>
#include <sys/utsname.h>

#include "base/file.h"
#include "base/kernel_names.h"
#include "symbol/kernel/kallsyms.h"
#include "symbol/kernel/shared_lists.h"
#include "symbol/kernel/stored_image.h"
#include "symbol/provider.h"
#include "symbol/registry.h"
#include "symbol/store/section_cache.h"
#include "symbol/store/store_dir.h"

enum kernel_part { PART_TABLE = 1, PART_DYNAMIC_TABLE = 2 };

struct kernel_symbols {
	struct kernel_spec spec;
	struct symbol_cache *cache;
	const char *path;
	struct build_id id;
	bool is_image;
	struct lazy_parts parts;

	/* PART_TABLE */
	struct symbol_table *table;
	struct stored_image *stored; /* in place of the table */
	enum binary_fault fault;
	uint64_t slide;	   /* a run-time address minus the same address in the table */
	uint64_t text_end; /* of a module, in the table's addresses; 0 if the table has sizes */
	bool is_vmlinux;   /* the table is from a vmlinux, whose DWARF has the same slide */

	struct symbol_table *dynamic_table; /* BPF programs and other code outside the image */
	char release[];
};

static void *new_kernel_symbols(const void *context)
{
	const struct kernel_spec *spec = context;
	const struct file_spec *file = object_file_spec(spec->file);
	size_t release_size = spec->release ? strlen(spec->release) + 1 : 0;
	struct kernel_symbols *symbols = calloc(1, sizeof *symbols + release_size);

	if (!symbols)
		return NULL;
	*symbols = (struct kernel_symbols){ .spec = *spec,
					    .cache = file->cache,
					    .path = file->path,
					    .id = file->id,
					    .is_image = file->kind == BINARY_KERNEL,
					    .parts = LAZY_PARTS_INIT };
	if (spec->release)
		symbols->spec.release = memcpy(symbols->release, spec->release, release_size);
	return symbols;
}

struct kernel_symbols *kernel_symbols_get(const struct kernel_spec *spec)
{
	static const struct shared_type type = { .load = new_kernel_symbols, .free = free };
	SCOPED_BUFFER key = { 0 };

	put_u64(&key, (uintptr_t)spec->file);
	put_u64(&key, (uintptr_t)spec->image);
	put_u64(&key, spec->anchor);
	put_u64(&key, spec->end);
	put_key_string(&key, spec->release);
	return shared_get(object_file_spec(spec->file)->cache, &type, &key, spec);
}

/* The mapping "[kernel.kallsyms]_text" gives the address of _text. */
static const char *anchor_name(const struct kernel_symbols *image)
{
	const char *bracket = strchr(image->path, ']');

	return bracket && bracket[1] ? bracket + 1 : "_text";
}

static bool is_running_release(const char *release)
{
	struct utsname system;

	return release && uname(&system) == 0 && strcmp(release, system.release) == 0;
}

static bool is_running(const struct kernel_symbols *image)
{
	struct build_id id;

	if (image->id.size && build_id_of_kernel(&id))
		return build_id_equal(&id, &image->id);
	return is_running_release(image->spec.release);
}

bool kernel_may_be_running(const struct kernel_symbols *image, const char *release)
{
	if (image && image->id.size)
		return is_running(image);
	return !release || is_running_release(release);
}

/* A perf that was killed records neither a build-id nor a release. */
static bool is_unidentified(const struct kernel_symbols *image)
{
	return !image->id.size && !image->spec.release;
}

static bool is_listed_at(const struct buffer *list, const char *name, uint64_t address)
{
	uint64_t listed;

	return kallsyms_address_of(list, name, &listed) && listed == address;
}

/* Returns /proc/kallsyms if the image is the running kernel. An unidentified image counts as that
 * if it starts and ends at the same addresses. */
static const struct buffer *running_list(const struct kernel_symbols *image)
{
	if (!image || image->cache->options.kallsyms ||
	    (!is_running(image) && !is_unidentified(image)))
		return NULL;
	const struct buffer *list = shared_kallsyms(image->cache, KALLSYMS_PROC, NULL);
	if (!list || !is_unidentified(image))
		return list;
	return is_listed_at(list, anchor_name(image), image->spec.anchor) &&
			       (is_listed_at(list, "_etext", image->spec.end) ||
				is_listed_at(list, "_edata", image->spec.end))
		       ? list
		       : NULL;
}

/* Returns a list of the image together with its modules, or NULL. The image may be NULL. */
static const struct buffer *full_list(struct symbol_cache *cache,
				      const struct kernel_symbols *image)
{
	if (cache->options.kallsyms)
		return shared_kallsyms(cache, KALLSYMS_OPTION, NULL);
	if (!image)
		return NULL;
	return running_list(image) ?: shared_kallsyms(cache, KALLSYMS_PERF_CACHE, &image->id);
}

/* An anchor of 0 means that kptr_restrict hid it from the recorder. */
static uint64_t slide_of_list(const struct kernel_symbols *image, const struct buffer *list)
{
	uint64_t listed;

	return image->spec.anchor && kallsyms_address_of(list, anchor_name(image), &listed)
		       ? image->spec.anchor - listed
		       : 0;
}

/* Returns the full list only if its addresses are those of the recording. */
static const struct buffer *list_of_same_boot(struct symbol_cache *cache,
					      const struct kernel_symbols *image)
{
	const struct buffer *list = full_list(cache, image);

	return list && (!image || !slide_of_list(image, list)) ? list : NULL;
}

static const struct buffer *stored_list(const struct kernel_symbols *symbols)
{
	return symbols->cache->options.kallsyms
		       ? NULL
		       : shared_kallsyms(symbols->cache, KALLSYMS_STORE, &symbols->id);
}

static bool load_from_elf(struct kernel_symbols *symbols)
{
	struct symbol_table *table = object_file_symbol_table(symbols->spec.file);

	symbols->table = table && table->ranges.count ? table : NULL;
	return symbols->table;
}

static bool load_from_vmlinux(struct kernel_symbols *image)
{
	const struct symbol_options *options = &image->cache->options;
	uint64_t linked;

	if (options->kallsyms && !options->vmlinux)
		return false;
	if (!load_from_elf(image)) {
		if (options->vmlinux)
			symbol_warn_wrong_vmlinux(&image->cache->warnings, options->vmlinux);
		return false;
	}
	if (image->spec.anchor &&
	    symbol_table_address_of(image->table, anchor_name(image), &linked))
		image->slide = image->spec.anchor - linked;
	image->is_vmlinux = true;
	return true;
}

/* The store is faster, because the kernel formats /proc/kallsyms for each reader. But the slide is
 * unknown without an anchor, and then only this boot's list can be right. */
static bool load_image_from_store(struct kernel_symbols *image)
{
	uint64_t listed;

	if (!image->spec.anchor || image->cache->options.kallsyms ||
	    !(image->stored = stored_image_get(image->cache, &image->id,
					       image->id.size && is_running(image))))
		return false;
	if (stored_image_address_of(image->stored, anchor_name(image), &listed))
		image->slide = image->spec.anchor - listed;
	return true;
}

static void keep_for_next_run(const struct kernel_symbols *image, const struct buffer *list)
{
	SCOPED_BUFFER lines = { 0 };
	struct build_id id;

	if (image->spec.anchor && list == running_list(image) && build_id_of_kernel(&id) &&
	    build_id_equal(&id, &image->id) && put_kallsyms(&lines, list, KALLSYMS_IMAGE) &&
	    !lines.failed)
		section_cache_write_kallsyms(&id, &lines);
}

static bool load_image_from_list(struct kernel_symbols *image)
{
	const struct buffer *list = full_list(image->cache, image);

	if (!list)
		return false;
	keep_for_next_run(image, list);
	image->table = shared_kallsyms_table(image->cache, list, KALLSYMS_IMAGE);
	image->slide = slide_of_list(image, list);
	return image->table;
}

static void load_image(void *object)
{
	struct kernel_symbols *image = object;

	if (!load_from_vmlinux(image) && !load_image_from_store(image) &&
	    !load_image_from_list(image))
		image->fault = image->cache->options.kallsyms ? BINARY_UNREADABLE
			       : is_running(image)	      ? BINARY_HIDDEN
			       : is_unidentified(image)	      ? BINARY_ABSENT
							      : BINARY_DIFFERENT;
}

static void load_dynamic_table(void *object)
{
	struct kernel_symbols *symbols = object;
	const struct buffer *list = list_of_same_boot(
		symbols->cache, symbols->is_image ? symbols : symbols->spec.image);

	if (list)
		symbols->dynamic_table =
			shared_kallsyms_table(symbols->cache, list, KALLSYMS_ALL_BUT_IMAGE);
}

static uint64_t running_module_start(const char *name)
{
	SCOPED_BUFFER text = { 0 };
	struct loaded_module module;

	read_file(AT_FDCWD, "/proc/modules", &text);
	for (struct cursor c = cursor_over(text.data, text.size, false);
	     take_loaded_module(&c, &module);)
		if (strcmp(module.name, name) == 0)
			return module.start;
	return 0;
}

static bool load_module_from_list(struct kernel_symbols *module)
{
	struct kernel_module_name name = kernel_module_name_of(module->path);
	const struct buffer *list = stored_list(module);
	uint64_t listed_start = module->spec.anchor;
	struct build_id id;

	if (list) {
		kallsyms_address_of(list, STORED_MODULE_START, &listed_start);
	} else if ((list = running_list(module->spec.image))) {
		listed_start = running_module_start(name.text);
		if (!listed_start || (module->id.size && build_id_of_module(name.text, &id) &&
				      !build_id_equal(&id, &module->id)))
			return false;
	} else if (!(list = list_of_same_boot(module->cache, module->spec.image))) {
		return false;
	}
	module->table = shared_kallsyms_table(module->cache, list, name.text);
	module->slide = module->spec.anchor - listed_start;
	module->text_end = module->table ? kallsyms_text_end(list, name.text) : 0;
	return module->table;
}

static void load_module(void *object)
{
	struct kernel_symbols *module = object;

	if (load_module_from_list(module))
		return;
	/* A path alone does not show that a file is the one that was loaded. */
	bool trusts_file = module->id.size || module->cache->options.symfs ||
			   kernel_may_be_running(module->spec.image, module->spec.release);

	module->slide = module->spec.anchor;
	if (!trusts_file || !load_from_elf(module))
		module->fault = BINARY_ABSENT;
}

enum binary_fault kernel_symbols_fault(struct kernel_symbols *symbols)
{
	lazy_load(&symbols->parts, PART_TABLE, symbols->is_image ? load_image : load_module,
		  symbols);
	return symbols->fault;
}

void kernel_find_symbol(struct kernel_symbols *symbols, uint64_t address, struct symbol *symbol)
{
	bool mangled = symbols->cache->options.mangled;
	/* From Linux 6.4 a module's map may run on past its text, over code that is not its own. */
	bool is_past_text = symbols->text_end && address - symbols->slide >= symbols->text_end;
	struct symbol_table *table =
		symbols->stored ? stored_image_table(symbols->stored, address - symbols->slide)
				: symbols->table;

	if (!is_past_text && symbol_table_find(table, address - symbols->slide, mangled, symbol)) {
		symbol->start += symbols->slide;
	} else if (symbols->is_image || is_past_text) {
		lazy_load(&symbols->parts, PART_DYNAMIC_TABLE, load_dynamic_table, symbols);
		symbol_table_find(symbols->dynamic_table, address, mangled, symbol);
	}
}

size_t kernel_source(struct kernel_symbols *symbols, uint64_t address, bool with_lines,
		     struct source_frame frames[SOURCE_MAX_FRAMES])
{
	return symbols->is_vmlinux
		       ? object_file_source(symbols->spec.file, address - symbols->slide,
					    with_lines, frames)
		       : 0;
}

/* Translates a recorded address to the running kernel's, if that has the same build. */
static bool running_address(const struct kernel_symbols *symbols, uint64_t *address)
{
	const struct buffer *list = running_list(symbols->is_image ? symbols : symbols->spec.image);
	struct kernel_module_name name = kernel_module_name_of(symbols->path);
	struct build_id id;

	if (!list || symbols->is_image) {
		*address -= list ? slide_of_list(symbols, list) : 0;
		return list;
	}
	uint64_t start = running_module_start(name.text);

	*address += start - symbols->spec.anchor;
	return start && !(symbols->id.size && build_id_of_module(name.text, &id) &&
			  !build_id_equal(&id, &symbols->id));
}

bool kernel_read_code(struct kernel_symbols *symbols, uint64_t address, uint64_t size,
		      struct buffer *into, uint16_t *machine)
{
	SCOPED_FOUND elf = NOT_FOUND;

	if (symbols->is_vmlinux && object_file_open_text(symbols->spec.file, &elf)) {
		address -= symbols->slide;
	} else {
		found_close(&elf);
		if (!running_address(symbols, &address) ||
		    !elf_read(&elf, open("/proc/kcore", O_RDONLY | O_CLOEXEC)))
			return false;
	}
	*machine = elf.machine;
	array_for (segment, &elf.segments)
		if (segment->type == PT_LOAD && address - segment->address < segment->size)
			return elf_read_bytes(&elf, address - segment->address + segment->offset,
					      MIN(size, segment->address + segment->size - address),
					      into);
	return false;
}

static bool lookup(const struct sym_key *key, struct sym_result *result)
{
	struct kernel_symbols *symbols = key->binary ? key->binary->kernel : NULL;

	if (!symbols || !binary_is_found(key->binary))
		return false;
	if (key->query == QUERY_SYMBOL)
		kernel_find_symbol(symbols, key->offset, &result->symbol);
	else if (sym_key_wants_frames(key))
		result->frame_count = kernel_source(symbols, key->offset, key->query == QUERY_LINES,
						    result->frames);
	return true;
}

const struct symbol_provider kallsyms_provider = { .name = "kallsyms", .lookup = lookup };
