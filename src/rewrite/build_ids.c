#include "rewrite/build_ids.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/utsname.h>

#include "base/file.h"
#include "base/kernel_names.h"
#include "symbol/identity.h"

/* A recording without the feature, such as one from a killed perf, is assumed to be local. */
static bool matches_this_machine(const struct metadata *metadata, enum feature feature)
{
	const char *theirs = metadata_string(metadata, feature);
	struct utsname ours;

	return !theirs ||
	       (uname(&ours) == 0 &&
		strcmp(theirs, feature == FEATURE_ARCH ? ours.machine : ours.release) == 0);
}

/* Storing the build-id of a replaced file would make the wrong symbols look valid. */
static bool was_replaced(const struct build_id_finder *f, int fd, const struct mmap_record *mmap)
{
	const struct inode_id inode = { mmap->major, mmap->minor, mmap->inode, mmap->generation };
	struct stat status;

	if (mmap->inode && metadata_is_from_this_host(f->metadata))
		return !file_is_same_inode(fd, &inode);
	return mmap->inode && fstat(fd, &status) == 0 &&
	       status.st_dev == makedev(mmap->major, mmap->minor) &&
	       !file_is_inode(fd, mmap->inode, mmap->generation);
}

static bool look_up_build_id(const struct build_id_finder *f, const struct mmap_record *mmap,
			     struct build_id_record *entry)
{
	bool is_vdso = strcmp(entry->path, "[vdso]") == 0;

	if (!matches_this_machine(f->metadata, FEATURE_ARCH))
		return false;
	if (entry->cpumode == PERF_RECORD_MISC_USER && !is_vdso) {
		SCOPED_CLOSE int fd = open_regular(AT_FDCWD, entry->path, 0);

		return fd >= 0 && !was_replaced(f, fd, mmap) &&
		       build_id_of_file(fd, &entry->build_id);
	}
	if (!matches_this_machine(f->metadata, FEATURE_OSRELEASE))
		return false;
	if (is_vdso)
		return build_id_of_vdso(&entry->build_id);
	return strcmp(entry->path, KERNEL_DSO_NAME) == 0
		       ? build_id_of_kernel(&entry->build_id)
		       : build_id_of_module(kernel_module_name_of(entry->path).text,
					    &entry->build_id);
}

static bool is_binary(const struct mmap_record *mmap, uint16_t cpumode)
{
	if (cpumode == PERF_RECORD_MISC_KERNEL)
		return *mmap->path == '/' || *mmap->path == '[';
	if (cpumode != PERF_RECORD_MISC_USER || !(mmap->protection & PROT_EXEC))
		return false;
	/* A vdso below 4 GiB belongs to a 32-bit process, and differs from ours. */
	return strcmp(mmap->path, "[vdso]") == 0 ? mmap->start > UINT32_MAX
						 : mmap->path[0] == '/' && mmap->path[1] != '/';
}

static bool add_listed_paths(struct build_id_finder *f, struct reel_error *err)
{
	for (; f->listed < f->metadata->build_ids.count; f->listed++)
		if (!intern_string(&f->paths, f->metadata->build_ids.items[f->listed].path))
			return fail_no_memory(err);
	return true;
}

bool find_build_id(struct build_id_finder *f, const struct record *record, struct reel_error *err)
{
	uint16_t cpumode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
	struct mmap_record mmap;

	if (!mmap_decode(record, &mmap) || !is_binary(&mmap, cpumode) ||
	    is_content_id(&mmap.build_id) || strlen(mmap.path) >= PATH_MAX)
		return true;
	if (!add_listed_paths(f, err))
		return false;

	size_t known = f->paths.entries.count;
	struct build_id_record entry = {
		.pid = -1,
		.cpumode = cpumode,
		.build_id = mmap.build_id,
		.path = mmap_path_is_kernel_image(mmap.path) ? KERNEL_DSO_NAME : mmap.path,
	};
	if (!intern_string(&f->paths, entry.path))
		return fail_no_memory(err);
	if (f->paths.entries.count == known)
		return true;
	if (entry.build_id.size || look_up_build_id(f, &mmap, &entry))
		return copier_add_build_id(f->copier, &entry, err);
	f->missing++;
	notify(&f->notices, NOTICE_DETAIL, "no build-id for %s", entry.path);
	return true;
}

void warn_of_missing_build_ids(const struct build_id_finder *f)
{
	if (f->missing)
		notify(&f->notices, NOTICE_WARNING,
		       "no build-id for %zu of the binaries: they have none, or are missing or "
		       "changed "
		       "on this machine; -v lists them",
		       f->missing);
}

void build_id_finder_free(struct build_id_finder *f)
{
	intern_free(&f->paths);
}
