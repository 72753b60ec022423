#include "capture/source/proc.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/file.h"

bool task_exists(struct task_id task)
{
	return syscall(SYS_tgkill, task.pid, task.tid, 0) == 0 || errno != ESRCH;
}

bool proc_shows_our_pids(void)
{
	char pid[16] = "";

	return readlink("/proc/self", pid, sizeof pid - 1) > 0 && strtol(pid, NULL, 10) == getpid();
}

uint64_t take_proc_field(char **text, int base)
{
	uint64_t value = strtoull(*text, text, base);

	*text += **text != 0;
	return value;
}

/* Parses a line of /proc/PID/maps: START-END rwxp OFFSET MAJOR:MINOR INODE PATH. */
static bool parse_vma(char *line, struct mmap_record *vma)
{
	vma->start = take_proc_field(&line, 16);
	vma->length = take_proc_field(&line, 16) - vma->start;
	if (strlen(line) < 5)
		return false;
	vma->protection = (line[0] == 'r' ? PROT_READ : 0) | (line[1] == 'w' ? PROT_WRITE : 0) |
			  (line[2] == 'x' ? PROT_EXEC : 0);
	vma->flags = line[3] == 's' ? MAP_SHARED : MAP_PRIVATE;
	line += 5;
	vma->file_offset = take_proc_field(&line, 16);
	vma->major = take_proc_field(&line, 16);
	vma->minor = take_proc_field(&line, 16);
	vma->inode = take_proc_field(&line, 10);
	line += strspn(line, " ");
	vma->path = *line && !starts_with(line, "[anon:") ? line : "//anon";
	return strlen(line) < 8 * KIB;
}

bool proc_visit_maps(struct task_id task, vma_visitor *visit, void *context)
{
	SCOPED_BUFFER storage = { 0 };
	char path[48];

	snprintf(path, sizeof path, "/proc/%d/task/%d/maps", task.pid, task.tid);
	errno = 0;
	if (!read_file(AT_FDCWD, path, &storage) || !*buffer_string(&storage))
		return false;
	for (char *text = (char *)storage.data, *line; (line = strsep(&text, "\n"));) {
		struct mmap_record vma = { .pid = task.pid, .tid = task.pid };

		if (parse_vma(line, &vma))
			visit(context, &vma);
	}
	return true;
}
