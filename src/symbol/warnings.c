#include "symbol/warnings.h"

#include "base/buffer.h"
#include "base/kernel_names.h"
#include "base/lock.h"

/* Warnings are sent in this order. */
enum warning_kind {
	WARNING_VMLINUX,
	WARNING_NEWER,
	WARNING_LOST,
	WARNING_IF_CHANGED,
	WARNING_DWO,
	WARNING_MISSING
};

/* An entry is this header, interned as bytes, followed by the path. For WARNING_DWO, a NUL and
 * the name of the .dwo file follow that. */
struct symbol_warning {
	struct file_stamp stamp;
	struct build_id id;
	uint8_t kind, fault, unused;
	char path[];
};

_Static_assert(sizeof(struct symbol_warning) ==
		       sizeof(struct file_stamp) + sizeof(struct build_id) + 3,
	       "a warning must have no padding");

static void put_warning(struct buffer *b, const struct symbol_warning *header, const char *path)
{
	put_bytes(b, header, sizeof *header);
	put_text(b, path);
}

static void add_entry(struct symbol_warnings *warnings, const struct buffer *entry)
{
	GUARD(&warnings->lock);
	if (!entry->failed)
		intern_add(&warnings->entries, entry->data, entry->size);
}

static void add_warning(struct symbol_warnings *warnings, const struct symbol_warning *header,
			const char *path)
{
	SCOPED_BUFFER entry = { 0 };

	put_warning(&entry, header, path);
	add_entry(warnings, &entry);
}

void symbol_warn_missing(struct symbol_warnings *warnings, const char *path,
			 const struct build_id *id, enum binary_fault fault)
{
	add_warning(warnings,
		    &(struct symbol_warning){ .kind = WARNING_MISSING, .id = *id, .fault = fault },
		    path);
}

void symbol_warn_wrong_vmlinux(struct symbol_warnings *warnings, const char *path)
{
	add_warning(warnings, &(struct symbol_warning){ .kind = WARNING_VMLINUX }, path);
}

void symbol_warn_newer(struct symbol_warnings *warnings, const char *path)
{
	add_warning(warnings, &(struct symbol_warning){ .kind = WARNING_NEWER }, path);
}

void symbol_warn_lost(struct symbol_warnings *warnings, const char *path)
{
	add_warning(warnings, &(struct symbol_warning){ .kind = WARNING_LOST }, path);
}

void symbol_warn_missing_dwo(struct symbol_warnings *warnings, const char *path, const char *dwo)
{
	SCOPED_BUFFER entry = { 0 };

	put_warning(&entry, &(struct symbol_warning){ .kind = WARNING_DWO }, path);
	put_u8(&entry, 0);
	put_text(&entry, dwo);
	add_entry(warnings, &entry);
}

static const char *dwo_of(const struct symbol_warning *warning)
{
	return warning->kind == WARNING_DWO ? strchr(warning->path, 0) + 1 : "";
}

void symbol_warn_if_changed(struct symbol_warnings *warnings, const char *path,
			    const struct file_stamp *stamp)
{
	add_warning(warnings,
		    &(struct symbol_warning){ .kind = WARNING_IF_CHANGED, .stamp = *stamp }, path);
}

/* Ignores the stamp, which no message shows, and the .dwo file, of which one is shown. */
static int compare_warnings(const void *left, const void *right)
{
	const struct symbol_warning *a = *(const void *const *)left,
				    *b = *(const void *const *)right;
	int order = COMPARE(a->kind, b->kind) ?: strcmp(a->path, b->path);

	order = order ?: memcmp(a->id.bytes, b->id.bytes, sizeof a->id.bytes);
	return order ?: COMPARE(a->id.size, b->id.size) ?: COMPARE(a->fault, b->fault);
}

static int compare_with_dwos(const void *left, const void *right)
{
	return compare_warnings(left, right)
		       ?: strcmp(dwo_of(*(const void *const *)left),
				 dwo_of(*(const void *const *)right));
}

static bool applies(const struct intern *entries, const struct symbol_warning *warning)
{
	SCOPED_BUFFER lost = { 0 };
	struct file_stamp now;

	if (warning->kind != WARNING_IF_CHANGED)
		return true;
	if (!file_stamp_of_path(warning->path, &now) || file_stamp_equal(&now, &warning->stamp))
		return false;
	/* WARNING_LOST says the same and more. */
	put_warning(&lost, &(struct symbol_warning){ .kind = WARNING_LOST }, warning->path);
	return lost.failed || intern_find(entries, lost.data, lost.size) == INTERN_NONE;
}

static void send_warning(const struct notices *notices, const struct symbol_warning *warning)
{
	static const char *const kinds[] = {
		[WARNING_VMLINUX] =
			"is not used: it is not the recorded kernel's image with symbols",
		[WARNING_NEWER] = "is newer than the recording, which has no build-id for it; "
				  "if it was rebuilt, its symbols are wrong",
		[WARNING_LOST] =
			"changed during the analysis, so some of its symbols, lines or "
			"unwind data are missing; restore it, or give --symfs DIR with a copy",
		[WARNING_IF_CHANGED] =
			"changed during the analysis; only its earlier contents were used",
	};
	static const char *const faults[] = {
		[BINARY_ABSENT] = "is missing",
		[BINARY_DIFFERENT] = "is missing: the one here is a different build",
		[BINARY_OTHER_INODE] =
			("is missing: it has no recorded build-id, and the one here is "
			 "not the file that was mapped"),
		[BINARY_UNREADABLE] = "cannot be read",
		[BINARY_HIDDEN] = "hides its addresses from this user (kernel.kptr_restrict)",
	};
	bool has_id = is_gnu_build_id(&warning->id);

	if (warning->kind == WARNING_DWO) {
		notify(notices, NOTICE_WARNING,
		       "%.300s lacks inlined frames, because its split DWARF (such as %.300s) is "
		       "missing or from another build; restore the .dwo files, or put their "
		       "package beside it as %.100s.dwp",
		       warning->path, dwo_of(warning), basename(warning->path));
		return;
	}
	notify(notices, NOTICE_WARNING, "%.800s%s%s%s %s", warning->path,
	       has_id ? " (build-id " : "", has_id ? describe_build_id(&warning->id).text : "",
	       has_id ? ")" : "",
	       warning->kind == WARNING_MISSING ? faults[warning->fault] : kinds[warning->kind]);
}

void symbol_warnings_send(struct symbol_warnings *warnings, const struct notices *notices)
{
	GUARD(&warnings->lock);
	ARRAY(const struct symbol_warning *) sorted = { 0 };
	bool has_missing = false, has_kernel = false;

	array_for (entry, &warnings->entries.entries)
		if (applies(&warnings->entries, entry->bytes) && !array_push(&sorted, entry->bytes))
			send_warning(notices, entry->bytes);
	array_sort(&sorted, compare_with_dwos);
	array_for (each, &sorted) {
		const struct symbol_warning *warning = *each;

		if (each == sorted.items || compare_warnings(each - 1, each) != 0)
			send_warning(notices, warning);
		has_missing |= warning->kind == WARNING_MISSING;
		has_kernel |= strcmp(warning->path, KERNEL_DSO_NAME) == 0;
	}
	if (has_missing)
		notify(notices, NOTICE_WARNING,
		       "to symbolize that code, give --symfs DIR with copies of the recorded "
		       "builds, %sor --debuginfod; or run `perfreel inject --symbols` where it "
		       "was recorded",
		       has_kernel ? "--vmlinux or --kallsyms for the kernel, " : "");
	array_free(&sorted);
}
