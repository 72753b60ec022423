/* The list of binaries that were needed and not found. */
#include "base/kernel_names.h"
#include "symbol/embedded/foreign.h"
#include "symbol/registry.h"

static int compare_missing(const void *left, const void *right)
{
	const struct missing_binary *a = left, *b = right;
	int order = strcmp(a->path, b->path);

	return order ? order
		     : memcmp(a->build_id.bytes, b->build_id.bytes, sizeof a->build_id.bytes);
}

/* Names such as [vsyscall] and //anon stand for no file, so none is missing. */
static bool is_missing(const struct binary *binary)
{
	return binary && (binary->loaded & (PART_LAYOUT | PART_SYMBOLS)) && binary->fault &&
	       !binary_has_foreign_symbols(binary) &&
	       (binary->kind != BINARY_FILE || (binary->path[0] != '[' && binary->path[1] != '/'));
}

bool binaries_missing(struct binaries *binaries, missing_list *list, struct reel_error *err)
{
	GUARD(&binaries->lock);

	array_for (entry, &binaries->list) {
		const struct binary *binary = *entry;

		if (!is_missing(binary))
			continue;
		struct missing_binary missing = {
			.path = binary->kind == BINARY_KERNEL ? KERNEL_DSO_NAME : binary->path,
			.build_id = binary->recorded_id,
			.fault = binary->fault,
		};
		if (!array_push(list, missing))
			return fail_no_memory(err);
	}
	array_sort(list, compare_missing);
	return true;
}

static void warn_of(const struct notices *notices, const struct missing_binary *missing)
{
	static const char *const reasons[] = {
		[BINARY_ABSENT] = "is missing",
		[BINARY_DIFFERENT] = "is missing: the one here is a different build",
		[BINARY_UNREADABLE] = "cannot be read",
		[BINARY_HIDDEN] = "hides its addresses from this user (kernel.kptr_restrict)",
	};
	bool has_id = missing->build_id.size;

	notify(notices, NOTICE_WARNING, "%.800s%s%s%s %s", missing->path,
	       has_id ? " (build-id " : "", describe_build_id(&missing->build_id).text,
	       has_id ? ")" : "", reasons[missing->fault]);
}

static void warn_of_doubtful(struct binaries *binaries)
{
	GUARD(&binaries->lock);

	array_for (binary, &binaries->list)
		if (*binary && ((*binary)->loaded & PART_LAYOUT) && (*binary)->is_doubtful)
			notify(&binaries->options.notices, NOTICE_WARNING,
			       "%.800s is newer than the recording, which has no build-id for it; "
			       "if "
			       "it was rebuilt, its names are wrong",
			       (*binary)->path);
}

void binaries_warn_of_missing(struct binaries *binaries)
{
	const struct notices *notices = &binaries->options.notices;
	missing_list list = { 0 };
	struct reel_error err;
	bool has_kernel = false;

	warn_of_doubtful(binaries);
	binaries_missing(binaries, &list, &err);
	array_for (missing, &list) {
		warn_of(notices, missing);
		has_kernel |= strcmp(missing->path, KERNEL_DSO_NAME) == 0;
	}
	if (list.count)
		notify(notices, NOTICE_WARNING,
		       "to name that code, give --symfs DIR with copies of the recorded builds, "
		       "%sor "
		       "--debuginfod; or run `perfreel inject --symbols` where it was recorded",
		       has_kernel ? "--vmlinux or --kallsyms for the kernel, " : "");
	array_free(&list);
}
