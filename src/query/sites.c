#include "query/sites.h"

#include "base/digits.h"

/* Interns what is in the scratch buffer, which stays failed if memory runs out. */
static const char *take_scratch(struct sites *s)
{
	const char *string = intern_string(&s->strings, buffer_string(&s->scratch));

	s->scratch.failed |= !string;
	s->scratch.size = 0;
	return string;
}

static const char *escaped_name(struct sites *s, const char *name)
{
	put_name(&s->scratch, name);
	return take_scratch(s);
}

static const char *source_file(const struct sites *s, const struct profile_frame *frame)
{
	const char *slash = s->options.full_source_paths ? NULL : strrchr(frame->file, '/');

	return slash ? slash + 1 : frame->file;
}

static void put_srcline(struct sites *s, const struct profile_frame *frame)
{
	const struct profile_function *function = profile_function_of(s->profile, frame);
	const struct profile_dso *dso = profile_dso_of(s->profile, frame);
	struct buffer *b = &s->scratch;

	if (frame->file) {
		put_name(&s->scratch, source_file(s, frame));
		put_u8(b, ':');
		put_decimal(b, frame->line);
	} else if (function) {
		put_name(&s->scratch, function->name);
		if (dso->kind != CODE_PSEUDO) {
			put_u8(b, '+');
			put_decimal(b, frame->symbol_offset);
		}
	} else if (dso->is_unknown) {
		put_text(b, "??:0");
	} else {
		put_name(&s->scratch, dso->name);
		put_u8(b, '[');
		put_hex(b, frame->elf_address);
		put_u8(b, ']');
	}
}

static const char *symbol_string(struct sites *s, const struct profile_frame *frame,
				 bool with_offset)
{
	static const char *const cpumodes[CODE_KIND_COUNT] = {
		[CODE_USER] = "[.] ",	      [CODE_KERNEL] = "[k] ",
		[CODE_JIT] = "[.] ",	      [CODE_HYPERVISOR] = "[H] ",
		[CODE_GUEST_KERNEL] = "[g] ", [CODE_GUEST_USER] = "[u] ",
		[CODE_PSEUDO] = "[.] ",	      [CODE_PYTHON] = "[p] ",
	};
	const struct profile_function *function = profile_function_of(s->profile, frame);
	struct buffer *b = &s->scratch;

	put_text(b, cpumodes[profile_dso_of(s->profile, frame)->kind]);
	if (function) {
		put_name(&s->scratch, function->name);
		if (with_offset)
			put_format(b, "+0x%" PRIx64, frame->symbol_offset);
	} else {
		put_text(b, frame->offset ? "0x" : "");
		put_hex_digits(b, frame->offset, 16);
	}
	put_text(b, frame->inline_depth ? " (inlined)" : "");
	return take_scratch(s);
}

static uint32_t function_id(struct sites *s, const struct profile_frame *frame)
{
	uint32_t function = function_of(&s->functions, frame - s->profile->frames.items);

	s->scratch.failed |= function == INTERN_NONE;
	return function;
}

/* `line` is the frame itself, or one that is inlined into it. */
static uint32_t add_site(struct sites *s, const struct profile_frame *frame,
			 const struct profile_frame *line)
{
	unsigned keys = s->options.keys;
	struct site site = { 0 };

	if (keys & SITE_DSO)
		site.dso = escaped_name(s, profile_dso_of(s->profile, frame)->name);
	if (keys & SITE_SYMBOL) {
		site.symbol = symbol_string(s, frame, false);
		site.function = function_id(s, frame);
	}
	if (keys & SITE_SYMOFF)
		site.symoff = symbol_string(s, frame, true);
	if (keys & SITE_SRCLINE) {
		put_srcline(s, line);
		site.srcline = take_scratch(s);
	}
	if (keys & SITE_SRCFILE)
		site.srcfile = escaped_name(s, line->file ? source_file(s, line) : "");
	uint32_t id = intern_add(&s->sites, &site, sizeof site);

	s->scratch.failed |= id == INTERN_NONE;
	return id;
}

static uint32_t add_step(struct sites *s, const struct profile_frame *frame)
{
	const struct profile_function *function = profile_function_of(s->profile, frame);
	uint64_t address = profile_address_of(s->profile, frame);
	enum step_key key = s->options.step_key;
	struct buffer *b = &s->scratch;
	struct call_step step = { .function = function_id(s, frame),
				  .offset = key == STEP_ADDRESS ? frame->offset : 0 };

	if (function) {
		put_name(&s->scratch, function->name);
	} else {
		put_text(b, address ? "0x" : "");
		put_hex(b, address);
	}
	if (key != STEP_FUNCTION && frame->file) {
		put_u8(b, ' ');
		put_srcline(s, frame);
	} else if (key != STEP_FUNCTION && function &&
		   profile_dso_of(s->profile, frame)->kind != CODE_PSEUDO) {
		put_text(b, " +");
		put_decimal(b, frame->symbol_offset);
	}
	put_text(b, frame->inline_depth ? " (inlined)" : "");
	step.text = take_scratch(s);
	uint32_t id = intern_add(&s->steps, &step, sizeof step);

	b->failed |= id == INTERN_NONE;
	return id;
}

/* Unless a key looks at lines or addresses, the frames of one function have one site and one step.
 * `first` is the first of them, or the frame itself. */
static void classify_frame(struct sites *s, uint32_t id, uint32_t first, bool with_steps)
{
	const struct profile_frame *frame = profile_frame(s->profile, id);
	bool has_lines = s->options.keys & (SITE_SRCLINE | SITE_SRCFILE | SITE_SYMOFF);

	s->site_by_frame.items[id] = first != id && !has_lines ? s->site_by_frame.items[first]
							       : add_site(s, frame, frame);
	if (with_steps)
		s->step_by_frame.items[id] = first != id && s->options.step_key == STEP_FUNCTION
						     ? s->step_by_frame.items[first]
						     : add_step(s, frame);
}

static void find_self_sites(struct sites *s)
{
	bool has_lines = s->options.keys & (SITE_SRCLINE | SITE_SRCFILE | SITE_SYMOFF);

	array_for (site, &s->self_site_by_leaf)
		*site = INTERN_NONE;
	array_for (row, &s->profile->rows) {
		uint32_t *site = &s->self_site_by_leaf.items[row->leaf];

		if (*site != INTERN_NONE)
			continue;
		uint32_t self = profile_self_frame(s->profile, row);

		*site = has_lines ? add_site(s, profile_frame(s->profile, self),
					     profile_frame(s->profile, row->leaf))
				  : s->site_by_frame.items[self];
	}
}

bool sites_build(struct sites *s, const struct profile *profile, const struct site_options *options,
		 bool with_steps)
{
	size_t count = profile->frames.count;
	SCOPED_FREE uint32_t *first_by_function =
		calloc(profile->functions.count + 1, sizeof *first_by_function);

	*s = (struct sites){ .options = *options, .profile = profile };
	s->functions.match = MATCH_SYMBOL;
	if (!first_by_function || !function_index_bind(&s->functions, profile) ||
	    !array_extend(&s->site_by_frame, count) ||
	    !array_extend(&s->self_site_by_leaf, count) ||
	    !array_extend(&s->step_by_frame, with_steps ? count : 0))
		return false;
	for (uint32_t id = 0; id < count; id++) {
		uint32_t function = profile_frame(profile, id)->function, first = id;

		if (function != PROFILE_NONE)
			first = (first_by_function[function] =
					 first_by_function[function] ?: id + 1) -
				1;
		classify_frame(s, id, first, with_steps);
	}
	find_self_sites(s);
	function_index_free(&s->functions);
	return !s->scratch.failed;
}

void sites_free(struct sites *s)
{
	intern_free(&s->sites);
	intern_free(&s->steps);
	intern_free(&s->strings);
	array_free(&s->site_by_frame);
	array_free(&s->step_by_frame);
	array_free(&s->self_site_by_leaf);
	function_index_free(&s->functions);
	buffer_free(&s->scratch);
}
