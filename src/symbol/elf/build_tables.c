#include "symbol/elf/build_tables.h"

#include "symbol/dwarf/index.h"
#include "symbol/elf/elf_symbols.h"
#include "symbol/elf/fde_table.h"
#include "symbol/go/pclntab.h"
#include "symbol/shared.h"

struct table_request {
	const struct shared_type *type;
	enum build_table table;
	const struct elf_file *primary, *secondary;
	const struct symbol_options *options;
};

static void add_user_symbols(struct symbol_table *table, const struct elf_file *image,
			     const struct elf_file *full, bool is_vdso)
{
	if (full)
		add_symtab(table, full);
	else
		add_mini_debug_symbols(table, image);
	add_dynamic_symbols(table, image);
	if (is_vdso) {
		add_vdso_helpers(table, image);
	} else if (!full) {
		add_init_and_fini(table, image);
		add_signal_trampoline(table, image);
	}
}

static struct symbol_table *read_symbols(const struct table_request *request)
{
	struct symbol_table *table = calloc(1, sizeof *table);

	if (!table)
		return NULL;
	if (request->table == TABLE_KERNEL_SYMBOLS)
		add_symtab(table, request->primary);
	else
		add_user_symbols(table, request->primary, request->secondary,
				 request->table == TABLE_VDSO_SYMBOLS);
	symbol_table_finish(table);
	return table;
}

static void *read_table(const struct table_request *request)
{
	switch (request->table) {
	case TABLE_DWARF:
		return dwarf_index_new(request->primary, request->secondary, request->options);
	case TABLE_EH_FRAME:
		return fde_table_from_eh_frame(request->primary);
	case TABLE_DEBUG_FRAME:
		return fde_table_from_debug_frame(request->primary);
	case TABLE_GO:
		return pclntab_new(request->primary);
	default:
		return read_symbols(request);
	}
}

static bool files_have_changed(const struct table_request *request)
{
	return elf_has_changed(request->primary) ||
	       (request->secondary && elf_has_changed(request->secondary));
}

/* A file that was overwritten while it was being read may have given parts of two builds. */
static void *load_table(const void *context)
{
	const struct table_request *request = context;
	void *table = read_table(request);

	if (!table || !files_have_changed(request))
		return table;
	request->type->free(table);
	return NULL;
}

static void free_dwarf_index(void *index)
{
	dwarf_index_free(index);
}

static void free_fde_table(void *table)
{
	fde_table_free(table);
}

static void free_pclntab(void *table)
{
	pclntab_free(table);
}

/* A stripped or truncated copy has the build-id of its original, so the size is in the key too. */
static void put_identity(struct buffer *key, struct elf_file *elf)
{
	struct build_id id = elf->content_id;
	bool has_id = id.size || elf_build_id(elf, &id);

	put_bytes(key, &id, sizeof id);
	if (has_id)
		put_u64(key, elf->size);
	else
		put_bytes(key, &elf->stamp, sizeof elf->stamp);
}

void *build_table_get(struct symbol_cache *cache, enum build_table table, struct elf_file *primary,
		      struct elf_file *secondary)
{
	static const struct shared_type symbols = { .load = load_table,
						    .free = symbol_table_delete };
	static const struct shared_type dwarf = { .load = load_table, .free = free_dwarf_index };
	static const struct shared_type fdes = { .load = load_table, .free = free_fde_table };
	static const struct shared_type go = { .load = load_table, .free = free_pclntab };
	bool is_cfi = table == TABLE_EH_FRAME || table == TABLE_DEBUG_FRAME;
	struct table_request request = {
		.type = is_cfi		       ? &fdes
			: table == TABLE_DWARF ? &dwarf
			: table == TABLE_GO    ? &go
					       : &symbols,
		.table = table,
		.primary = primary,
		.secondary = secondary,
		.options = &cache->options,
	};
	SCOPED_BUFFER key = { 0 };

	put_u8(&key, table);
	put_identity(&key, primary);
	if (secondary)
		put_identity(&key, secondary);
	/* The key must describe the files that the caller checked, not what has replaced them. */
	return files_have_changed(&request) ? NULL
					    : shared_get(cache, request.type, &key, &request);
}
