#include "view/annotate/listing.h"

#include <elf.h>

#include "symbol/jit/files.h"

enum { MNEMONIC_WIDTH = 7 };

struct lister {
	struct code_listing *listing;
	struct annotator *annotator;
	const struct profile_function *function;
	const struct profile_dso *dso;
	struct function_code code;
	time_t built;
	struct buffer text;

	id_list line_by_instruction;
	ARRAY(uint64_t) targets; /* by instruction; 0 unless it jumps within the function */
	struct source_frame previous[SOURCE_MAX_FRAMES];
	size_t previous_count;
};

static void lister_free(struct lister *l)
{
	function_code_free(&l->code);
	buffer_free(&l->text);
	array_free(&l->line_by_instruction);
	array_free(&l->targets);
}

const struct source_text *annotator_source(struct annotator *annotator, const char *path,
					   const struct build_id *id, time_t built)
{
	size_t known = annotator->warnings.entries.count;

	annotator->sources.options = annotator->options->sources;
	const struct source_text *file = source_files_get(&annotator->sources, path, id);

	if (!file || (file->is_found && !source_is_newer(file, built)) ||
	    intern_add(&annotator->warnings, path, strlen(path)) != known)
		return file;
	if (file->is_found)
		notify(&annotator->notices, NOTICE_WARNING,
		       "%s is newer than the binary, so its lines may not match; give the "
		       "sources of that build with --prefix",
		       path);
	else if (known == 0)
		notify(&annotator->notices, NOTICE_INFO,
		       "cannot read %s; --prefix and --prefix-strip, or --debuginfod, say where "
		       "sources are",
		       path);
	return file;
}

time_t profile_build_time(const struct annotator *annotator, const struct profile *profile,
			  uint32_t dso)
{
	SCOPED_BUFFER key = { 0 };

	put_dso_identity(&key, &profile->dsos.items[dso]);
	return origin_mtime(annotator->cache, &key)
		       ?: (time_t)((profile->origin.wall.last + NS_PER_SECOND - 1) / NS_PER_SECOND);
}

void annotator_free(struct annotator *annotator)
{
	source_files_free(&annotator->sources);
	intern_free(&annotator->warnings);
}

/* Takes the line's text from l->text. */
static bool add_line(struct lister *l, struct listing_line line)
{
	line.text = arena_strdup(&l->listing->strings, buffer_string(&l->text));
	line.target = PROFILE_NONE;
	l->text.size = 0;
	return line.text && !l->text.failed && array_push(&l->listing->lines, line);
}

static bool same_string(const char *a, const char *b)
{
	return a == b || (a && b && strcmp(a, b) == 0);
}

static bool same_line(const struct source_frame *a, const struct source_frame *b)
{
	return a->line == b->line && same_string(a->file, b->file);
}

static void put_file_and_line(struct lister *l, const struct source_frame *frame)
{
	const char *path = frame->file ?: "??";

	put_name(&l->text, l->annotator->options->full_paths ? path : basename(path));
	put_format(&l->text, ":%u", frame->line);
}

/* Whether the instruction is in the same inlined call, and the same file, as the one before. */
static bool is_in_same_scope(const struct lister *l, const struct source_frame *frames,
			     size_t count)
{
	if (count != l->previous_count || !same_string(frames->file, l->previous->file))
		return false;
	for (size_t i = 1; i < count; i++)
		if (!same_line(&frames[i], &l->previous[i]) ||
		    !same_string(frames[i - 1].function, l->previous[i - 1].function))
			return false;
	return true;
}

static bool add_scope_note(struct lister *l, const struct source_frame *frames, size_t count,
			   const struct source_text *file)
{
	put_file_and_line(l, frames);
	for (size_t i = 0; i + 1 < count; i++) {
		put_text(&l->text, i ? ", in " : " in ");
		put_name(&l->text, frames[i].function ?: "[unknown]");
		put_text(&l->text, " (inlined at ");
		put_file_and_line(l, &frames[i + 1]);
		put_u8(&l->text, ')');
	}
	if (source_is_newer(file, l->built))
		put_text(&l->text, " [source is newer than the binary]");
	return add_line(l, (struct listing_line){ .kind = LISTING_NOTE });
}

static bool add_source(struct lister *l, uint64_t address)
{
	struct source_frame frames[SOURCE_MAX_FRAMES];
	size_t count = function_code_source(&l->code, address, frames);

	if (!count || !frames->file || !frames->line)
		return true;
	bool is_same_scope = is_in_same_scope(l, frames, count);

	if (is_same_scope && same_line(frames, l->previous))
		return true;
	const struct source_text *file =
		annotator_source(l->annotator, frames->file, &l->dso->build_id, l->built);

	memcpy(l->previous, frames, count * sizeof *frames);
	l->previous_count = count;
	if (!file ||
	    ((!is_same_scope || !file->is_found) && !add_scope_note(l, frames, count, file)))
		return false;
	if (!file->is_found)
		return true;
	put_format(&l->text, "%-5u", frames->line);
	put_source_text(&l->text, file, frames->line);
	return add_line(l, (struct listing_line){ .kind = LISTING_SOURCE });
}

static bool is_branch(const struct instruction *instruction, uint16_t machine)
{
	static const char *const arm[] = { "b", "bl", "cbz", "cbnz", "tbz", "tbnz" };
	static const char *const x86[] = {
		"j", "call", "loop", "bnd", "xbegin", "addr32", "data16"
	};
	const char *mnemonic = instruction->mnemonic;

	for (size_t i = 0; machine == EM_AARCH64 && i < ARRAY_SIZE(arm); i++)
		if (strcmp(mnemonic, arm[i]) == 0 || starts_with(mnemonic, "b."))
			return true;
	for (size_t i = 0; machine != EM_AARCH64 && i < ARRAY_SIZE(x86); i++)
		if (starts_with(mnemonic, x86[i]))
			return true;
	return false;
}

/* A direct branch ends in a bare number. Returns where that starts, or NULL. */
static const char *find_target(const struct instruction *instruction, uint16_t machine,
			       uint64_t *target)
{
	const char *space = strrchr(instruction->operands, ' ');
	const char *last = space ? space + 1 : instruction->operands;
	const char *digits = last + (*last == '#');
	char *end;

	if (!is_branch(instruction, machine) || !starts_with(digits, "0x"))
		return NULL;
	*target = strtoull(digits, &end, 16);
	return *end ? NULL : last;
}

/* Returns the target if it lies within the function, and else 0. */
static uint64_t put_instruction(struct lister *l, const struct instruction *instruction)
{
	const char *operands = instruction->operands;
	uint64_t target = 0;
	const char *number = find_target(instruction, l->code.machine, &target);
	bool is_local = number && target - l->code.address < l->code.bytes.size;
	struct symbol symbol = { .name = l->function->name, .start = l->code.address };

	put_name(&l->text, instruction->mnemonic);
	if (*operands)
		put_repeated(&l->text, ' ', MNEMONIC_WIDTH - MIN(l->text.size, MNEMONIC_WIDTH - 1));
	put_printable(&l->text, operands, number ? (size_t)(number - operands) : strlen(operands));
	if (!number)
		return 0;
	put_format(&l->text, "%" PRIx64, target);
	if (is_local || function_code_symbol(&l->code, target, &symbol)) {
		put_text(&l->text, " <");
		put_name(&l->text, symbol.name);
		if (target != symbol.start)
			put_format(&l->text, "+0x%" PRIx64, target - symbol.start);
		put_u8(&l->text, '>');
	}
	return is_local ? target : 0;
}

static bool add_instruction(struct lister *l, const struct instruction *instruction)
{
	if (!l->annotator->options->no_source && !add_source(l, instruction->address))
		return false;
	return array_push(&l->targets, put_instruction(l, instruction)) &&
	       array_push(&l->line_by_instruction, l->listing->lines.count) &&
	       add_line(l, (struct listing_line){ .address = instruction->address });
}

/* The line of the instruction that contains the address. */
static struct listing_line *line_at(const struct lister *l, uint64_t address)
{
	struct listing_line *lines = l->listing->lines.items;
	const uint32_t *indexes = l->line_by_instruction.items;
	size_t low = 0;

	for (size_t left = l->line_by_instruction.count; left > 1; left -= left / 2)
		if (lines[indexes[low + left / 2]].address <= address)
			low += left / 2;
	return &lines[indexes[low]];
}

static void link_jumps(const struct lister *l)
{
	struct listing_line *lines = l->listing->lines.items;

	array_for (address, &l->targets) {
		if (!*address)
			continue;
		struct listing_line *target = line_at(l, *address);

		target->is_target = true;
		lines[l->line_by_instruction.items[address - l->targets.items]].target =
			target - lines;
	}
}

static bool load_code(struct lister *l, struct reel_error *err)
{
	SCOPED_BUFFER key = { 0 };
	int32_t pid;

	if (l->dso->kind == CODE_JIT && pid_of_jit_map(l->dso->path, &pid))
		return function_code_of_jit(&l->code, l->annotator->cache, pid, l->function->start,
					    l->function->name, err);
	if (l->dso->kind == CODE_PSEUDO || l->dso->kind == CODE_PYTHON)
		return fail(err, REEL_UNSUPPORTED, "it is not machine code");
	put_dso_identity(&key, l->dso);
	return function_code_of_binary(&l->code, l->annotator->cache, &key, l->function->start,
				       err);
}

static bool list_code(struct lister *l, struct reel_error *err)
{
	SCOPED(disassembly_free) struct disassembly disassembly = { 0 };

	if (!load_code(l, err) ||
	    !disassemble(&disassembly, &l->code, &l->annotator->options->disassembler, err))
		return false;
	if (!disassembly.instructions.count)
		return fail(err, REEL_UNSUPPORTED, "its symbol has no size");
	if (disassembly.undecoded)
		notify(&l->annotator->notices, NOTICE_WARNING,
		       "%zu places in %.200s were not decoded; unless they are data, install a "
		       "newer objdump for its machine",
		       disassembly.undecoded, l->function->name);
	array_for (instruction, &disassembly.instructions)
		if (!add_instruction(l, instruction))
			return fail_no_memory(err);
	link_jumps(l);
	return true;
}

bool listing_make(struct code_listing *listing, struct annotator *annotator,
		  const struct profile *profile, uint32_t function, const uint32_t *rows,
		  size_t row_count, struct reel_error *err)
{
	SCOPED(lister_free)
	struct lister l = { .listing = listing,
			    .annotator = annotator,
			    .function = &profile->functions.items[function],
			    .dso = &profile->dsos.items[profile->functions.items[function].dso],
			    .built = profile_build_time(annotator, profile,
							profile->functions.items[function].dso) };

	if (!list_code(&l, err)) {
		error_prefix(err, "cannot annotate %.200s in %.200s", l.function->name,
			     l.dso->name);
		return false;
	}
	for (size_t i = 0; i < row_count; i++) {
		const struct profile_row *row = &profile->rows.items[rows[i]];
		const struct profile_frame *self =
			profile_frame(profile, profile_self_frame(profile, row));

		if (self->function != function)
			continue;
		amount_add(&line_at(&l, self->offset - l.code.start + l.code.address)->amount,
			   row->amount);
		amount_add(&listing->total, row->amount);
	}
	return true;
}

void listing_free(struct code_listing *listing)
{
	array_free(&listing->lines);
	arena_free(&listing->strings);
	listing->total = (struct amount){ 0 };
}
