#include "symbol/elf/object_file.h"
#include "symbol/embedded/format.h"

#include "base/leb128.h"
#include "symbol/registry.h"

enum { MAX_PAGE = 60 * KIB, MAX_STRING = MAX_PAGE - 16, JIT_REF = 0xff };

struct embedded_symtab_writer {
	returns_by_link_test *returns_by_link;
	pthread_mutex_t lock; /* guards what follows */
	struct intern strings, dso_refs, keys;
	ARRAY(struct symbol) last_symbols; /* by key number */
	struct buffer entry;		   /* the one being encoded */
	ARRAY(struct buffer) pages;
	size_t pages_taken;
	bool failed;
};

static void put_binary_ref(struct buffer *b, const struct binary *binary, const struct build_id *id)
{
	put_u8(b, binary->kind);
	put_bytes(b, id->bytes, sizeof id->bytes);
	put_uleb(b, binary->anchor ?: id->size ? 0 : binary->inode.inode);
	put_bytes(b, binary->path, strnlen(binary->path, MAX_STRING / 2));
}

void put_dso_ref(struct buffer *b, const struct sym_key *key)
{
	if (key->binary) {
		put_binary_ref(b, key->binary, &key->binary->recorded_id);
	} else {
		put_u8(b, JIT_REF);
		put_uleb(b, (uint32_t)key->pid);
	}
}

static void end_entry(struct embedded_symtab_writer *w)
{
	size_t count = w->pages.count;

	if (count == w->pages_taken || w->pages.items[count - 1].size + w->entry.size > MAX_PAGE)
		count++;
	w->failed |= w->entry.failed || !array_extend(&w->pages, count);
	if (!w->failed)
		put_bytes(&w->pages.items[count - 1], w->entry.data, w->entry.size);
	w->entry.size = 0;
}

static void add_bytes_entry(struct embedded_symtab_writer *w, enum embedded_tag kind,
			    const void *bytes, size_t size)
{
	put_u8(&w->entry, kind);
	put_uleb(&w->entry, size);
	put_bytes(&w->entry, bytes, size);
	end_entry(w);
}

static void add_numbers_entry(struct embedded_symtab_writer *w, enum embedded_tag kind,
			      const uint64_t *numbers, size_t count)
{
	put_u8(&w->entry, kind);
	for (size_t i = 0; i < count; i++)
		put_uleb(&w->entry, numbers[i]);
	end_entry(w);
}

bool embedded_writer_start(struct binaries *binaries, returns_by_link_test *returns_by_link,
			   struct reel_error *err)
{
	binaries->writer = NEW(struct embedded_symtab_writer, err);
	if (binaries->writer)
		*binaries->writer =
			(struct embedded_symtab_writer){ .returns_by_link = returns_by_link,
							 .lock = PTHREAD_MUTEX_INITIALIZER };
	return binaries->writer;
}

void embedded_writer_free(struct embedded_symtab_writer *w)
{
	if (!w)
		return;
	array_for (page, &w->pages)
		buffer_free(page);
	array_free(&w->pages);
	array_free(&w->last_symbols);
	buffer_free(&w->entry);
	intern_free(&w->strings);
	intern_free(&w->dso_refs);
	intern_free(&w->keys);
	pthread_mutex_destroy(&w->lock);
	free(w);
}

bool binaries_take_embedded_page(struct binaries *binaries, struct buffer *into)
{
	struct embedded_symtab_writer *w = binaries->writer;
	GUARD(&w->lock);

	into->failed |= w->failed;
	if (w->pages_taken == w->pages.count)
		return false;
	put_uleb(into, w->pages_taken);
	struct buffer *page = &w->pages.items[w->pages_taken++];
	put_bytes(into, page->data, page->size);
	into->failed |= page->failed;
	buffer_free(page);
	return true;
}

/* Interns the bytes, and returns their number counted from 1. */
static uint32_t number_of(struct embedded_symtab_writer *w, struct intern *table, const void *bytes,
			  size_t size, bool *is_new)
{
	size_t count = table->entries.count;
	uint32_t number = intern_add(table, bytes, size);

	w->failed |= number == INTERN_NONE;
	*is_new = table->entries.count > count;
	return number + 1;
}

static uint32_t string_index(struct embedded_symtab_writer *w, const char *text)
{
	bool is_new;

	if (!text)
		return 0;
	size_t size = strnlen(text, MAX_STRING);
	uint32_t number = number_of(w, &w->strings, text, size, &is_new);
	if (is_new)
		add_bytes_entry(w, ENTRY_STRING, text, size);
	return number;
}

static uint32_t dso_ref_index(struct embedded_symtab_writer *w, const struct sym_key *key)
{
	const struct binary *binary = key->binary;
	SCOPED_BUFFER dso_ref = { 0 };
	struct build_id found_id;
	bool is_new;

	put_dso_ref(&dso_ref, key);
	uint32_t number = number_of(w, &w->dso_refs, dso_ref.data, dso_ref.size, &is_new);
	if (is_new)
		add_bytes_entry(w, ENTRY_DSO_REF, dso_ref.data, dso_ref.size);
	/* A later `inject -b` may add the build-id that the recording lacks now. */
	if (is_new && binary && !binary->recorded_id.size &&
	    object_file_found_id(binary->file, &found_id)) {
		dso_ref.size = 0;
		put_binary_ref(&dso_ref, binary, &found_id);
		add_bytes_entry(w, ENTRY_ALIAS, dso_ref.data, dso_ref.size);
	}
	w->failed |= dso_ref.failed;
	return number;
}

void embedded_writer_add_symbol(struct embedded_symtab_writer *w, const struct sym_key *key,
				const struct sym_result *result)
{
	const struct symbol *symbol = &result->symbol;
	bool returns_by_link = key->binary && w->returns_by_link(key->binary, key->offset);
	bool is_new;

	GUARD(&w->lock);
	struct embedded_key id = { .offset = key->offset,
				   .dso_ref = dso_ref_index(w, key),
				   .tag = ENTRY_SYMBOL };
	uint32_t number = number_of(w, &w->keys, &id, sizeof id, &is_new);
	w->failed |= !array_extend(&w->last_symbols, number);
	if (w->failed)
		return;
	/* JIT code is looked up for every sample, and its symbol may change over time. */
	struct symbol *last = &w->last_symbols.items[number - 1];
	if (!is_new && last->name == symbol->name && last->start == symbol->start)
		return;
	*last = *symbol;

	const uint64_t fields[] = {
		id.dso_ref,
		id.offset,
		is_new ? 0 : key->time,
		result->address - id.offset,
		string_index(w, symbol->name),
		symbol->name || symbol->size ? id.offset - symbol->start : 0,
		symbol->size,
		returns_by_link * FLAG_RETURNS_BY_LINK | symbol->has_no_size * FLAG_HAS_NO_SIZE,
	};
	add_numbers_entry(w, ENTRY_SYMBOL, fields, ARRAY_SIZE(fields));
}

void embedded_writer_add_source(struct embedded_symtab_writer *w, const struct sym_key *key,
				const struct sym_result *result)
{
	const struct source_frame *frames = result->frames;
	size_t count = result->frame_count;
	bool is_new;

	GUARD(&w->lock);
	struct embedded_key id = { .offset = key->offset,
				   .dso_ref = dso_ref_index(w, key),
				   .tag = ENTRY_SOURCE };
	uint32_t number = number_of(w, &w->keys, &id, sizeof id, &is_new);
	w->failed |= !array_extend(&w->last_symbols, number);
	if (w->failed)
		return;
	/* The lines of JIT code change when its function does. */
	struct symbol *last = &w->last_symbols.items[number - 1];
	if (!is_new && (key->binary || last->name == result->symbol.name))
		return;
	*last = result->symbol;

	uint64_t fields[3 + 3 * SOURCE_MAX_FRAMES] = { id.dso_ref, id.offset, count };
	for (size_t i = 0; i < count; i++) {
		fields[3 + 3 * i] = string_index(w, frames[i].function);
		fields[4 + 3 * i] = string_index(w, frames[i].file);
		fields[5 + 3 * i] = frames[i].line;
	}
	add_numbers_entry(w, ENTRY_SOURCE, fields, 3 + 3 * count);
}
