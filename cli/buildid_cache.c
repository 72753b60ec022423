/* perfreel buildid-cache: perf's flags for the store of binaries. */
#include <fcntl.h>
#include <stdio.h>

#include "base/file.h"
#include "flags.h"
#include "message.h"
#include "symbol/elf/locate.h"
#include "symbol/store/store.h"
#include "symbol/store/store_dir.h"

struct buildid_cache_args {
	string_list added, updated, removed, purged;
	bool lists, purges_all, is_verbose;
};

#define AT(field) offsetof(struct buildid_cache_args, field)

static const struct flag flags[] = {
	{ 'a', "add", "FILES", add_text, AT(added), "add these binaries or debug files" },
	{ 'u', "update", "FILES", add_text, AT(updated), "replace the copies of these" },
	{ 'r', "remove", "FILES", add_text, AT(removed), "remove the copies of these builds" },
	{ 'p', "purge", "FILES", add_text, AT(purged), "remove every build that had these paths" },
	{ 'P', "purge-all", NULL, set_true, AT(purges_all), "empty the store" },
	{ 'l', "list", NULL, set_true, AT(lists), "show each build-id and its path" },
	{ 'f', "force", NULL, accept_always, 0, "accepted for compatibility; has no effect" },
	{ 'v', "verbose", NULL, set_true, AT(is_verbose), "name each file that is handled" },
	{ 0 },
};

typedef bool file_action(const char *path, struct reel_error *err);

static bool identify_file(const char *path, struct elf_file *elf, struct build_id *id,
			  struct reel_error *err)
{
	int fd = open_regular(AT_FDCWD, path, 0);

	if (fd < 0)
		return fail_errno(err, "cannot read %s", path);
	if (!elf_read(elf, fd))
		return fail(err, REEL_UNSUPPORTED, "%s is not an ELF file", path);
	elf_read_sections(elf);
	if (elf_build_id(elf, id))
		return true;
	fail(err, REEL_UNSUPPORTED, "%s has no build-id", path);
	return advise(err, "link it with -Wl,--build-id; until then, give its tree with --symfs");
}

/* `objcopy --only-keep-debug` leaves .text with no contents. */
static enum store_kind kind_of(const struct elf_file *elf)
{
	return !elf_section_named(elf, ".text") && elf_section_named(elf, ".symtab") ? STORE_DEBUG
										     : STORE_BINARY;
}

static bool add_file(const char *path, struct reel_error *err)
{
	SCOPED_FREE char *origin = realpath(path, NULL);
	SCOPED_FOUND elf = NOT_FOUND;
	struct build_id id;

	return identify_file(path, &elf, &id, err) &&
	       store_add(elf.fd, &id, kind_of(&elf), origin ?: path, err);
}

/* Removes the entries that have this build-id and kind, or else this origin, or else all. */
static bool remove_entries(const struct build_id *id, enum store_kind kind, const char *origin,
			   struct reel_error *err)
{
	SCOPED_STORE_DIR directory = { .fd = -1 };
	SCOPED_STORE_LISTING listing = { 0 };
	size_t chosen = 0;

	if (!store_dir_open(&directory, false, err) || !store_list(&directory, &listing, err))
		return false;
	array_for (entry, &listing.entries)
		if (id ? entry->kind == kind && starts_with(store_name(id, "").text, entry->id)
		       : !origin || strcmp(entry->origin, origin) == 0)
			listing.entries.items[chosen++] = *entry;
	listing.entries.count = chosen;
	return store_prune(&directory, &listing, 0, err);
}

static bool remove_file(const char *path, struct reel_error *err)
{
	SCOPED_FOUND elf = NOT_FOUND;
	struct build_id id;

	return identify_file(path, &elf, &id, err) && remove_entries(&id, kind_of(&elf), NULL, err);
}

static bool update_file(const char *path, struct reel_error *err)
{
	return remove_file(path, err) && add_file(path, err);
}

static bool purge_path(const char *path, struct reel_error *err)
{
	SCOPED_FREE char *origin = realpath(path, NULL);

	return remove_entries(NULL, STORE_BINARY, origin ?: path, err);
}

/* One bad file does not stop the others. Returns the exit status. */
static int for_each_file(string_list *lists, file_action *action, const char *verb)
{
	int status = EXIT_SUCCESS;
	struct reel_error err;

	array_for (list, lists) {
		SCOPED_FREE char *copy = strdup(*list);

		if (!copy && !fail_no_memory(&err))
			status = report_error(&err);
		for (char *rest = copy, *path; (path = strsep(&rest, ","));)
			if (!action(path, &err))
				status = report_error(&err);
			else if (verb)
				say("%s %s", verb, path);
	}
	array_free(lists);
	return status;
}

static bool list_store(struct reel_error *err)
{
	SCOPED_STORE_DIR directory = { .fd = -1 };
	SCOPED_STORE_LISTING listing = { 0 };
	SCOPED_BUFFER text = { 0 };

	if (!store_dir_open(&directory, false, err) || !store_list(&directory, &listing, err))
		return false;
	array_for (entry, &listing.entries) {
		put_format(&text, "%s ", entry->id);
		put_name(&text, entry->origin);
		put_u8(&text, '\n');
	}
	fputs(buffer_string(&text), stdout);
	return buffer_check(&text, err);
}

extern const struct command buildid_cache_command;

static int run_buildid_cache(int argc, char **argv)
{
	struct buildid_cache_args a = { 0 };
	struct reel_error err;

	parse_only_flags(&buildid_cache_command, argc, argv, &a);
	if (!a.added.count && !a.updated.count && !a.removed.count && !a.purged.count && !a.lists &&
	    !a.purges_all) {
		fail(&err, REEL_INVALID, "buildid-cache has nothing to do");
		advise(&err, "give --add FILE, --remove FILE or --list");
		return report_error(&err);
	}
	int status = a.purges_all && !remove_entries(NULL, STORE_BINARY, NULL, &err)
			     ? report_error(&err)
			     : EXIT_SUCCESS;

	status |= for_each_file(&a.purged, purge_path, a.is_verbose ? "purged" : NULL);
	status |= for_each_file(&a.removed, remove_file, a.is_verbose ? "removed" : NULL);
	status |= for_each_file(&a.updated, update_file, a.is_verbose ? "updated" : NULL);
	status |= for_each_file(&a.added, add_file, a.is_verbose ? "added" : NULL);
	if (a.lists && !list_store(&err))
		status = report_error(&err);
	return status ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command buildid_cache_command = {
	.name = "buildid-cache",
	.summary = "add binaries and debug files to the store, or remove them",
	.usage = "FLAGS",
	.description =
		"Works on perfreel's store, not on ~/.debug; see 'perfreel help cache'. Every "
		"command then finds the files by their build-ids. FILES are comma-separated.",
	.groups = (const struct flag_group[]){ { "Flags", flags }, { 0 } },
	.absent = "-k --kcore -M --missing --debuginfod --target-ns",
	.run = run_buildid_cache,
};
