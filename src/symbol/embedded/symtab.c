/* Reads an embedded symbol table, and serves lookups from it. */
#include "base/leb128.h"
#include "symbol/embedded/format.h"
#include "symbol/registry.h"

struct embedded_entry {
	const struct embedded_entry *earlier; /* for the same key */
	uint64_t since;
	struct sym_result result;
	size_t frame_count;
	struct source_frame frames[];
};

struct embedded_symtab {
	pthread_rwlock_t lock;
	struct intern strings, dso_refs, keys;
	ARRAY(uint32_t) canonical_refs; /* by DSO ref: itself, or the ref that it is an alias of */
	ARRAY(const struct embedded_entry *) latest; /* by key number */
	struct arena storage;
	/* These are indexed by the current input's numbers, minus one. Each input numbers its
	 * own. */
	ARRAY(const char *) numbered_strings;
	ARRAY(uint32_t) numbered_refs;
	uint64_t next_page;
};

void embedded_symtab_free(struct embedded_symtab *table)
{
	if (!table)
		return;
	intern_free(&table->strings);
	intern_free(&table->dso_refs);
	intern_free(&table->keys);
	array_free(&table->canonical_refs);
	array_free(&table->latest);
	array_free(&table->numbered_strings);
	array_free(&table->numbered_refs);
	arena_free(&table->storage);
	pthread_rwlock_destroy(&table->lock);
	free(table);
}

/* The read_* functions fail the cursor on a bad entry, and return false when memory runs out. */

static bool read_string(struct embedded_symtab *table, struct cursor *c)
{
	struct cursor text = take_part(c, take_uleb(c));
	uint32_t number =
		c->failed ? INTERN_NONE : intern_add(&table->strings, text.data, text.size);

	return c->failed ||
	       (number != INTERN_NONE &&
		array_push(&table->numbered_strings, intern_bytes(&table->strings, number)));
}

static bool read_dso_ref(struct embedded_symtab *table, struct cursor *c, bool is_alias)
{
	struct cursor bytes = take_part(c, take_uleb(c));
	size_t count = table->numbered_refs.count;

	c->failed |= is_alias && !count;
	if (c->failed)
		return true;
	uint32_t dso_ref = intern_add(&table->dso_refs, bytes.data, bytes.size);
	if (dso_ref == INTERN_NONE)
		return false;
	if (dso_ref >= table->canonical_refs.count &&
	    !array_push(&table->canonical_refs,
			is_alias ? table->numbered_refs.items[count - 1] : dso_ref))
		return false;
	return is_alias || array_push(&table->numbered_refs, table->canonical_refs.items[dso_ref]);
}

static const char *take_string_index(const struct embedded_symtab *table, struct cursor *c)
{
	uint64_t number = take_uleb(c);

	c->failed |= number > table->numbered_strings.count;
	return number && !c->failed ? table->numbered_strings.items[number - 1] : NULL;
}

static struct embedded_key take_key(const struct embedded_symtab *table, struct cursor *c,
				    enum embedded_tag tag)
{
	uint64_t index = take_uleb(c) - 1;

	c->failed |= index >= table->numbered_refs.count;
	return (struct embedded_key){
		.dso_ref = c->failed ? 0 : table->numbered_refs.items[index],
		.offset = take_uleb(c),
		.tag = tag,
	};
}

static bool add_entry(struct embedded_symtab *table, const struct embedded_key *key,
		      struct embedded_entry *entry)
{
	uint32_t number = intern_add(&table->keys, key, sizeof *key);

	if (number == INTERN_NONE || !array_extend(&table->latest, (size_t)number + 1))
		return false;
	entry->earlier = table->latest.items[number];
	table->latest.items[number] = entry;
	return true;
}

static bool read_symbol(struct embedded_symtab *table, struct cursor *c)
{
	struct embedded_key key = take_key(table, c, ENTRY_SYMBOL);
	struct embedded_entry *entry = arena_alloc(&table->storage, sizeof *entry);

	if (!entry)
		return false;
	entry->since = take_uleb(c);
	entry->result.address = key.offset + take_uleb(c);
	entry->result.symbol.name = take_string_index(table, c);
	entry->result.symbol.start = key.offset - take_uleb(c);
	entry->result.symbol.size = take_uleb(c);
	uint64_t flags = take_uleb(c);
	entry->result.returns_by_link = flags & FLAG_RETURNS_BY_LINK;
	entry->result.symbol.has_no_size = flags & FLAG_HAS_NO_SIZE;
	return c->failed || add_entry(table, &key, entry);
}

static uint64_t last_symbol_time(const struct embedded_symtab *table, struct embedded_key key)
{
	key.tag = ENTRY_SYMBOL;
	uint32_t number = intern_find(&table->keys, &key, sizeof key);

	return number < table->latest.count && table->latest.items[number]
		       ? table->latest.items[number]->since
		       : 0;
}

static bool read_source(struct embedded_symtab *table, struct cursor *c)
{
	struct embedded_key key = take_key(table, c, ENTRY_SOURCE);
	uint64_t count = take_uleb(c);

	c->failed |= count > SOURCE_MAX_FRAMES;
	if (c->failed)
		return true;
	struct embedded_entry *entry =
		arena_alloc(&table->storage, sizeof *entry + count * sizeof *entry->frames);
	if (!entry)
		return false;
	entry->since = last_symbol_time(table, key);
	for (; entry->frame_count < count; entry->frame_count++) {
		struct source_frame *frame = &entry->frames[entry->frame_count];

		frame->function = take_string_index(table, c);
		frame->file = take_string_index(table, c);
		frame->line = take_uleb(c);
	}
	return c->failed || add_entry(table, &key, entry);
}

static bool read_entry(struct embedded_symtab *table, struct cursor *c)
{
	uint8_t kind = take_u8(c);

	switch (kind) {
	case ENTRY_PADDING:
		return true;
	case ENTRY_STRING:
		return read_string(table, c);
	case ENTRY_DSO_REF:
	case ENTRY_ALIAS:
		return read_dso_ref(table, c, kind == ENTRY_ALIAS);
	case ENTRY_SYMBOL:
		return read_symbol(table, c);
	case ENTRY_SOURCE:
		return read_source(table, c);
	default:
		c->failed = true;
		return true;
	}
}

static struct embedded_symtab *symtab_of(struct binaries *binaries, struct reel_error *err)
{
	GUARD(&binaries->lock);
	struct embedded_symtab *table = binaries->embedded;

	if (!table && (table = NEW(struct embedded_symtab, err))) {
		table->lock = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
		binaries->embedded = table;
	}
	return table;
}

static bool read_page(struct embedded_symtab *table, struct cursor page, struct reel_error *err)
{
	uint64_t number = take_uleb(&page);

	if (!number)
		table->numbered_strings.count = table->numbered_refs.count = table->next_page = 0;
	/* A lost page shifts the numbering, so the pages after it would give wrong symbols. */
	page.failed |= number != table->next_page;
	while (!page.failed && cursor_left(&page))
		if (!read_entry(table, &page))
			return fail_no_memory(err);
	table->next_page += !page.failed;
	return !page.failed || fail(err, REEL_CORRUPT, "the embedded symbol table is corrupt");
}

bool binaries_read_embedded_page(struct binaries *binaries, struct cursor page,
				 struct reel_error *err)
{
	struct embedded_symtab *table = symtab_of(binaries, err);

	if (!table)
		return false;
	pthread_rwlock_wrlock(&table->lock);
	bool ok = read_page(table, page, err);
	pthread_rwlock_unlock(&table->lock);
	return ok;
}

static uint32_t find_dso_ref(const struct embedded_symtab *table, const struct sym_key *key)
{
	SCOPED_BUFFER bytes = { 0 };

	put_dso_ref(&bytes, key);
	uint32_t dso_ref = intern_find(&table->dso_refs, bytes.data, bytes.size);

	if (dso_ref != INTERN_NONE || !key->binary || !key->binary->inode.inode)
		return dso_ref;
	/* Release 0.1 refers to a file with no build-id by its path alone. */
	bytes.size = 0;
	put_dso_ref(&bytes,
		    &(struct sym_key){ .binary = &(struct binary){ .path = key->binary->path } });
	return intern_find(&table->dso_refs, bytes.data, bytes.size);
}

static const struct embedded_entry *find_entry(const struct embedded_symtab *table,
					       const struct sym_key *key)
{
	uint32_t dso_ref = find_dso_ref(table, key);

	if (dso_ref >= table->canonical_refs.count)
		return NULL;

	struct embedded_key id = { .offset = key->offset,
				   .dso_ref = table->canonical_refs.items[dso_ref],
				   .tag = sym_key_wants_frames(key) ? ENTRY_SOURCE : ENTRY_SYMBOL };
	uint32_t number = intern_find(&table->keys, &id, sizeof id);
	const struct embedded_entry *entry =
		number < table->latest.count ? table->latest.items[number] : NULL;
	while (entry && entry->since > key->time)
		entry = entry->earlier;
	return entry;
}

static bool lookup(const struct sym_key *key, struct sym_result *result)
{
	struct embedded_symtab *table = key->registry->embedded;

	if (likely(!table))
		return false;
	pthread_rwlock_rdlock(&table->lock);
	const struct embedded_entry *entry = find_entry(table, key);
	pthread_rwlock_unlock(&table->lock);

	if (!entry)
		return false;
	if (!sym_key_wants_frames(key)) {
		*result = entry->result;
		return true;
	}
	result->frame_count = entry->frame_count;
	for (size_t i = 0; i < entry->frame_count; i++)
		result->frames[i] =
			key->query == QUERY_LINES
				? entry->frames[i]
				: (struct source_frame){ .function = entry->frames[i].function };
	return true;
}

const struct symbol_provider embedded_provider = { .name = "embedded", .lookup = lookup };

bool embedded_returns_by_link(struct binary *binary, uint64_t offset, bool *returns_by_link)
{
	struct sym_key key = {
		.query = QUERY_SYMBOL, .registry = binary->owner, .binary = binary, .offset = offset
	};
	struct sym_result result;

	if (!lookup(&key, &result))
		return false;
	*returns_by_link = result.returns_by_link;
	return true;
}
