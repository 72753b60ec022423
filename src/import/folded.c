/* Reads folded stacks: lines of "ROOT;...;LEAF COUNT". */
#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>

#include "import/importer.h"
#include "import/names.h"

#define MAX_LINE_SIZE (16 * MIB)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* A line, split at the blanks before its last word. */
struct folded_line {
	struct cursor text, stack, count; /* the count is empty if the line has no blank */
};

/* How many lines are of some kind, and the number of the first. */
struct line_tally {
	size_t count, first;
};

/* A field of the current line. */
struct folded_field {
	struct cursor name;
	char suffix; /* the 'k' of "_[k]", or 0 */
};

struct folded_importer {
	const struct import_job *job;
	struct profile *into;
	uint32_t event, labels;
	size_t line_number, stack_lines;
	struct line_tally two_counts, commented_stacks;

	/* A location's text is a field and the inlined fields that follow it. */
	struct intern location_texts;
	id_list frame_by_text;
	struct buffer name;
};

static void folded_importer_free(struct folded_importer *f)
{
	intern_free(&f->location_texts);
	array_free(&f->frame_by_text);
	buffer_free(&f->name);
}

static bool is_space_or_tab(uint8_t byte)
{
	return byte == ' ' || byte == '\t';
}

static bool has_byte(struct cursor text, uint8_t byte)
{
	return text.size && memchr(text.data, byte, text.size);
}

/* Splits text at its last run of blanks. */
static struct folded_line split_last_word(struct cursor text)
{
	size_t word = text.size, end;

	while (word && !is_space_or_tab(text.data[word - 1]))
		word--;
	if (!word)
		return (struct folded_line){ .text = text, .stack = text };
	for (end = word; end && is_space_or_tab(text.data[end - 1]);)
		end--;
	return (struct folded_line){
		.text = text,
		.stack = cursor_over(text.data, end, false),
		.count = cursor_over(text.data + word, text.size - word, false),
	};
}

/* Drops the line's end and trailing blanks. Any line may start with a byte order mark, because
 * files get concatenated. The cursor is not at its end. */
static struct folded_line take_folded_line(struct cursor *c)
{
	const uint8_t *start = c->data + c->at, *newline = memchr(start, '\n', cursor_left(c));
	size_t size = newline ? (size_t)(newline - start) : cursor_left(c);
	size_t mark = strlen(BYTE_ORDER_MARK);

	take_bytes(c, size + (newline != NULL));
	if (size >= mark && memcmp(start, BYTE_ORDER_MARK, mark) == 0) {
		start += mark;
		size -= mark;
	}
	while (size && (is_space_or_tab(start[size - 1]) || start[size - 1] == '\r'))
		size--;
	return split_last_word(cursor_over(start, size, false));
}

static bool consists_of(struct cursor word, const char *characters)
{
	for (size_t i = 0; i < word.size; i++)
		if (!word.data[i] || !strchr(characters, word.data[i]))
			return false;
	return word.size;
}

/* Also true of numbers that are not valid counts, such as "-1", "1,000" and "1.5e3". */
static bool looks_like_number(struct cursor word)
{
	return consists_of(word, "0123456789.,+-eE") && isdigit(word.data[word.size - 1]);
}

/* A thread's name may start with '#' too, so "#1;main 5" is a stack. */
static bool is_comment(const struct folded_line *line)
{
	return line->text.data[0] == '#' &&
	       (!looks_like_number(line->count) || is_space_or_tab(line->text.data[1]));
}

bool folded_detect(struct cursor head, bool is_whole)
{
	const uint8_t *nul = head.size ? memchr(head.data, 0, head.size) : NULL;
	size_t lines = 0, stacks = 0;

	if (nul)
		head.size = nul - head.data;
	while (cursor_left(&head)) {
		struct folded_line line = take_folded_line(&head);
		bool has_callers = has_byte(line.stack, ';');

		if (!line.text.size || is_comment(&line))
			continue;
		if (head.data[head.at - 1] != '\n' && (nul || !is_whole)) {
			/* Only the start of this line is known. */
			if (!lines)
				return !nul && has_callers && !strchr("{<", line.text.data[0]);
			break;
		}
		/* The lines of `perf script` and of JSON can end in a number too, but have a ": ".
		 */
		bool is_stack =
			looks_like_number(line.count) &&
			(has_callers || !(nul || memmem(line.text.data, line.text.size, ": ", 2)));

		if (is_stack && has_callers && !lines)
			return true;
		lines++;
		stacks += is_stack;
	}
	return stacks && 2 * stacks >= lines;
}

PRINTF(4, 5)
static bool fail_line(const struct folded_importer *f, enum reel_status status, const char *advice,
		      const char *format, ...)
{
	char cause[256];
	va_list values;

	va_start(values, format);
	vsnprintf(cause, sizeof cause, format, values);
	va_end(values);
	fail(f->job->err, status, "%.200s: line %zu of the folded stacks %s", f->job->name,
	     f->line_number, cause);
	return advise(f->job->err, "%s", advice);
}

/* "12.0" is 12. "12.000" is refused, because it may mean 12000. */
static bool parse_count(const struct folded_importer *f, struct cursor word, uint64_t *count)
{
	int shown = MIN(word.size, 40);
	size_t digits = 0;
	bool overflows = false;

	if (!looks_like_number(word))
		return fail_line(
			f, REEL_CORRUPT,
			"write each line as 'ROOT;...;LEAF COUNT', or start it with '# ' to "
			"make it a comment",
			"does not end in a space and a count");
	for (*count = 0; digits < word.size && isdigit(word.data[digits]); digits++)
		overflows |= __builtin_mul_overflow(*count, 10, count) ||
			     __builtin_add_overflow(*count, word.data[digits] - '0', count);
	if (digits < word.size) {
		struct cursor fraction =
			cursor_over(word.data + digits + 1, word.size - digits - 1, false);

		if (!digits || word.data[digits] != '.' || !consists_of(fraction, "0") ||
		    fraction.size == 3)
			return fail_line(f, REEL_CORRUPT,
					 "write whole numbers with no sign or separators; scale "
					 "fractions up, for example from seconds to microseconds",
					 "has the invalid count '%.*s'", shown, word.data);
	}
	const struct amount amount = { .weight = *count, .samples = *count };

	if (overflows || !import_total_fits(f->into->total, amount))
		return fail_line(f, REEL_UNSUPPORTED, "scale the counts down",
				 "takes the total past 2^63 - 1");
	return true;
}

/* Takes the text up to the next ';' or the end. */
static struct folded_field take_folded_field(struct cursor *c)
{
	const uint8_t *start = c->data + c->at, *end = memchr(start, ';', cursor_left(c));
	size_t size = end ? (size_t)(end - start) : cursor_left(c), suffix_size = strlen("_[k]");
	struct folded_field field = { .name = take_part(c, size) };

	if (size > suffix_size && start[size - 1] == ']' && start[size - 3] == '[' &&
	    start[size - 4] == '_' && strchr("kji", start[size - 2])) {
		field.suffix = start[size - 2];
		field.name.size -= suffix_size;
	}
	return field;
}

static const char *unescaped_name(struct folded_importer *f, const struct folded_field *field)
{
	f->name.size = 0;
	put_unescaped(&f->name, field->name, "; \\");
	return buffer_string(&f->name);
}

static enum code_kind kind_of_field(struct folded_importer *f, const struct folded_field *field)
{
	if (field->suffix == 'k')
		return CODE_KERNEL;
	if (field->suffix == 'j')
		return CODE_JIT;
	return is_pseudo_frame_name(unescaped_name(f, field)) ? CODE_PSEUDO : CODE_USER;
}

/* The text has `count` fields, the real function first. PROFILE_NONE when memory runs out. */
static uint32_t add_location(struct folded_importer *f, struct cursor text, size_t count)
{
	struct profile_frame frames[MAX_LOCATION_FRAMES];
	uint32_t dso = PROFILE_NONE;

	for (size_t i = 0; i < count; i++, take_u8(&text)) {
		struct folded_field field = take_folded_field(&text);

		if (!i &&
		    (dso = import_unknown_dso(f->into, kind_of_field(f, &field))) == PROFILE_NONE)
			return PROFILE_NONE;
		const struct profile_function function = {
			.name = unescaped_name(f, &field),
			.dso = dso,
			.is_inlined = i > 0,
		};
		uint32_t id = profile_add_function(f->into, &function);

		if (id == PROFILE_NONE || f->name.failed)
			return PROFILE_NONE;
		frames[count - 1 - i] = (struct profile_frame){ .dso = dso, .function = id };
	}
	return profile_add_location(f->into, frames, count);
}

/* Extends the row's stack by a location of `count` fields. */
static bool call_location(struct folded_importer *f, struct cursor text, size_t count,
			  struct profile_row *row)
{
	uint32_t number = intern_add(&f->location_texts, text.data, text.size);

	if (number == f->frame_by_text.count) {
		uint32_t first = add_location(f, text, count);

		if (first == PROFILE_NONE || !array_push(&f->frame_by_text, first))
			number = INTERN_NONE;
	}
	if (number == INTERN_NONE)
		return fail_no_memory(f->job->err);
	f->into->events.items[f->event].has_stacks |= row->stack != STACK_ROOT;
	row->leaf = f->frame_by_text.items[number];
	while (count-- && row->stack != STACK_NONE)
		row->stack = stack_table_callee(&f->into->stacks, row->stack, row->leaf + count);
	return row->stack != STACK_NONE || fail_no_memory(f->job->err);
}

static bool add_stack(struct folded_importer *f, struct cursor stack, struct profile_row *row)
{
	size_t start = 0, count = 0, depth = 0; /* the first two are of the pending location */

	do {
		size_t at = stack.at;
		struct folded_field field = take_folded_field(&stack);

		if (count && field.suffix != 'i') {
			if (!call_location(f,
					   cursor_over(stack.data + start, at - 1 - start, false),
					   count, row))
				return false;
			start = at;
			count = 0;
		}
		if (++count > MAX_LOCATION_FRAMES)
			return fail_line(f, REEL_UNSUPPORTED, "remove the '_[i]' suffixes",
					 "has more than %d inlined frames in a row",
					 MAX_LOCATION_FRAMES - 1);
		if (++depth > MAX_IMPORT_DEPTH)
			return fail_line(f, REEL_UNSUPPORTED, "shorten or remove the line",
					 "has more than %d frames", MAX_IMPORT_DEPTH);
	} while (take_bytes(&stack, 1));
	return call_location(f, cursor_over(stack.data + start, stack.size - start, false), count,
			     row);
}

static void tally_line(const struct folded_importer *f, struct line_tally *tally)
{
	if (!tally->count++)
		tally->first = f->line_number;
}

static bool add_line(struct folded_importer *f, const struct folded_line *line)
{
	uint64_t count = 0;

	if (line->text.size > MAX_LINE_SIZE)
		return fail_line(f, REEL_UNSUPPORTED, "shorten or remove the line",
				 "is longer than %zu MiB", MAX_LINE_SIZE / MIB);
	if (has_byte(line->text, 0))
		return fail_line(f, REEL_CORRUPT, "copy or export the file again",
				 "contains a NUL byte");
	if (has_byte(line->text, '\r'))
		return fail_line(f, REEL_CORRUPT, "end each line with LF or CRLF",
				 "contains a carriage return");
	if (is_comment(line)) {
		if (looks_like_number(line->count) && has_byte(line->stack, ';'))
			tally_line(f, &f->commented_stacks);
		return true;
	}
	if (!parse_count(f, line->count, &count))
		return false;
	f->stack_lines++;
	if (consists_of(split_last_word(line->stack).count, "0123456789."))
		tally_line(f, &f->two_counts);
	struct profile_row row = {
		.labels = f->labels,
		.amount = { .weight = count, .samples = count },
	};

	return !count ||
	       (add_stack(f, line->stack, &row) &&
		(profile_add_row(f->into, &row) != PROFILE_NONE || fail_no_memory(f->job->err)));
}

/* Refuses or warns of lines that can be read in two ways. */
static bool check_ambiguities(struct folded_importer *f)
{
	const struct import_job *job = f->job;

	if (f->two_counts.count && f->two_counts.count == f->stack_lines) {
		f->line_number = f->two_counts.first;
		return fail_line(
			f, REEL_UNSUPPORTED,
			"if this is a differential file, give the two originals to 'perfreel "
			"diff'; if the first number ends a name, write its space as \\x20",
			"ends in two numbers, as every line does");
	}
	if (f->two_counts.count)
		notify(job->notices, NOTICE_WARNING,
		       "%.300s: line %zu ends in two numbers, and the first was read as part of a "
		       "name (lines like it: %zu); write that space as \\x20 to confirm it",
		       job->name, f->two_counts.first, f->two_counts.count);
	if (f->commented_stacks.count)
		notify(job->notices, NOTICE_WARNING,
		       "%.300s: line %zu looks like a stack, but starts with '# ' and was skipped "
		       "as "
		       "a comment (lines like it: %zu)",
		       job->name, f->commented_stacks.first, f->commented_stacks.count);
	return true;
}

bool folded_import(const struct import_job *job)
{
	SCOPED(folded_importer_free) struct folded_importer f = { .job = job, .into = job->into };
	const struct profile_event event = {
		.name = "folded",
		.origin = EVENT_FOLDED,
		.is_selected = true,
	};
	struct cursor c = job->bytes;

	if ((f.event = profile_add_event(f.into, &event)) == PROFILE_NONE ||
	    (f.labels = profile_add_labels(f.into, f.event, NULL, 0)) == PROFILE_NONE)
		return fail_no_memory(job->err);
	while (cursor_left(&c)) {
		struct folded_line line = take_folded_line(&c);

		f.line_number++;
		if (!line.text.size)
			continue;
		if (!add_line(&f, &line))
			return false;
		if (isdigit(c.data[c.at - 1]) && !is_comment(&line))
			notify(job->notices, NOTICE_WARNING,
			       "%.300s: line %zu has no newline; if the file is truncated, so is "
			       "that line's count",
			       job->name, f.line_number);
	}
	return check_ambiguities(&f);
}
