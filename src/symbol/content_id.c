#include "symbol/content_id.h"

#include "base/stable_hash.h"

enum {
	BLOCK_SIZE = 32 * KIB,
	/* The recorder waits for the id, so a larger range is sampled. */
	MAX_BLOCKS = 256,
	MAX_TABLES = 4,
	/* Go's own id is four hashes of 20 characters. Bazel replaces it with a constant word. */
	MIN_GO_NOTE = 80,
};

static bool hash_range(const struct elf_file *elf, uint64_t offset, uint64_t size, uint64_t *hash)
{
	uint64_t stride = MAX(BLOCK_SIZE, size / MAX_BLOCKS);
	SCOPED_BUFFER block = { 0 };

	for (uint64_t at = 0; at < size; at += stride) {
		if (!elf_read_bytes(elf, offset + at, MIN(BLOCK_SIZE, size - at), &block))
			return false;
		*hash = stable_hash(*hash, block.data, block.size);
	}
	return true;
}

static bool hash_contents(struct elf_file *elf, uint64_t *hash)
{
	size_t tables = 0;

	elf_read_sections(elf);
	const struct elf_section *go = elf_section_named(elf, ".note.go.buildid");

	if (go && go->size >= MIN_GO_NOTE && hash_range(elf, go->offset, go->size, hash))
		return true;
	/* The names depend on these tables, so they get a closer look than the rest. */
	if (elf->size > BLOCK_SIZE * MAX_BLOCKS)
		array_for (section, &elf->sections)
			if ((section->type == SHT_SYMTAB || section->type == SHT_STRTAB) &&
			    tables++ < MAX_TABLES)
				hash_range(elf, section->offset, section->size, hash);
	return hash_range(elf, 0, elf->size, hash);
}

bool elf_content_id(struct elf_file *elf, struct build_id *id)
{
	uint64_t hash = 0;

	*id = (struct build_id){ 0 };
	if (!hash_contents(elf, &hash))
		return false;
	id->size = BUILD_ID_MAX_SIZE;
	memcpy(id->bytes, CONTENT_ID_PREFIX, 4);
	store_u64(id->bytes + 4, htobe64(hash), false);
	store_u64(id->bytes + 12, htobe64(elf->size), false);
	return true;
}

bool content_id_of_file(int fd, struct build_id *id)
{
	SCOPED_ELF elf;

	*id = (struct build_id){ 0 };
	return elf_read(&elf, fd) && elf_content_id(&elf, id);
}

bool file_has_id(int fd, const struct build_id *id)
{
	struct build_id its;

	return (is_content_id(id) ? content_id_of_file : build_id_of_file)(fd, &its) &&
	       build_id_equal(&its, id);
}
