#include "symbol/identity.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include "base/file.h"
#include "symbol/elf/elf_file.h"

bool build_id_of_file(int fd, struct build_id *id)
{
	SCOPED_ELF elf;

	*id = (struct build_id){ 0 };
	return elf_read(&elf, fd) && elf_build_id(&elf, id);
}

bool file_is_inode(int fd, uint64_t inode, uint64_t generation)
{
	struct stat status;
	long present = 0;

	return fstat(fd, &status) == 0 && status.st_ino == inode &&
	       (!generation || ioctl(fd, FS_IOC_GETVERSION, &present) != 0 ||
		(uint32_t)present == generation);
}

bool file_is_same_inode(int fd, const struct inode_id *id)
{
	struct statfs filesystem;
	struct stat status;
	long generation = 0;

	if (fstat(fd, &status) != 0 || fstatfs(fd, &filesystem) != 0)
		return false;
	/* With xino, the high bits say which layer the file is in. */
	if (filesystem.f_type == OVERLAYFS_SUPER_MAGIC)
		return (uint32_t)status.st_ino == (uint32_t)id->inode;
	if (status.st_ino != id->inode)
		return false;
	/* A generation is the better test, because a reboot can renumber the devices. */
	if (id->generation && ioctl(fd, FS_IOC_GETVERSION, &generation) == 0)
		return (uint32_t)generation == id->generation;
	/* On btrfs, stat() gives a device for each subvolume, which no mapping shows. */
	return status.st_dev == makedev(id->major, id->minor) ||
	       (uint32_t)filesystem.f_type == BTRFS_SUPER_MAGIC;
}

static bool stamp_from_status(bool ok, const struct stat *status, struct file_stamp *stamp)
{
	*stamp = !ok ? (struct file_stamp){ 0 }
		     : (struct file_stamp){ .device = status->st_dev,
					    .inode = status->st_ino,
					    .size = status->st_size,
					    .mtime = status->st_mtim.tv_sec,
					    .mtime_ns = status->st_mtim.tv_nsec };
	return ok;
}

bool file_stamp_of_fd(int fd, struct file_stamp *stamp)
{
	struct stat status;

	return stamp_from_status(fstat(fd, &status) == 0, &status, stamp);
}

bool file_stamp_of_path(const char *path, struct file_stamp *stamp)
{
	struct stat status;

	return stamp_from_status(stat(path, &status) == 0, &status, stamp);
}

static bool build_id_in_notes_file(const char *path, struct build_id *id)
{
	SCOPED_BUFFER notes = { 0 };

	*id = (struct build_id){ 0 };
	return read_file(AT_FDCWD, path, &notes) &&
	       build_id_in_notes(cursor_over(notes.data, notes.size, false), 4, id);
}

bool build_id_of_kernel(struct build_id *id)
{
	return build_id_in_notes_file("/sys/kernel/notes", id);
}

bool build_id_of_module(const char *name, struct build_id *id)
{
	char path[PATH_MAX];

	snprintf(path, sizeof path, "/sys/module/%s/notes/.note.gnu.build-id", name);
	return build_id_in_notes_file(path, id);
}

int open_own_vdso(void)
{
	const Elf64_Ehdr *image = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);

	if (!image)
		return -1;
	/* The section headers end the image. */
	SCOPED_CLOSE int fd = memfd_create("vdso", MFD_CLOEXEC);
	if (fd < 0 || !write_all(fd, image, image->e_shoff + image->e_shnum * image->e_shentsize))
		return -1;
	return move_fd(&fd);
}

bool build_id_of_vdso(struct build_id *id)
{
	SCOPED_CLOSE int fd = open_own_vdso();

	return build_id_of_file(fd, id);
}
