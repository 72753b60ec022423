#include "export/folded.h"

#include "base/digits.h"
#include "export/paths.h"
#include "export/spool.h"
#include "export/strands.h"
#include "export/sums.h"

/* A part of a buffer that may yet move. */
struct span {
	size_t start, size;
};

struct folded {
	struct named_paths named;
	struct strands strands;
	/* A root is an event's index and a thread's name. Threads of one name share their lines. */
	struct intern roots;
	ARRAY(uint32_t) root_by_strand;
	struct sums sums; /* by path and root */

	struct buffer words; /* escaped names, each with the separator that comes before it */
	ARRAY(struct span) word_by_label, word_by_root;
	ARRAY(uint32_t) steps;
	struct buffer text;
	ARRAY(struct span) lines;
};

static void folded_free(struct folded *f)
{
	named_paths_free(&f->named);
	strands_free(&f->strands);
	intern_free(&f->roots);
	array_free(&f->root_by_strand);
	sums_free(&f->sums);
	buffer_free(&f->words);
	array_free(&f->word_by_label);
	array_free(&f->word_by_root);
	array_free(&f->steps);
	buffer_free(&f->text);
	array_free(&f->lines);
}

static bool add_root(struct folded *f, const struct resolved_sample *sample)
{
	SCOPED_BUFFER key = { 0 };

	put_u32(&key, sample->event->index);
	put_text(&key, sample->thread->comm);
	uint32_t root = key.failed ? INTERN_NONE : intern_add(&f->roots, key.data, key.size);

	return root != INTERN_NONE && array_push(&f->root_by_strand, root);
}

static bool add_sample(void *context, const struct resolved_sample *sample, struct reel_error *err)
{
	struct folded *f = context;
	uint32_t path = named_path_of(&f->named, sample->stack);
	uint32_t strand = strand_of(&f->strands, sample);

	return (path && strand != INTERN_NONE &&
		(strand < f->root_by_strand.count || add_root(f, sample)) &&
		sums_add(&f->sums, path, f->root_by_strand.items[strand], sample->weight)) ||
	       fail_no_memory(err);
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

static size_t count_sampled_events(const struct analysis *analysis)
{
	size_t count = 0;

	for (size_t i = 0; i < analysis_event_count(analysis); i++)
		count += analysis_event_at(analysis, i)->samples != 0;
	return count;
}

static bool make_words(struct folded *f, const struct analysis *analysis, bool with_events)
{
	struct buffer *b = &f->words;

	array_for (label, &f->named.labels.all) {
		size_t start = b->size;

		put_u8(b, ';');
		put_escaped(b, label->name, space_before_number(label->name));
		if (!array_push(&f->word_by_label, (struct span){ start, b->size - start }))
			return false;
	}
	array_for (root, &f->roots.entries) {
		size_t start = b->size;

		put_escaped(b, (const char *)root->bytes + sizeof(uint32_t), NULL);
		if (with_events) {
			put_text(b, ";[");
			put_escaped(b,
				    analysis_event_at(analysis, load_u32(root->bytes, false))->name,
				    NULL);
			put_u8(b, ']');
		}
		if (!array_push(&f->word_by_root, (struct span){ start, b->size - start }))
			return false;
	}
	return buffer_room(b, 0) != NULL;
}

static void put_word(struct folded *f, struct span word)
{
	put_bytes(&f->text, f->words.data + word.start, word.size);
}

static bool make_line(struct folded *f, const struct sum *sum, uint64_t count)
{
	const struct path *paths = f->named.paths.all.items;
	size_t start = f->text.size;

	for (uint32_t path = sum->item; path != PATH_ROOT; path = paths[path].parent)
		if (!array_push(&f->steps, paths[path].step))
			return false;
	put_word(f, f->word_by_root.items[sum->group]);
	while (f->steps.count)
		put_word(f, f->word_by_label.items[f->steps.items[--f->steps.count]]);
	put_u8(&f->text, ' ');
	put_decimal(&f->text, count);
	put_u8(&f->text, '\n');
	return !f->text.failed &&
	       array_push(&f->lines, (struct span){ start, f->text.size - start });
}

static int compare_lines(const void *first, const void *second, void *text)
{
	const struct span *a = first, *b = second;

	/* Each ends in its only newline, so neither is the start of the other. */
	return memcmp((char *)text + a->start, (char *)text + b->start, MIN(a->size, b->size));
}

static bool write_lines(struct folded *f, struct output_file *out, struct reel_error *err)
{
	SCOPED_SPOOL spool = { out };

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

bool folded_export(struct analysis *analysis, const struct folded_options *options,
		   struct output_file *out, struct reel_error *err)
{
	SCOPED(folded_free) struct folded f = { .named.labels.match = MATCH_NAME };
	const struct profile_sink sink = { .context = &f, .add = add_sample };

	if (!analysis_read(analysis, &sink, err))
		return false;
	size_t events = count_sampled_events(analysis);

	if (events > 1)
		notify(&options->notices, NOTICE_WARNING,
		       "the counts of %zu events do not compare, so each stack names its event "
		       "after its thread; choose one with --event",
		       events);
	if (!make_words(&f, analysis, events > 1))
		return fail_no_memory(err);
	array_for (sum, &f.sums.all)
		if (!make_line(&f, sum, options->counts_samples ? sum->samples : sum->weight))
			return fail_no_memory(err);
	return write_lines(&f, out, err);
}
