#include "symbol/embedded/writer.h"

#include "base/leb128.h"
#include "symbol/registry.h"

enum { MAX_PAGE = 60 * KIB, MAX_STRING = MAX_PAGE - 16, JIT_REF = 0xff };

struct embedded_symtab_writer {
	pthread_mutex_t lock;
	struct intern strings, dso_refs, keys;
	ARRAY(struct symbol) last_symbols; /* by question */
	struct buffer entry;		   /* being made */
	ARRAY(struct buffer) pages;
	size_t pages_taken;
	bool failed;
};

void put_binary_ref(struct buffer *b, const struct binary *binary, const struct build_id *id)
{
	put_u8(b, binary->kind);
	put_bytes(b, id->bytes, sizeof id->bytes);
	put_uleb(b, binary->anchor);
	put_bytes(b, binary->path, strnlen(binary->path, MAX_STRING / 2));
}

void put_jit_ref(struct buffer *b, int32_t pid)
{
	put_u8(b, JIT_REF);
	put_uleb(b, (uint32_t)pid);
}

static void end_entry(struct embedded_symtab_writer *j)
{
	size_t count = j->pages.count;

	if (count == j->pages_taken || j->pages.items[count - 1].size + j->entry.size > MAX_PAGE)
		count++;
	j->failed |= j->entry.failed || !array_extend(&j->pages, count);
	if (!j->failed)
		put_bytes(&j->pages.items[count - 1], j->entry.data, j->entry.size);
	j->entry.size = 0;
}

static void add_bytes_entry(struct embedded_symtab_writer *j, enum embedded_tag kind,
			    const void *bytes, size_t size)
{
	put_u8(&j->entry, kind);
	put_uleb(&j->entry, size);
	put_bytes(&j->entry, bytes, size);
	end_entry(j);
}

static void add_numbers_entry(struct embedded_symtab_writer *j, enum embedded_tag kind,
			      const uint64_t *numbers, size_t count)
{
	put_u8(&j->entry, kind);
	for (size_t i = 0; i < count; i++)
		put_uleb(&j->entry, numbers[i]);
	end_entry(j);
}

bool binaries_start_embedding(struct binaries *binaries, struct reel_error *err)
{
	struct embedded_symtab_writer *j = binaries->journal =
		NEW(struct embedded_symtab_writer, err);

	if (j)
		pthread_mutex_init(&j->lock, NULL);
	return j;
}

void embedded_writer_free(struct embedded_symtab_writer *j)
{
	if (!j)
		return;
	array_for (page, &j->pages)
		buffer_free(page);
	array_free(&j->pages);
	array_free(&j->last_symbols);
	buffer_free(&j->entry);
	intern_free(&j->strings);
	intern_free(&j->dso_refs);
	intern_free(&j->keys);
	pthread_mutex_destroy(&j->lock);
	free(j);
}

bool binaries_take_embedded_page(struct binaries *binaries, struct buffer *into)
{
	struct embedded_symtab_writer *j = binaries->journal;
	GUARD(&j->lock);

	into->failed |= j->failed;
	if (j->pages_taken == j->pages.count)
		return false;
	put_uleb(into, j->pages_taken);
	struct buffer *page = &j->pages.items[j->pages_taken++];
	put_bytes(into, page->data, page->size);
	into->failed |= page->failed;
	buffer_free(page);
	return true;
}

/* Gives the number of these bytes, counted from 1, and whether they are new. */
static uint32_t number_of(struct embedded_symtab_writer *j, struct intern *table, const void *bytes,
			  size_t size, bool *is_new)
{
	size_t count = table->entries.count;
	uint32_t number = intern_add(table, bytes, size);

	j->failed |= number == INTERN_NONE;
	*is_new = table->entries.count > count;
	return number + 1;
}

static uint32_t string_index(struct embedded_symtab_writer *j, const char *text)
{
	bool is_new;

	if (!text)
		return 0;
	size_t size = strnlen(text, MAX_STRING);
	uint32_t number = number_of(j, &j->strings, text, size, &is_new);
	if (is_new)
		add_bytes_entry(j, ENTRY_STRING, text, size);
	return number;
}

static uint32_t dso_ref_index(struct embedded_symtab_writer *j, const struct sym_key *key)
{
	const struct binary *binary = key->binary;
	SCOPED_BUFFER dso_ref = { 0 };
	bool is_new;

	if (binary)
		put_binary_ref(&dso_ref, binary, &binary->recorded_id);
	else
		put_jit_ref(&dso_ref, key->pid);
	uint32_t number = number_of(j, &j->dso_refs, dso_ref.data, dso_ref.size, &is_new);
	if (is_new)
		add_bytes_entry(j, ENTRY_DSO_REF, dso_ref.data, dso_ref.size);
	/* The recording may yet be given the build-id that it lacks. */
	if (is_new && binary && !binary->recorded_id.size && (binary->loaded & PART_LAYOUT)) {
		dso_ref.size = 0;
		put_binary_ref(&dso_ref, binary, &binary->id);
		add_bytes_entry(j, ENTRY_ALIAS, dso_ref.data, dso_ref.size);
	}
	j->failed |= dso_ref.failed;
	return number;
}

void embedded_writer_add_symbol(struct embedded_symtab_writer *j, const struct sym_key *key,
				const struct sym_result *answer)
{
	const struct symbol *symbol = &answer->symbol;
	bool is_new;

	if (!j)
		return;
	GUARD(&j->lock);
	struct embedded_key id = { key->offset, dso_ref_index(j, key), ENTRY_SYMBOL };
	uint32_t number = number_of(j, &j->keys, &id, sizeof id, &is_new);
	j->failed |= !array_extend(&j->last_symbols, number);
	if (j->failed)
		return;
	/* JIT code is asked about each time, and the answer may change. */
	struct symbol *last = &j->last_symbols.items[number - 1];
	if (!is_new && last->name == symbol->name && last->start == symbol->start)
		return;
	*last = *symbol;

	const uint64_t fields[] = {
		id.dso_ref,
		id.offset,
		is_new ? 0 : key->time,
		answer->address - id.offset,
		string_index(j, symbol->name),
		symbol->name ? id.offset - symbol->start : 0,
		symbol->size,
		answer->returns_by_link * FLAG_RETURNS_BY_LINK |
			symbol->has_no_size * FLAG_HAS_NO_SIZE,
	};
	add_numbers_entry(j, ENTRY_SYMBOL, fields, ARRAY_SIZE(fields));
}

void embedded_writer_add_source(struct embedded_symtab_writer *j, const struct sym_key *key,
				const struct source_frame *frames, size_t count)
{
	bool is_new;

	if (!j)
		return;
	GUARD(&j->lock);
	struct embedded_key id = { key->offset, dso_ref_index(j, key), ENTRY_SOURCE };
	number_of(j, &j->keys, &id, sizeof id, &is_new);
	if (!is_new)
		return;

	uint64_t fields[3 + 3 * SOURCE_MAX_FRAMES] = { id.dso_ref, id.offset, count };
	for (size_t i = 0; i < count; i++) {
		fields[3 + 3 * i] = string_index(j, frames[i].function);
		fields[4 + 3 * i] = string_index(j, frames[i].file);
		fields[5 + 3 * i] = frames[i].line;
	}
	add_numbers_entry(j, ENTRY_SOURCE, fields, 3 + 3 * count);
}
