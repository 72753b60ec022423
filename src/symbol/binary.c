#include "symbol/binary.h"

#include <fcntl.h>
#include <stdio.h>

#include "symbol/code.h"
#include "symbol/debuginfod.h"
#include "symbol/dwarf/source.h"
#include "symbol/elf/elf_symbols.h"
#include "symbol/embedded/writer.h"
#include "symbol/frame_table.h"
#include "symbol/locate.h"

static bool check_readable(const char *path, const char *flag, struct reel_error *err)
{
	return !path || access(path, R_OK) == 0 || fail_errno(err, "cannot read %s %s", flag, path);
}

struct binaries *binaries_new(const struct binaries_options *options, struct reel_error *err)
{
	if (!check_readable(options->symfs, "--symfs", err) ||
	    !check_readable(options->vmlinux, "--vmlinux", err) ||
	    !check_readable(options->kallsyms, "--kallsyms", err) ||
	    (options->debuginfod && !debuginfod_check(err)))
		return NULL;

	struct binaries *binaries = NEW(struct binaries, err);
	if (binaries) {
		binaries->options = *options;
		snprintf(binaries->release, sizeof binaries->release, "%s", options->release ?: "");
		binaries->options.release = options->release ? binaries->release : NULL;
		pthread_mutex_init(&binaries->lock, NULL);
	}
	return binaries;
}

static void binary_free(struct binary *binary)
{
	dwarf_index_free(binary->source);
	fde_table_free(binary->eh_frame);
	fde_table_free(binary->debug_frame);
	symbol_table_free(&binary->symbols);
	symbol_table_free(&binary->outlying_symbols);
	elf_free(&binary->layout);
	close_fd(&binary->fd);
	pthread_mutex_destroy(&binary->lock);
	free(binary);
}

void binaries_free(struct binaries *binaries)
{
	if (!binaries)
		return;
	array_for (binary, &binaries->list)
		if (*binary)
			binary_free(*binary);
	map_for (entry, &binaries->jits)
		jit_free(entry->value.pointer);
	embedded_writer_free(binaries->journal);
	embedded_symtab_free(binaries->answers);
	foreign_free(&binaries->foreign);
	array_free(&binaries->list);
	map_free(&binaries->jits);
	intern_free(&binaries->keys);
	buffer_free(&binaries->kallsyms.text);
	pthread_mutex_destroy(&binaries->lock);
	free(binaries);
}

/* The registry's one binary with this kind, path, id and anchor. Its lock is held. */
static struct binary *intern_binary(struct binaries *binaries, struct binary wanted,
				    struct reel_error *err)
{
	SCOPED_BUFFER key = { 0 };

	put_bytes(&key, wanted.path, strlen(wanted.path) + 1);
	put_bytes(&key, wanted.recorded_id.bytes, sizeof wanted.recorded_id.bytes);
	put_u64(&key, wanted.anchor);
	put_u8(&key, wanted.kind);
	uint32_t number =
		key.failed ? INTERN_NONE : intern_add(&binaries->keys, key.data, key.size);
	if (number == INTERN_NONE || !array_extend(&binaries->list, (size_t)number + 1)) {
		fail_no_memory(err);
		return NULL;
	}

	struct binary *binary = binaries->list.items[number];
	if (binary || !(binary = NEW(struct binary, err)))
		return binary;
	*binary = wanted;
	binary->owner = binaries;
	binary->number = number;
	binary->path = intern_bytes(&binaries->keys, number);
	binary->id = wanted.recorded_id;
	binary->fd = -1;
	/* Most lookups are shorter than a trip through the kernel, so spin first. */
	binary->lock = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
	return binaries->list.items[number] = binary;
}

struct binary *binaries_file(struct binaries *binaries, const char *path, const struct build_id *id,
			     struct reel_error *err)
{
	GUARD(&binaries->lock);
	enum binary_kind kind = strcmp(path, "[vdso]") == 0 ? BINARY_VDSO : BINARY_FILE;

	return intern_binary(
		binaries, (struct binary){ .kind = kind, .path = path, .recorded_id = *id }, err);
}

struct binary *binaries_kernel(struct binaries *binaries, const struct kernel_mapping *mapping,
			       struct reel_error *err)
{
	GUARD(&binaries->lock);
	bool is_image = mmap_path_is_kernel_image(mapping->path);
	struct binary *binary =
		intern_binary(binaries,
			      (struct binary){
				      .kind = is_image ? BINARY_KERNEL : BINARY_MODULE,
				      .path = mapping->path,
				      .recorded_id = mapping->build_id,
				      .anchor = is_image ? mapping->file_offset : mapping->start,
				      .end = mapping->end,
			      },
			      err);

	if (is_image && !binaries->kernel)
		binaries->kernel = binary;
	return binary;
}

void binary_attach(struct binary *binary, int fd)
{
	GUARD(&binary->lock);

	if (binary->fd < 0)
		binary->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

void binary_detach(struct binary *binary)
{
	GUARD(&binary->lock);

	close_fd(&binary->fd);
}

void binary_need(struct binary *binary, enum binary_part part, void (*load)(struct binary *))
{
	if (likely(atomic_load_explicit(&binary->loaded, memory_order_acquire) & part))
		return;
	GUARD(&binary->lock);
	if (!(binary->loaded & part)) {
		load(binary);
		binary->loaded |= part;
	}
}

static bool is_kernel_code(const struct binary *binary)
{
	return binary->kind == BINARY_KERNEL || binary->kind == BINARY_MODULE;
}

static void load_layout(struct binary *binary)
{
	SCOPED_FOUND image;

	binary->fault = locate_image(binary, &image);
	if (binary->fault)
		return;
	/* Whatever else is read later must belong to the build that was found now. */
	elf_build_id(&image, &binary->id);
	elf_read(&binary->layout, image.fd);
	binary->layout.fd = -1;

	const struct binaries_options *options = &binary->owner->options;
	binary->is_doubtful = binary->kind == BINARY_FILE && !binary->recorded_id.size &&
			      !options->symfs && options->finished &&
			      image.modified > options->finished;
}

const struct elf_file *binary_layout(struct binary *binary)
{
	binary_need(binary, PART_LAYOUT, load_layout);
	return binary->fault ? NULL : &binary->layout;
}

static void load_file_symbols(struct binary *binary)
{
	struct symbol_table *table = &binary->symbols;
	SCOPED_FOUND image;
	SCOPED_FOUND full;

	locate_image(binary, &image);
	if (locate_section(binary, ".symtab", &full))
		add_elf_symbols(table, &full, SHT_SYMTAB);
	else
		add_mini_debug_symbols(table, &image);
	add_elf_symbols(table, &image, SHT_DYNSYM);
	add_plt_symbols(table, &image);
	if (binary->kind == BINARY_VDSO) {
		add_vdso_helpers(table, &image);
	} else if (full.fd < 0) {
		add_init_and_fini(table, &image);
		add_signal_trampoline(table, &image);
	}
	symbol_table_finish(table);
}

static void need_symbols(struct binary *binary)
{
	binary_need(binary, PART_SYMBOLS,
		    binary->kind == BINARY_KERNEL   ? load_kernel_symbols
		    : binary->kind == BINARY_MODULE ? load_module_symbols
						    : load_file_symbols);
}

bool binary_translate(struct binary *binary, uint64_t offset, uint64_t *address)
{
	if (is_kernel_code(binary)) {
		need_symbols(binary);
		*address = offset - binary->slide;
		return !binary->fault;
	}
	if (!binary_layout(binary))
		return false;
	/* Each segment has its own distance from offset to address: lld and mold pack them. */
	array_for (segment, &binary->layout.segments) {
		if (segment->type == PT_LOAD && offset - segment->offset < segment->size) {
			*address = offset - segment->offset + segment->address;
			return true;
		}
	}
	return false;
}

uint64_t binary_address(struct binary *binary, uint64_t offset)
{
	struct sym_key key = { binary, .offset = offset };
	struct sym_result answer;

	if (is_kernel_code(binary))
		return offset;
	return embedded_find_symbol(binary->owner->answers, &key, &answer) ||
			       binary_translate(binary, offset, &answer.address)
		       ? answer.address
		       : offset;
}

static bool find_symbol(struct binary *binary, struct symbol_table *table, uint64_t address,
			struct symbol *symbol)
{
	GUARD(&binary->lock);

	return symbol_table_find(table, address, binary->owner->options.mangled, symbol);
}

bool binary_returns_by_link(struct binary *binary, uint64_t offset)
{
	struct sym_key key = { binary, .offset = offset };
	struct sym_result answer;
	struct frame_rule rule;

	if (embedded_find_symbol(binary->owner->answers, &key, &answer))
		return answer.returns_by_link;
	return !is_kernel_code(binary) && binary_layout(binary) &&
	       binary->layout.machine == EM_AARCH64 && binary_frame_rule(binary, offset, &rule) &&
	       !rule.is_signal && !rule_for(&rule, rule.return_register);
}

/* False if the binary is missing. */
static bool look_up_symbol(struct binary *binary, uint64_t offset, struct sym_result *answer)
{
	uint64_t address;

	*answer = (struct sym_result){ .address = offset };
	if (!binary_translate(binary, offset, &address))
		return !binary->fault || find_foreign_symbol(binary, offset, &answer->symbol);
	if (!is_kernel_code(binary))
		answer->address = address;
	need_symbols(binary);
	if (find_symbol(binary, &binary->symbols, address, &answer->symbol)) {
		answer->symbol.start += offset - address;
	} else if (binary->kind == BINARY_KERNEL) {
		binary_need(binary, PART_OUTLYING_SYMBOLS, load_outlying_symbols);
		find_symbol(binary, &binary->outlying_symbols, offset, &answer->symbol);
	}
	return true;
}

bool binary_symbol(struct binary *binary, uint64_t offset, struct symbol *symbol)
{
	struct sym_key key = { binary, .offset = offset };
	struct sym_result answer;

	if (!embedded_find_symbol(binary->owner->answers, &key, &answer) &&
	    !look_up_symbol(binary, offset, &answer))
		return false;
	if (binary->owner->journal) {
		answer.returns_by_link = binary_returns_by_link(binary, offset);
		embedded_writer_add_symbol(binary->owner->journal, &key, &answer);
	}
	if (answer.symbol.name)
		*symbol = answer.symbol;
	return answer.symbol.name;
}

static void load_source(struct binary *binary)
{
	SCOPED_FOUND debug = NOT_FOUND;
	SCOPED_FOUND supplement = NOT_FOUND;

	if ((is_kernel_code(binary) && !binary->has_elf_symbols) ||
	    !locate_section(binary, ".debug_info", &debug))
		return;
	bool has_supplement = locate_supplement(binary, &debug, &supplement);
	binary->source = dwarf_index_new(&debug, has_supplement ? &supplement : NULL,
					 binary->owner->options.mangled);
}

static size_t look_up_source(struct binary *binary, uint64_t offset, bool with_lines,
			     struct source_frame frames[SOURCE_MAX_FRAMES])
{
	uint64_t address;

	if (!binary_translate(binary, offset, &address))
		return 0;
	binary_need(binary, PART_SOURCE, load_source);
	if (!binary->source)
		return 0;
	GUARD(&binary->lock);
	return dwarf_index_find(binary->source, address, with_lines, frames);
}

size_t binary_source(struct binary *binary, uint64_t offset, bool with_lines,
		     struct source_frame frames[SOURCE_MAX_FRAMES])
{
	struct sym_key key = { binary, .offset = offset };
	size_t count;

	if (!embedded_find_source(binary->owner->answers, &key, with_lines, frames, &count))
		count = look_up_source(binary, offset, with_lines, frames);
	embedded_writer_add_source(binary->owner->journal, &key, frames, count);
	return count;
}
