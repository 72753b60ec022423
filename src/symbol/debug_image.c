#include "symbol/debug_image.h"

#include <gelf.h>
#include <sys/mman.h>

#include "symbol/unpack.h"

static bool is_wanted(const struct elf_section *section)
{
	static const char *const names[] = {
		".debug_abbrev",   ".debug_addr",     ".debug_info",
		".debug_line",	   ".debug_line_str", ".debug_ranges",
		".debug_rnglists", ".debug_str",      ".debug_str_offsets",
	};

	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (elf_section_is(section, names[i]))
			return true;
	return false;
}

static bool map_view(struct debug_image *image, const struct elf_file *file)
{
	const int access = PROT_READ | PROT_WRITE, private = MAP_PRIVATE | MAP_NORESERVE;
	size_t size = align_up(file->size, getpagesize());

	array_for (section, &file->sections)
		if (is_wanted(section) && (section->flags & SHF_COMPRESSED))
			size += align_up(unpacked_size(file, section), 8);
	void *view = mmap(NULL, size, access, private | MAP_ANONYMOUS, -1, 0);
	if (view == MAP_FAILED)
		return false;
	image->view = view;
	image->size = size;
	return mmap(view, file->size, access, private | MAP_FIXED, file->fd, 0) != MAP_FAILED;
}

/* Unpacks the section at *free_at in the view, and makes its header say so. */
static bool move_unpacked(struct debug_image *image, const struct elf_file *file,
			  const struct elf_section *section, GElf_Shdr *header, size_t *free_at)
{
	uint64_t size = unpacked_size(file, section);

	if (align_up(size, 8) > image->size - *free_at ||
	    !unpack_section(file, section, image->view + *free_at, size))
		return false;
	header->sh_offset = *free_at;
	header->sh_size = size;
	header->sh_flags &= ~SHF_COMPRESSED;
	*free_at += align_up(size, 8);
	return true;
}

bool debug_image_open(struct debug_image *image, const struct elf_file *file)
{
	size_t free_at = align_up(file->size, getpagesize());

	*image = (struct debug_image){ 0 };
	if (elf_version(EV_CURRENT) == EV_NONE || !map_view(image, file) ||
	    !(image->elf = elf_memory((char *)image->view, image->size)))
		return false;
	for (size_t i = 1; i < file->sections.count; i++) {
		const struct elf_section *section = &file->sections.items[i];
		Elf_Scn *handle = elf_getscn(image->elf, i);
		GElf_Shdr header;

		if (!gelf_getshdr(handle, &header))
			return false;
		/* libdw knows the older form, .zdebug, by its name, and unpacks it itself. */
		if (!is_wanted(section))
			header.sh_type = section->type == SHT_STRTAB ? SHT_STRTAB : SHT_NOBITS;
		else if ((section->flags & SHF_COMPRESSED) &&
			 !move_unpacked(image, file, section, &header, &free_at))
			return false;
		gelf_update_shdr(handle, &header);
	}
	image->dwarf = dwarf_begin_elf(image->elf, DWARF_C_READ, NULL);
	return image->dwarf;
}

void debug_image_close(struct debug_image *image)
{
	dwarf_end(image->dwarf);
	elf_end(image->elf);
	if (image->view)
		munmap(image->view, image->size);
	*image = (struct debug_image){ 0 };
}
