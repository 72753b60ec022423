#include "symbol/elf/locate.h"

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <zlib.h>

#include "base/file.h"
#include "base/kernel_names.h"
#include "symbol/compat_vdso.h"
#include "symbol/content_id.h"
#include "symbol/debuginfod.h"
#include "symbol/elf/compressed.h"
#include "symbol/identity.h"
#include "symbol/shared.h"
#include "symbol/store/store_dir.h"

#define DELETED " (deleted)"
#define DEBUG_DIR "/usr/lib/debug"

struct file_search {
	const struct file_locator *locator;
	const struct file_spec *spec;
	const struct symbol_options *options;
	const char *root;		  /* --symfs, or "" */
	struct build_id id;		  /* that the file must have, unless its size is 0 */
	const char *section;		  /* that the file must have, or NULL */
	const struct file_stamp *earlier; /* the version that the file must match, or NULL */
	struct elf_file *found;
	enum binary_fault fault; /* the most informative reason so far */
};

static struct file_search search_for(const struct file_locator *locator, const char *section,
				     struct elf_file *found)
{
	const struct symbol_options *options = &locator->spec->cache->options;

	*found = NOT_FOUND;
	return (struct file_search){ .locator = locator,
				     .spec = locator->spec,
				     .options = options,
				     .root = options->symfs ?: "",
				     .id = locator->id,
				     .section = section,
				     .found = found,
				     .fault = BINARY_ABSENT };
}

void found_close(struct elf_file *found)
{
	close_fd(&found->fd);
	elf_free(found);
}

static bool reject(struct file_search *search, enum binary_fault fault)
{
	if (search->fault == BINARY_ABSENT)
		search->fault = fault;
	found_close(search->found);
	return false;
}

/* Tables are loaded lazily, so the file may have been replaced since it was first opened. One that
 * is truncated or half copied still has its build-id, and only the size shows the difference. */
static bool matches_earlier_version(const struct file_search *search)
{
	const struct file_stamp *earlier = search->earlier, *now = &search->found->stamp;

	return !earlier ||
	       (search->id.size ? now->size == earlier->size : file_stamp_equal(now, earlier));
}

static bool has_wanted_id(const struct file_search *search)
{
	struct elf_file *found = search->found;
	struct build_id id = search->id;

	if (!is_content_id(&id)) {
		elf_build_id(found, &id);
		return !search->id.size || build_id_equal(&id, &search->id);
	}
	/* A file is hashed only when it is first seen. */
	if (!search->earlier || !file_stamp_equal(search->earlier, &found->stamp))
		elf_content_id(found, &id);
	found->content_id = id;
	return build_id_equal(&id, &search->id);
}

/* Takes ownership of the fd, which may be -1. */
static bool try_fd(struct file_search *search, int fd)
{
	if (fd < 0)
		return false;
	if (!elf_read(search->found, fd))
		return reject(search, BINARY_UNREADABLE);
	if (!has_wanted_id(search) || !matches_earlier_version(search))
		return reject(search, BINARY_DIFFERENT);
	elf_read_sections(search->found);
	if (search->section && !elf_section_named(search->found, search->section))
		return reject(search, BINARY_ABSENT);
	return true;
}

/* Distributions compress their modules. Takes ownership of the fd. */
static int decompress_module(int fd)
{
	SCOPED_CLOSE int compressed_fd = fd;
	SCOPED_BUFFER compressed = { 0 };

	return read_rest(compressed_fd, &compressed) ? decompress_to_memfd(&compressed) : -1;
}

PRINTF(2, 3) static bool try_path(struct file_search *search, const char *format, ...)
{
	char path[PATH_MAX];
	va_list values;

	va_start(values, format);
	int length = vsnprintf(path, sizeof path, format, values);
	va_end(values);
	if (length >= (int)sizeof path)
		return false;

	int fd = open_regular(AT_FDCWD, path, 0);
	if (fd < 0 && errno != ENOENT && errno != ENOTDIR && errno != EINVAL)
		return reject(search, BINARY_UNREADABLE);
	if (fd >= 0 && search->spec->kind == BINARY_MODULE &&
	    (ends_with(path, ".xz") || ends_with(path, ".gz") || ends_with(path, ".zst")))
		return try_fd(search, decompress_module(fd));
	if (!try_fd(search, fd))
		return false;
	symbol_warn_if_changed(&search->spec->cache->warnings, path, &search->found->stamp);
	return true;
}

int open_in_perf_cache(const struct symbol_options *options, const struct build_id *id,
		       const char *name)
{
	const char *home = options->symfs ?: secure_getenv("HOME");
	struct build_id_text hex = describe_build_id(id);
	char path[PATH_MAX];

	if (!home || !id->size)
		return -1;
	snprintf(path, sizeof path, "%s/.debug/.build-id/%.2s/%s/%s", home, hex.text, hex.text + 2,
		 name);
	return open_regular(AT_FDCWD, path, 0);
}

static bool try_perf_cache(struct file_search *search, const char *name)
{
	return try_fd(search, open_in_perf_cache(search->options, &search->id, name));
}

static bool try_store(struct file_search *search, enum store_kind kind)
{
	if (*search->root || !try_fd(search, store_open_entry(&search->id, kind)))
		return false;
	search->found->is_immutable = true;
	return true;
}

static bool try_debug_dir(struct file_search *search, const char *suffix)
{
	struct build_id_text hex = describe_build_id(&search->id);

	return search->id.size && try_path(search, "%s" DEBUG_DIR "/.build-id/%.2s/%s%s",
					   search->root, hex.text, hex.text + 2, suffix);
}

static bool try_debuginfod(struct file_search *search, enum debuginfod_kind kind)
{
	return search->options->debuginfod && is_gnu_build_id(&search->id) &&
	       try_fd(search, debuginfod_fetch(&search->id, kind));
}

/* Returns the length of the path without the kernel's " (deleted)" suffix. */
static int path_length(const char *path)
{
	return strlen(path) - (ends_with(path, DELETED) ? strlen(DELETED) : 0);
}

/* The path may be that of a file in another mount namespace, or of one that has been replaced. */
static bool is_recorded_inode(struct file_search *search)
{
	const struct inode_id *inode = &search->spec->inode;

	return !inode->inode || file_is_same_inode(search->found->fd, inode) ||
	       reject(search, BINARY_OTHER_INODE);
}

static bool try_recorded_path(struct file_search *search)
{
	const char *path = search->spec->path;

	/* Only a build-id can show that the file which replaced a deleted one is the same. */
	if (path[0] == '[' || (ends_with(path, DELETED) && !search->id.size))
		return false;
	const char *slash = strrchr(path, '/');
	if (try_path(search, "%s%s%.*s", search->root, *search->root && path[0] != '/' ? "/" : "",
		     path_length(path), path))
		return is_recorded_inode(search);
	/* A binary with a build-id may also be directly in the symfs directory. */
	return *search->root && search->id.size && slash &&
	       try_path(search, "%s%.*s", search->root, path_length(slash), slash);
}

static bool try_vmlinux(struct file_search *search)
{
	static const char *const places[][2] = {
		{ DEBUG_DIR "/boot/vmlinux-", "" },
		{ DEBUG_DIR "/lib/modules/", "/vmlinux" },
		{ "/lib/modules/", "/build/vmlinux" },
		{ "/boot/vmlinux-", "" },
	};
	const char *given = search->options->vmlinux;
	const char *release = search->spec->release;

	if (given)
		return try_path(search, "%s", given);
	for (size_t i = 0; release && search->id.size && i < ARRAY_SIZE(places); i++)
		if (try_path(search, "%s%s%s%s", search->root, places[i][0], release, places[i][1]))
			return true;
	return false;
}

static bool try_original(struct file_search *search)
{
	int attached = search->locator->fd;

	if (attached >= 0 && try_fd(search, fcntl(attached, F_DUPFD_CLOEXEC, 0)))
		return true;
	switch (search->spec->kind) {
	case BINARY_VDSO:
		return search->spec->may_be_own_vdso &&
		       try_fd(search, strcmp(search->spec->path, COMPAT_VDSO_NAME) == 0
					      ? open_compat_vdso()
					      : open_own_vdso());
	case BINARY_KERNEL:
		return try_vmlinux(search);
	default:
		return try_recorded_path(search);
	}
}

static bool try_images(struct file_search *search)
{
	search->earlier = search->locator->first_found;
	bool is_original = try_original(search);

	search->earlier = NULL;
	return is_original || try_store(search, STORE_BINARY) ||
	       try_perf_cache(search, search->spec->kind == BINARY_VDSO ? "vdso" : "elf") ||
	       try_debug_dir(search, "");
}

enum binary_fault locate_image(const struct file_locator *locator, struct elf_file *found)
{
	struct file_search search = search_for(locator, NULL, found);

	return try_images(&search) || try_debuginfod(&search, DEBUGINFOD_EXECUTABLE) ? BINARY_FOUND
										     : search.fault;
}

static bool has_checksum(const struct elf_file *elf, uint32_t wanted)
{
	SCOPED_BUFFER chunk = { 0 };
	uLong checksum = 0;

	for (uint64_t at = 0; at < elf->size; at += chunk.size) {
		if (!elf_read_bytes(elf, at, MIN(MIB, elf->size - at), &chunk))
			return false;
		checksum = crc32_z(checksum, chunk.data, chunk.size);
	}
	return checksum == wanted;
}

/* Reads .gnu_debuglink or .gnu_debugaltlink: a file name, a NUL, and a CRC or a build-id. */
static bool read_link(const struct elf_file *elf, const char *name, struct buffer *link)
{
	const struct elf_section *section = elf_section_named(elf, name);

	return section && section->size < 2 * PATH_MAX && elf_read_section(elf, section, link);
}

static bool try_debug_link(struct file_search *search)
{
	static const char *const places[][2] = { { "", "" }, { "", "/.debug" }, { DEBUG_DIR, "" } };
	const char *path = search->spec->path, *slash = strrchr(path, '/');
	SCOPED_FOUND image;
	struct file_search for_image = search_for(search->locator, NULL, &image);
	SCOPED_BUFFER link = { 0 };

	if (!slash || !try_images(&for_image) || !read_link(&image, ".gnu_debuglink", &link))
		return false;
	struct cursor c = elf_cursor(&image, &link);
	const char *name = take_string(&c);
	take_bytes(&c, align_up(c.at, 4) - c.at);
	uint32_t checksum = take_u32(&c);

	for (size_t i = 0; !c.failed && i < ARRAY_SIZE(places); i++) {
		if (!try_path(search, "%s%s%.*s%s/%s", search->root, places[i][0],
			      (int)(slash - path), path, places[i][1], name))
			continue;
		if (search->id.size || has_checksum(search->found, checksum))
			return true;
		reject(search, BINARY_DIFFERENT);
	}
	return false;
}

static bool try_debug_tree(struct file_search *search, const char *suffix)
{
	const char *path = search->spec->path;

	return search->id.size && path[0] == '/' &&
	       try_path(search, "%s" DEBUG_DIR "%.*s%s", search->root, path_length(path), path,
			suffix);
}

bool locate_section(const struct file_locator *locator, const char *name, struct elf_file *found)
{
	struct file_search search = search_for(locator, name, found);

	if (try_images(&search))
		return true;
	/* A debug file has other contents than its binary, so only a debug link's CRC can match. */
	if (is_content_id(&search.id))
		search.id = (struct build_id){ 0 };
	return try_debug_dir(&search, ".debug") || try_debug_link(&search) ||
	       try_debug_tree(&search, ".debug") || try_debug_tree(&search, "") ||
	       try_store(&search, STORE_DEBUG) || try_perf_cache(&search, "debug") ||
	       try_debuginfod(&search, DEBUGINFOD_DEBUG_FILE);
}

static bool try_beside(struct file_search *search, int fd, const char *name)
{
	SCOPED_FREE char *path = realpath(fd_path(fd).text, NULL);

	return path && try_path(search, "%s/%s", dirname(path), name);
}

bool locate_supplement(const struct file_locator *locator, const struct elf_file *debug,
		       struct elf_file *found)
{
	struct file_search search = search_for(locator, NULL, found);
	SCOPED_BUFFER link = { 0 };

	if (!read_link(debug, ".gnu_debugaltlink", &link))
		return false;
	struct cursor c = elf_cursor(debug, &link);
	const char *name = take_string(&c);
	if (c.failed || !cursor_left(&c))
		return false;
	search.id = (struct build_id){ .size = MIN(cursor_left(&c), BUILD_ID_MAX_SIZE) };
	memcpy(search.id.bytes, c.data + c.at, search.id.size);
	return (name[0] == '/' ? try_path(&search, "%s%s", search.root, name)
			       : try_beside(&search, debug->fd, name)) ||
	       try_debug_dir(&search, ".debug") || try_debuginfod(&search, DEBUGINFOD_DEBUG_FILE);
}

/* NAME.debug may have NAME.debug.dwp or NAME.dwp. */
static bool try_package_beside(struct file_search *search, int debug_fd)
{
	SCOPED_FREE char *path = realpath(fd_path(debug_fd).text, NULL);

	return path &&
	       (try_path(search, "%s.dwp", path) ||
		(ends_with(path, ".debug") &&
		 try_path(search, "%.*s.dwp", (int)(strlen(path) - strlen(".debug")), path)));
}

bool locate_package(const struct file_locator *locator, const struct elf_file *debug,
		    struct elf_file *found)
{
	struct file_search search = search_for(locator, ".debug_cu_index", found);
	const char *path = search.spec->path;
	int length = path_length(path);

	search.id = (struct build_id){ 0 };
	/* A skeleton cannot do without this section. */
	return elf_section_named(debug, ".debug_addr") &&
	       (try_package_beside(&search, debug->fd) ||
		try_path(&search, "%s%.*s.dwp", search.root, length, path) ||
		try_path(&search, "%s" DEBUG_DIR "%.*s.dwp", search.root, length, path));
}
