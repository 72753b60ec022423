/* Reads a journal, and answers from it. */
#include "base/leb128.h"
#include "symbol/embedded/writer.h"
#include "symbol/registry.h"

struct answer {
	const struct answer *earlier; /* to the same question */
	uint64_t since;
	struct symbol_answer symbol;
	size_t frame_count;
	struct source_frame frames[];
};

struct answers {
	pthread_mutex_t lock;
	struct intern texts, subjects, questions;
	ARRAY(uint32_t) meant_subjects;	     /* by subject: itself, or what it is an alias of */
	ARRAY(const struct answer *) latest; /* by question */
	struct arena storage;
	/* By the numbers of the journal being read, less one. Several inputs have one each. */
	ARRAY(const char *) numbered_texts;
	ARRAY(uint32_t) numbered_subjects;
	uint64_t next_page;
};

void answers_free(struct answers *a)
{
	if (!a)
		return;
	intern_free(&a->texts);
	intern_free(&a->subjects);
	intern_free(&a->questions);
	array_free(&a->meant_subjects);
	array_free(&a->latest);
	array_free(&a->numbered_texts);
	array_free(&a->numbered_subjects);
	arena_free(&a->storage);
	pthread_mutex_destroy(&a->lock);
	free(a);
}

/* The read_* functions mark the cursor if the entry is bad, and are false if memory runs out. */

static bool read_text(struct answers *a, struct cursor *c)
{
	struct cursor text = take_part(c, take_uleb(c));
	uint32_t number = c->failed ? INTERN_NONE : intern_add(&a->texts, text.data, text.size);

	return c->failed || (number != INTERN_NONE &&
			     array_push(&a->numbered_texts, intern_bytes(&a->texts, number)));
}

static bool read_subject(struct answers *a, struct cursor *c, bool is_alias)
{
	struct cursor bytes = take_part(c, take_uleb(c));
	size_t count = a->numbered_subjects.count;

	c->failed |= is_alias && !count;
	if (c->failed)
		return true;
	uint32_t subject = intern_add(&a->subjects, bytes.data, bytes.size);
	if (subject == INTERN_NONE)
		return false;
	if (subject >= a->meant_subjects.count &&
	    !array_push(&a->meant_subjects,
			is_alias ? a->numbered_subjects.items[count - 1] : subject))
		return false;
	return is_alias || array_push(&a->numbered_subjects, a->meant_subjects.items[subject]);
}

static const char *take_text_number(const struct answers *a, struct cursor *c)
{
	uint64_t number = take_uleb(c);

	c->failed |= number > a->numbered_texts.count;
	return number && !c->failed ? a->numbered_texts.items[number - 1] : NULL;
}

static struct question_key take_key(const struct answers *a, struct cursor *c,
				    enum journal_entry entry)
{
	uint64_t index = take_uleb(c) - 1;

	c->failed |= index >= a->numbered_subjects.count;
	return (struct question_key){
		.subject = c->failed ? 0 : a->numbered_subjects.items[index],
		.offset = take_uleb(c),
		.entry = entry,
	};
}

static bool add_answer(struct answers *a, const struct question_key *key, struct answer *answer)
{
	uint32_t number = intern_add(&a->questions, key, sizeof *key);

	if (number == INTERN_NONE || !array_extend(&a->latest, (size_t)number + 1))
		return false;
	answer->earlier = a->latest.items[number];
	a->latest.items[number] = answer;
	return true;
}

static bool read_symbol(struct answers *a, struct cursor *c)
{
	struct question_key key = take_key(a, c, ENTRY_SYMBOL);
	struct answer *answer = arena_alloc(&a->storage, sizeof *answer);

	if (!answer)
		return false;
	answer->since = take_uleb(c);
	answer->symbol.address = key.offset + take_uleb(c);
	answer->symbol.symbol.name = take_text_number(a, c);
	answer->symbol.symbol.start = key.offset - take_uleb(c);
	answer->symbol.symbol.size = take_uleb(c);
	uint64_t flags = take_uleb(c);
	answer->symbol.returns_by_link = flags & FLAG_RETURNS_BY_LINK;
	answer->symbol.symbol.has_no_size = flags & FLAG_HAS_NO_SIZE;
	return c->failed || add_answer(a, &key, answer);
}

static bool read_source(struct answers *a, struct cursor *c)
{
	struct question_key key = take_key(a, c, ENTRY_SOURCE);
	uint64_t count = take_uleb(c);

	c->failed |= count > SOURCE_MAX_FRAMES;
	if (c->failed)
		return true;
	struct answer *answer =
		arena_alloc(&a->storage, sizeof *answer + count * sizeof *answer->frames);
	if (!answer)
		return false;
	for (; answer->frame_count < count; answer->frame_count++) {
		struct source_frame *frame = &answer->frames[answer->frame_count];

		frame->function = take_text_number(a, c);
		frame->file = take_text_number(a, c);
		frame->line = take_uleb(c);
	}
	return c->failed || add_answer(a, &key, answer);
}

static bool read_entry(struct answers *a, struct cursor *c)
{
	uint8_t kind = take_u8(c);

	switch (kind) {
	case ENTRY_PADDING:
		return true;
	case ENTRY_TEXT:
		return read_text(a, c);
	case ENTRY_SUBJECT:
	case ENTRY_ALIAS:
		return read_subject(a, c, kind == ENTRY_ALIAS);
	case ENTRY_SYMBOL:
		return read_symbol(a, c);
	case ENTRY_SOURCE:
		return read_source(a, c);
	default:
		c->failed = true;
		return true;
	}
}

static struct answers *answers_of(struct binaries *binaries, struct reel_error *err)
{
	GUARD(&binaries->lock);
	struct answers *a = binaries->answers;

	if (!a && (a = NEW(struct answers, err))) {
		pthread_mutex_init(&a->lock, NULL);
		binaries->answers = a;
	}
	return a;
}

bool binaries_read_embedded_page(struct binaries *binaries, struct cursor page,
				 struct reel_error *err)
{
	struct answers *a = answers_of(binaries, err);

	if (!a)
		return false;
	GUARD(&a->lock);
	uint64_t number = take_uleb(&page);
	if (!number)
		a->numbered_texts.count = a->numbered_subjects.count = a->next_page = 0;
	/* A page that was lost took numbers with it, so those after it would give wrong names. */
	page.failed |= number != a->next_page;
	while (!page.failed && cursor_left(&page))
		if (!read_entry(a, &page))
			return fail_no_memory(err);
	a->next_page += !page.failed;
	return !page.failed || fail(err, REEL_CORRUPT, "the embedded names are damaged");
}

static const struct answer *find_answer(const struct answers *a, const struct question *question,
					enum journal_entry entry)
{
	SCOPED_BUFFER bytes = { 0 };

	if (question->binary)
		put_binary_subject(&bytes, question->binary, &question->binary->recorded_id);
	else
		put_jit_subject(&bytes, question->pid);
	uint32_t subject = intern_find(&a->subjects, bytes.data, bytes.size);
	if (subject >= a->meant_subjects.count)
		return NULL;

	struct question_key key = { question->offset, a->meant_subjects.items[subject], entry };
	uint32_t number = intern_find(&a->questions, &key, sizeof key);
	const struct answer *answer = number < a->latest.count ? a->latest.items[number] : NULL;
	while (answer && answer->since > question->time)
		answer = answer->earlier;
	return answer;
}

bool answers_find_symbol(struct answers *a, const struct question *question,
			 struct symbol_answer *symbol)
{
	if (!a)
		return false;
	GUARD(&a->lock);
	const struct answer *answer = find_answer(a, question, ENTRY_SYMBOL);
	if (answer)
		*symbol = answer->symbol;
	return answer;
}

bool answers_find_source(struct answers *a, const struct question *question, bool with_lines,
			 struct source_frame *frames, size_t *count)
{
	if (!a)
		return false;
	GUARD(&a->lock);
	const struct answer *answer = find_answer(a, question, ENTRY_SOURCE);
	for (*count = 0; answer && *count < answer->frame_count; ++*count)
		frames[*count] = with_lines
					 ? answer->frames[*count]
					 : (struct source_frame){ answer->frames[*count].function };
	return answer;
}
