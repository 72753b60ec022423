/* Where the names of the kernel and its modules come from. The kernel moves at each boot, but as
 * one piece, and so does a module; so any list of the same build serves, once it has been slid. */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/utsname.h>

#include "base/file.h"
#include "symbol/elf/elf_symbols.h"
#include "symbol/identity.h"
#include "symbol/kernel/kallsyms.h"
#include "symbol/locate.h"
#include "symbol/store/store_dir.h"

/* "[kernel.kallsyms]_text" says where _text was. */
static const char *anchor_name(const struct binary *kernel)
{
	const char *bracket = strchr(kernel->path, ']');

	return bracket && bracket[1] ? bracket + 1 : "_text";
}

static bool has_our_release(const struct binaries *binaries)
{
	struct utsname system;

	return uname(&system) == 0 && strcmp(binaries->release, system.release) == 0;
}

static bool is_running(const struct binary *kernel)
{
	struct build_id id;

	if (kernel->recorded_id.size && build_id_of_kernel(&id))
		return build_id_equal(&id, &kernel->recorded_id);
	return has_our_release(kernel->owner);
}

static const struct binary *kernel_of(struct binaries *binaries)
{
	GUARD(&binaries->lock);

	return binaries->kernel;
}

bool kernel_may_be_running(struct binaries *binaries)
{
	const struct binary *kernel = kernel_of(binaries);

	if (kernel && kernel->recorded_id.size)
		return is_running(kernel);
	return !binaries->options.release || has_our_release(binaries);
}

/* Takes the descriptor. False if it holds no list, or one whose addresses are hidden. */
static bool read_list(int fd, struct buffer *text)
{
	SCOPED_CLOSE int owned = fd;
	struct kallsyms_line line;

	text->size = 0;
	if (owned < 0 || !read_rest(owned, text))
		return false;
	for (struct cursor c = cursor_over(text->data, text->size, false);
	     take_kallsyms_line(&c, &line);)
		if (line.address)
			return true;
	return false;
}

/* As a killed perf leaves it: with neither a build-id nor a release. */
static bool is_anonymous(const struct binary *kernel)
{
	return !kernel->recorded_id.size && !kernel->owner->options.release;
}

static bool is_listed_at(const struct buffer *text, const char *name, uint64_t address)
{
	uint64_t listed;

	return kallsyms_address_of(text, name, &listed) && listed == address;
}

/* An anonymous kernel is taken for the running one if it starts and ends where that does. */
static bool read_running_list(const struct binary *kernel, struct buffer *text)
{
	if (!is_running(kernel) && !is_anonymous(kernel))
		return false;
	if (!read_list(open("/proc/kallsyms", O_RDONLY | O_CLOEXEC), text))
		return false;
	return !is_anonymous(kernel) || (is_listed_at(text, anchor_name(kernel), kernel->anchor) &&
					 (is_listed_at(text, "_etext", kernel->end) ||
					  is_listed_at(text, "_edata", kernel->end)));
}

/* The list of the whole kernel, or NULL. It is read once. */
static const struct shared_kallsyms *whole_list(struct binaries *binaries)
{
	GUARD(&binaries->lock);
	struct shared_kallsyms *list = &binaries->kallsyms;
	const struct binary *kernel = binaries->kernel;
	const char *given = binaries->options.kallsyms;

	if (!list->is_read) {
		list->is_read = true;
		if (given) {
			read_list(open(given, O_RDONLY | O_CLOEXEC), &list->text);
		} else if (kernel) {
			list->is_running = read_running_list(kernel, &list->text);
			if (!list->is_running &&
			    !read_list(
				    open_in_perf_cache(binaries, &kernel->recorded_id, "kallsyms"),
				    &list->text))
				buffer_free(&list->text);
		}
	}
	return list->text.size ? list : NULL;
}

/* How far the recorded kernel lay from the listed one. An anchor of 0 was hidden from the recorder.
 */
static uint64_t slide_of_list(const struct binary *kernel, const struct buffer *text)
{
	uint64_t listed;

	return kernel->anchor && kallsyms_address_of(text, anchor_name(kernel), &listed)
		       ? kernel->anchor - listed
		       : 0;
}

/* The whole list, if its addresses are those of the recording. */
static const struct buffer *list_of_same_boot(struct binaries *binaries,
					      const struct binary *kernel)
{
	const struct shared_kallsyms *list = whole_list(binaries);

	return list && (!kernel || !slide_of_list(kernel, &list->text)) ? &list->text : NULL;
}

/* The store's copy of the list of this binary alone, which the table then owns; or NULL. */
static const struct buffer *stored_list(struct binary *binary)
{
	struct symbol_table *table = &binary->symbols;
	SCOPED_BUFFER text = { 0 };

	if (binary->owner->options.kallsyms ||
	    !read_list(store_open_entry(&binary->id, STORE_KALLSYMS), &text) ||
	    !symbol_table_own(table, &text))
		return NULL;
	return &table->strings.items[table->strings.count - 1];
}

static bool load_from_elf(struct binary *binary)
{
	SCOPED_FOUND elf;

	if (!locate_section(binary, ".symtab", &elf))
		return false;
	add_elf_symbols(&binary->symbols, &elf, SHT_SYMTAB);
	return binary->symbols.ranges.count;
}

static bool load_from_vmlinux(struct binary *kernel)
{
	const struct binaries_options *options = &kernel->owner->options;
	uint64_t linked;

	if (options->kallsyms && !options->vmlinux)
		return false;
	if (!load_from_elf(kernel)) {
		if (options->vmlinux)
			notify(&options->notices, NOTICE_WARNING,
			       "%s is not used: it is not the recorded kernel's image with symbols",
			       options->vmlinux);
		return false;
	}
	if (kernel->anchor &&
	    symbol_table_address_of(&kernel->symbols, anchor_name(kernel), &linked))
		kernel->slide = kernel->anchor - linked;
	kernel->has_elf_symbols = true;
	return true;
}

static bool load_from_list(struct binary *kernel)
{
	/* The store is the quicker, as /proc formats its list anew for each reader. But without an
	 * anchor a list cannot be slid, and only this boot's may be right. */
	const struct buffer *text = kernel->anchor ? stored_list(kernel) : NULL;
	const struct shared_kallsyms *whole = text ? NULL : whole_list(kernel->owner);

	if (!text && !whole)
		return false;
	text = text ? text : &whole->text;
	add_kallsyms(&kernel->symbols, text, KALLSYMS_IMAGE);
	kernel->slide = slide_of_list(kernel, text);
	return kernel->symbols.ranges.count;
}

void load_kernel_symbols(struct binary *kernel)
{
	if (!load_from_vmlinux(kernel) && !load_from_list(kernel))
		kernel->fault = kernel->owner->options.kallsyms ? BINARY_UNREADABLE
				: is_running(kernel)		? BINARY_HIDDEN
				: is_anonymous(kernel)		? BINARY_ABSENT
								: BINARY_DIFFERENT;
	symbol_table_finish(&kernel->symbols);
}

void load_outlying_symbols(struct binary *kernel)
{
	const struct buffer *text = list_of_same_boot(kernel->owner, kernel);

	if (text)
		add_kallsyms(&kernel->outlying_symbols, text, KALLSYMS_ALL_BUT_IMAGE);
	symbol_table_finish(&kernel->outlying_symbols);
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

static bool load_module_from_list(struct binary *module, const struct binary *kernel)
{
	struct kernel_module_name name = kernel_module_name_of(module->path);
	const struct buffer *text = stored_list(module);
	const struct shared_kallsyms *whole = text ? NULL : whole_list(module->owner);
	uint64_t listed_start = module->anchor;
	struct build_id id;

	if (text) {
		kallsyms_address_of(text, STORED_MODULE_START, &listed_start);
	} else if (whole && whole->is_running) {
		listed_start = running_module_start(name.text);
		if (!listed_start || (module->id.size && build_id_of_module(name.text, &id) &&
				      !build_id_equal(&id, &module->id)))
			return false;
		text = &whole->text;
	} else if (!(text = list_of_same_boot(module->owner, kernel))) {
		return false;
	}
	add_kallsyms(&module->symbols, text, name.text);
	module->slide = module->anchor - listed_start;
	return module->symbols.ranges.count;
}

void load_module_symbols(struct binary *module)
{
	if (!load_module_from_list(module, kernel_of(module->owner))) {
		/* A path alone does not show that a file is the one that was loaded. */
		bool is_sure = module->id.size || kernel_may_be_running(module->owner) ||
			       module->owner->options.symfs;

		module->slide = module->anchor;
		if (!is_sure || !load_from_elf(module))
			module->fault = BINARY_ABSENT;
	}
	symbol_table_finish(&module->symbols);
}
