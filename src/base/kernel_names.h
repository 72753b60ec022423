/* The names that perf.data gives to the kernel image, kernel modules, the vdso and jitdumps. */
#pragma once

#include <limits.h>
#include <stdio.h>

#include "base/common.h"

#define KERNEL_DSO_NAME "[kernel.kallsyms]"

#define VDSO_NAME "[vdso]"
/* The kernel has one name for both, but perf lists the build-id of the 32-bit one under this. */
#define COMPAT_VDSO_NAME "[vdso32]"

/* Only a 32-bit process maps its vdso below 4 GiB. */
static inline bool is_compat_vdso(const char *path, uint64_t start)
{
	return start <= UINT32_MAX && strcmp(path, VDSO_NAME) == 0;
}

/* Whether a kernel MMAP record maps the image. Its path is KERNEL_DSO_NAME followed by the symbol
 * that its pgoff refers to, as in "[kernel.kallsyms]_text". */
static inline bool mmap_path_is_kernel_image(const char *path)
{
	return strncmp(path, KERNEL_DSO_NAME, strlen(KERNEL_DSO_NAME) - 1) == 0;
}

/* Whether the path is that of a module's file, compressed or not. */
static inline bool path_is_kernel_module(const char *path)
{
	return strstr(strrchr(path, '/') ?: path, ".ko");
}

/* Whether a build-id entry with cpumode PERF_RECORD_MISC_KERNEL describes the image. perf lists
 * the image under the path of a vmlinux file if it has found one. */
static inline bool build_id_path_is_kernel_image(const char *path)
{
	return path[0] == '[' ? mmap_path_is_kernel_image(path) : !path_is_kernel_module(path);
}

/* Whether the path is a jit-PID.dump, which a runtime maps in order to announce it. */
static inline bool path_is_jitdump(const char *path)
{
	const char *name = strrchr(path, '/');

	return name && starts_with(name, "/jit-") && name[5] >= '0' && name[5] <= '9' &&
	       ends_with(name, ".dump");
}

struct kernel_module_name {
	char text[NAME_MAX];
};

/* The name in /proc/modules: "/lib/modules/.../snd-hda.ko.xz" and "[snd_hda]" give "snd_hda". */
static inline struct kernel_module_name kernel_module_name_of(const char *path)
{
	const char *slash = strrchr(path, '/');
	const char *start = slash ? slash + 1 : path + (path[0] == '[');
	const char *end = strstr(start, ".ko") ?: strchrnul(start, ']');
	struct kernel_module_name name;

	snprintf(name.text, sizeof name.text, "%.*s", (int)(end - start), start);
	for (char *dash = name.text; (dash = strchr(dash, '-'));)
		*dash = '_';
	return name;
}
