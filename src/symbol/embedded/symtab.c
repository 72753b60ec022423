/* Reads a journal, and answers from it. */
#include "base/leb128.h"
#include "symbol/embedded/writer.h"
#include "symbol/registry.h"

struct embedded_entry {
	const struct embedded_entry *earlier; /* to the same question */
	uint64_t since;
	struct sym_result symbol;
	size_t frame_count;
	struct source_frame frames[];
};

struct embedded_symtab {
	pthread_mutex_t lock;
	struct intern strings, dso_refs, keys;
	ARRAY(uint32_t) canonical_refs; /* by subject: itself, or what it is an alias of */
	ARRAY(const struct embedded_entry *) latest; /* by question */
	struct arena storage;
	/* By the numbers of the journal being read, less one. Several inputs have one each. */
	ARRAY(const char *) numbered_strings;
	ARRAY(uint32_t) numbered_refs;
	uint64_t next_page;
};

void embedded_symtab_free(struct embedded_symtab *a)
{
	if (!a)
		return;
	intern_free(&a->strings);
	intern_free(&a->dso_refs);
	intern_free(&a->keys);
	array_free(&a->canonical_refs);
	array_free(&a->latest);
	array_free(&a->numbered_strings);
	array_free(&a->numbered_refs);
	arena_free(&a->storage);
	pthread_mutex_destroy(&a->lock);
	free(a);
}

/* The read_* functions mark the cursor if the entry is bad, and are false if memory runs out. */

static bool read_string(struct embedded_symtab *a, struct cursor *c)
{
	struct cursor text = take_part(c, take_uleb(c));
	uint32_t number = c->failed ? INTERN_NONE : intern_add(&a->strings, text.data, text.size);

	return c->failed || (number != INTERN_NONE &&
			     array_push(&a->numbered_strings, intern_bytes(&a->strings, number)));
}

static bool read_dso_ref(struct embedded_symtab *a, struct cursor *c, bool is_alias)
{
	struct cursor bytes = take_part(c, take_uleb(c));
	size_t count = a->numbered_refs.count;

	c->failed |= is_alias && !count;
	if (c->failed)
		return true;
	uint32_t dso_ref = intern_add(&a->dso_refs, bytes.data, bytes.size);
	if (dso_ref == INTERN_NONE)
		return false;
	if (dso_ref >= a->canonical_refs.count &&
	    !array_push(&a->canonical_refs, is_alias ? a->numbered_refs.items[count - 1] : dso_ref))
		return false;
	return is_alias || array_push(&a->numbered_refs, a->canonical_refs.items[dso_ref]);
}

static const char *take_string_index(const struct embedded_symtab *a, struct cursor *c)
{
	uint64_t number = take_uleb(c);

	c->failed |= number > a->numbered_strings.count;
	return number && !c->failed ? a->numbered_strings.items[number - 1] : NULL;
}

static struct embedded_key take_key(const struct embedded_symtab *a, struct cursor *c,
				    enum embedded_tag entry)
{
	uint64_t index = take_uleb(c) - 1;

	c->failed |= index >= a->numbered_refs.count;
	return (struct embedded_key){
		.dso_ref = c->failed ? 0 : a->numbered_refs.items[index],
		.offset = take_uleb(c),
		.entry = entry,
	};
}

static bool add_answer(struct embedded_symtab *a, const struct embedded_key *key,
		       struct embedded_entry *answer)
{
	uint32_t number = intern_add(&a->keys, key, sizeof *key);

	if (number == INTERN_NONE || !array_extend(&a->latest, (size_t)number + 1))
		return false;
	answer->earlier = a->latest.items[number];
	a->latest.items[number] = answer;
	return true;
}

static bool read_symbol(struct embedded_symtab *a, struct cursor *c)
{
	struct embedded_key key = take_key(a, c, ENTRY_SYMBOL);
	struct embedded_entry *answer = arena_alloc(&a->storage, sizeof *answer);

	if (!answer)
		return false;
	answer->since = take_uleb(c);
	answer->symbol.address = key.offset + take_uleb(c);
	answer->symbol.symbol.name = take_string_index(a, c);
	answer->symbol.symbol.start = key.offset - take_uleb(c);
	answer->symbol.symbol.size = take_uleb(c);
	uint64_t flags = take_uleb(c);
	answer->symbol.returns_by_link = flags & FLAG_RETURNS_BY_LINK;
	answer->symbol.symbol.has_no_size = flags & FLAG_HAS_NO_SIZE;
	return c->failed || add_answer(a, &key, answer);
}

static bool read_source(struct embedded_symtab *a, struct cursor *c)
{
	struct embedded_key key = take_key(a, c, ENTRY_SOURCE);
	uint64_t count = take_uleb(c);

	c->failed |= count > SOURCE_MAX_FRAMES;
	if (c->failed)
		return true;
	struct embedded_entry *answer =
		arena_alloc(&a->storage, sizeof *answer + count * sizeof *answer->frames);
	if (!answer)
		return false;
	for (; answer->frame_count < count; answer->frame_count++) {
		struct source_frame *frame = &answer->frames[answer->frame_count];

		frame->function = take_string_index(a, c);
		frame->file = take_string_index(a, c);
		frame->line = take_uleb(c);
	}
	return c->failed || add_answer(a, &key, answer);
}

static bool read_entry(struct embedded_symtab *a, struct cursor *c)
{
	uint8_t kind = take_u8(c);

	switch (kind) {
	case ENTRY_PADDING:
		return true;
	case ENTRY_STRING:
		return read_string(a, c);
	case ENTRY_DSO_REF:
	case ENTRY_ALIAS:
		return read_dso_ref(a, c, kind == ENTRY_ALIAS);
	case ENTRY_SYMBOL:
		return read_symbol(a, c);
	case ENTRY_SOURCE:
		return read_source(a, c);
	default:
		c->failed = true;
		return true;
	}
}

static struct embedded_symtab *symtab_of(struct binaries *binaries, struct reel_error *err)
{
	GUARD(&binaries->lock);
	struct embedded_symtab *a = binaries->answers;

	if (!a && (a = NEW(struct embedded_symtab, err))) {
		pthread_mutex_init(&a->lock, NULL);
		binaries->answers = a;
	}
	return a;
}

bool binaries_read_embedded_page(struct binaries *binaries, struct cursor page,
				 struct reel_error *err)
{
	struct embedded_symtab *a = symtab_of(binaries, err);

	if (!a)
		return false;
	GUARD(&a->lock);
	uint64_t number = take_uleb(&page);
	if (!number)
		a->numbered_strings.count = a->numbered_refs.count = a->next_page = 0;
	/* A page that was lost took numbers with it, so those after it would give wrong names. */
	page.failed |= number != a->next_page;
	while (!page.failed && cursor_left(&page))
		if (!read_entry(a, &page))
			return fail_no_memory(err);
	a->next_page += !page.failed;
	return !page.failed || fail(err, REEL_CORRUPT, "the embedded names are damaged");
}

static const struct embedded_entry *find_answer(const struct embedded_symtab *a,
						const struct sym_key *key, enum embedded_tag entry)
{
	SCOPED_BUFFER bytes = { 0 };

	if (key->binary)
		put_binary_ref(&bytes, key->binary, &key->binary->recorded_id);
	else
		put_jit_ref(&bytes, key->pid);
	uint32_t dso_ref = intern_find(&a->dso_refs, bytes.data, bytes.size);
	if (dso_ref >= a->canonical_refs.count)
		return NULL;

	struct embedded_key id = { key->offset, a->canonical_refs.items[dso_ref], entry };
	uint32_t number = intern_find(&a->keys, &id, sizeof id);
	const struct embedded_entry *answer =
		number < a->latest.count ? a->latest.items[number] : NULL;
	while (answer && answer->since > key->time)
		answer = answer->earlier;
	return answer;
}

bool embedded_find_symbol(struct embedded_symtab *a, const struct sym_key *key,
			  struct sym_result *symbol)
{
	if (!a)
		return false;
	GUARD(&a->lock);
	const struct embedded_entry *answer = find_answer(a, key, ENTRY_SYMBOL);
	if (answer)
		*symbol = answer->symbol;
	return answer;
}

bool embedded_find_source(struct embedded_symtab *a, const struct sym_key *key, bool with_lines,
			  struct source_frame *frames, size_t *count)
{
	if (!a)
		return false;
	GUARD(&a->lock);
	const struct embedded_entry *answer = find_answer(a, key, ENTRY_SOURCE);
	for (*count = 0; answer && *count < answer->frame_count; ++*count)
		frames[*count] = with_lines
					 ? answer->frames[*count]
					 : (struct source_frame){ answer->frames[*count].function };
	return answer;
}
