#include "export/folded.h"

#include "base/digits.h"
#include "export/spool.h"
#include "query/functions.h"
#include "query/groups.h"
#include "query/sums.h"

/* A part of a buffer that may still move. */
struct text_range {
	size_t start, size;
};

struct folded {
	const struct profile *profile;
	struct function_index functions;
	struct stack_table stacks;   /* of those functions */
	struct label_groups threads; /* threads of one name share their lines */
	struct sums sums;	     /* by stack and thread */

	struct buffer words; /* escaped names, each with the separator that comes before it */
	ARRAY(struct text_range) word_by_function, word_by_thread;
	id_list path;
	struct buffer text;
	ARRAY(struct text_range) lines;
};

static void folded_free(struct folded *f)
{
	function_index_free(&f->functions);
	stack_table_free(&f->stacks);
	label_groups_free(&f->threads);
	sums_free(&f->sums);
	buffer_free(&f->words);
	array_free(&f->word_by_function);
	array_free(&f->word_by_thread);
	array_free(&f->path);
	buffer_free(&f->text);
	array_free(&f->lines);
}

static bool sum_rows(struct folded *f)
{
	if (!function_index_bind(&f->functions, f->profile) ||
	    !label_groups_build(&f->threads, f->profile, (const char *const[]){ LABEL_COMM, NULL }))
		return false;
	SCOPED_FREE uint32_t *stacks = function_stacks_add(&f->stacks, &f->functions);

	array_for (row, &f->profile->rows)
		if (!stacks || !sums_add(&f->sums, stacks[row->stack], group_of(&f->threads, row),
					 row->amount))
			return false;
	return true;
}

/* The space in "worker 3", which flamegraph.pl would take for the start of a second count. */
static const char *space_before_number(const char *name)
{
	const char *space = strrchr(name, ' ');

	return space && !space[1 + strspn(space + 1, "0123456789.")] ? space : NULL;
}

/* The format has no escapes of its own. With these, different names stay different. */
static void put_escaped(struct buffer *b, const char *name, const char *bad_space)
{
	const char *run = name, *at = name;

	for (; *at; at++)
		if (*at == ';' || at == bad_space || (at[0] == '\\' && at[1] == 'x')) {
			put_printable(b, run, at - run);
			put_format(b, "\\x%02x", *at);
			run = at + 1;
		}
	put_printable(b, run, at - run);
}

static size_t count_sampled_events(const struct profile *profile)
{
	size_t count = 0;

	array_for (event, &profile->events)
		count += event->total.samples != 0;
	return count;
}

/* An imported profile may name no thread. */
static void put_root(struct folded *f, const struct label_set *thread, bool with_event)
{
	const char *comm = label_string(thread, LABEL_COMM, NULL);

	if (comm) {
		put_u8(&f->words, ';');
		put_escaped(&f->words, comm, NULL);
	}
	if (with_event) {
		put_text(&f->words, ";[");
		put_escaped(&f->words, f->profile->events.items[thread->event].name, NULL);
		put_u8(&f->words, ']');
	}
}

static bool make_words(struct folded *f, bool with_events)
{
	struct buffer *b = &f->words;

	array_for (function, &f->functions.all) {
		size_t start = b->size;

		put_u8(b, ';');
		put_escaped(b, function->name, space_before_number(function->name));
		if (!array_push(&f->word_by_function,
				(struct text_range){ start, b->size - start }))
			return false;
	}
	for (uint32_t thread = 0; thread < group_count(&f->threads); thread++) {
		size_t start = b->size;

		put_root(f, group_labels(&f->threads, thread), with_events);
		if (!array_push(&f->word_by_thread, (struct text_range){ start, b->size - start }))
			return false;
	}
	return buffer_room(b, 0) != NULL;
}

static void put_word(struct folded *f, struct text_range word)
{
	put_bytes(&f->text, f->words.data + word.start, word.size);
}

static bool make_line(struct folded *f, const struct sum *sum, uint64_t count)
{
	const struct stack_node *nodes = f->stacks.nodes.items;
	size_t start = f->text.size + 1; /* after the first word's separator */

	for (uint32_t stack = sum->item; stack != STACK_ROOT; stack = nodes[stack].caller)
		if (!array_push(&f->path, nodes[stack].frame))
			return false;
	put_word(f, f->word_by_thread.items[sum->group]);
	/* With no thread label, the outermost frame stands where a comm would, and is written as
	 * one. */
	if (!f->word_by_thread.items[sum->group].size && f->path.count > 1) {
		put_u8(&f->text, ';');
		put_escaped(&f->text, f->functions.all.items[f->path.items[--f->path.count]].name,
			    NULL);
	}
	while (f->path.count)
		put_word(f, f->word_by_function.items[f->path.items[--f->path.count]]);
	put_u8(&f->text, ' ');
	put_decimal(&f->text, count);
	put_u8(&f->text, '\n');
	return !f->text.failed &&
	       array_push(&f->lines, (struct text_range){ start, f->text.size - start });
}

static int compare_lines(const void *first, const void *second, void *text)
{
	const struct text_range *a = first, *b = second;

	/* Each ends in its only newline, so neither is a prefix of the other. */
	return memcmp((char *)text + a->start, (char *)text + b->start, MIN(a->size, b->size));
}

static bool write_lines(struct folded *f, struct output_file *out, struct reel_error *err)
{
	SCOPED_SPOOL spool = { .out = out };

	if (f->lines.count)
		qsort_r(f->lines.items, f->lines.count, sizeof *f->lines.items, compare_lines,
			f->text.data);
	array_for (line, &f->lines) {
		put_bytes(&spool.text, f->text.data + line->start, line->size);
		if (!spool_spill(&spool, err))
			return false;
	}
	return spool_finish(&spool, err);
}

bool folded_export(const struct profile *profile, const struct folded_options *options,
		   struct output_file *out, struct reel_error *err)
{
	SCOPED(folded_free) struct folded f = { .profile = profile, .functions.match = MATCH_NAME };
	size_t events = count_sampled_events(profile);

	if (events > 1)
		notify(&options->notices, NOTICE_WARNING,
		       "the counts of %zu events do not compare, so each stack names its event "
		       "after its thread; choose one with --event",
		       events);
	if (!sum_rows(&f) || !make_words(&f, events > 1))
		return fail_no_memory(err);
	array_for (sum, &f.sums.all)
		if (!make_line(&f, sum,
			       options->counts_samples ? sum->amount.samples : sum->amount.weight))
			return fail_no_memory(err);
	return write_lines(&f, out, err);
}
