#include "symbol/debug_package.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/dir_list.h"
#include "base/file.h"
#include "symbol/content_id.h"
#include "symbol/store/section_cache.h"

#define DPKG_STATUS "/var/lib/dpkg/status"
#define DPKG_INFO "/var/lib/dpkg/info"

static bool has_line(const struct buffer *text, const char *line)
{
	char wanted[PATH_MAX + 2];
	int size = snprintf(wanted, sizeof wanted, "\n%s\n", line);

	return size < (int)sizeof wanted && memmem(text->data, text->size, wanted, size);
}

/* A package may list /lib/FILE for what the kernel calls /usr/lib/FILE. */
static bool lists_path(const char *list, const char *path, struct buffer *text)
{
	char list_path[PATH_MAX];

	snprintf(list_path, sizeof list_path, DPKG_INFO "/%s", list);
	text->size = 0;
	return read_file(AT_FDCWD, list_path, text) && text->size &&
	       (has_line(text, path) ||
		(starts_with(path, "/usr/") && has_line(text, path + strlen("/usr"))));
}

/* The list of PACKAGE is PACKAGE.list, or PACKAGE:ARCH.list. */
static bool put_dpkg_owner(struct buffer *b, const char *path)
{
	SCOPED_DIR_LIST lists = { 0 };
	SCOPED_BUFFER text = { 0 };

	if (!dir_list_read(&lists, AT_FDCWD, DPKG_INFO))
		return false;
	array_for (list, &lists.names) {
		if (!ends_with(*list, ".list") || !lists_path(*list, path, &text))
			continue;
		put_bytes(b, *list, MIN(strcspn(*list, ":"), strlen(*list) - strlen(".list")));
		break;
	}
	return !text.failed && !b->failed;
}

/* Reading every list takes longer than a small report, so the answer is cached until dpkg next
 * runs. An entry is the question, a NUL, and the package, which is "" if there is none. */
static const char *find_dpkg_owner(const char *path, const struct build_id *id,
				   struct buffer *entry)
{
	SCOPED_BUFFER question = { 0 };
	struct stat status;

	if (stat(DPKG_STATUS, &status) != 0)
		return "";
	put_format(&question, "%jd.%09ld %s%c", (intmax_t)status.st_mtim.tv_sec,
		   status.st_mtim.tv_nsec, path, 0);
	if (question.failed)
		return "";
	if (!section_cache_read_package(id, entry) || entry->size < question.size ||
	    memcmp(entry->data, question.data, question.size) != 0) {
		entry->size = 0;
		put_bytes(entry, question.data, question.size);
		if (put_dpkg_owner(entry, path))
			section_cache_write_package(id, entry);
	}
	const char *text = buffer_string(entry);

	return entry->failed ? "" : text + question.size;
}

/* Debian builds PACKAGE-dbgsym automatically, except for the few that have a -dbg of their own. */
static void put_debian_advice(struct buffer *b, const char *package)
{
	const char *python = package + (starts_with(package, "lib") ? strlen("lib") : 0);

	if (strcmp(package, "libc6") == 0 || strcmp(package, "libc-bin") == 0)
		put_text(b, "install libc6-dbg");
	else if (fnmatch("python3.[0-9]*", python, 0) == 0)
		put_format(b, "install %.*s-dbg", (int)strcspn(python, "-"), python);
	else if (fnmatch("openjdk-*-j*", package, 0) == 0)
		put_format(b, "install %.*s-dbg", (int)(strstr(package, "-j") - package), package);
	else
		put_format(b, "install %s-dbgsym from the distribution's debug archive", package);
}

static bool has_rpm_database(void)
{
	return access("/var/lib/rpm", F_OK) == 0 || access("/usr/lib/sysimage/rpm", F_OK) == 0;
}

bool put_debug_package_advice(struct buffer *b, const char *path, const struct build_id *id)
{
	SCOPED_CLOSE int fd = open_regular(AT_FDCWD, path, 0);
	SCOPED_BUFFER entry = { 0 };

	/* The packages here say nothing about a container's binary, or about an older version. */
	if (fd < 0 || !file_has_id(fd, id))
		return false;
	const char *package = find_dpkg_owner(path, id, &entry);

	if (*package) {
		put_debian_advice(b, package);
		return true;
	}
	if (!has_rpm_database() || !starts_with(path, "/usr/") || starts_with(path, "/usr/local/"))
		return false;
	put_format(b, "run `dnf debuginfo-install $(rpm -qf %s)`", path);
	return true;
}
