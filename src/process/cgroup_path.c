#include "process/cgroup_path.h"

#include <stdio.h>

#include "base/common.h"

#define HEX_DIGITS "0123456789abcdef"

/* A static pod has a hash for its UID. */
enum { UUID_LENGTH = 36, STATIC_POD_UID_LENGTH = 32 };

/* Returns where a runtime's id begins, if the name is [PREFIX{-:_}]ID[.scope|.slice]; else NULL. */
static const char *find_id(const char *name)
{
	size_t length = strlen(name);

	if (ends_with(name, ".scope") || ends_with(name, ".slice"))
		length -= strlen(".scope");
	if (length < CONTAINER_ID_LENGTH)
		return NULL;
	const char *id = name + length - CONTAINER_ID_LENGTH;

	return strspn(id, HEX_DIGITS) == CONTAINER_ID_LENGTH &&
			       (id == name || strchr("-:_", id[-1]))
		       ? id
		       : NULL;
}

/* With cgroupfs a runtime writes ID, crio-ID or libpod-ID; with systemd, RUNTIME-ID.scope; and with
 * a mix of the two, SLICE:RUNTIME:ID. A monitor, conmon, runs beside its container and not in it.
 */
static void parse_runtime_id(const char *name, bool is_podman_child, struct cgroup_names *names)
{
	const char *id = find_id(name);

	if (!id || strstr(name, "conmon-"))
		return;
	bool is_pod = strstr(name, "libpod_pod_") || (is_podman_child && id == name);

	if (is_pod || !ends_with(name, ".slice"))
		snprintf(is_pod ? names->pod : names->container, sizeof names->container, "%s", id);
}

/* The kubelet writes podUID, or kubepods[-QOS]-podUID.slice with underscores for the UID's dashes.
 */
static void parse_pod_uid(const char *name, struct cgroup_names *names)
{
	for (const char *at = name; (at = strstr(at, "pod")); at++) {
		const char *uid = at + strlen("pod");
		size_t length = strspn(uid, HEX_DIGITS "-_");

		if ((at > name && at[-1] != '-') || (uid[length] && uid[length] != '.') ||
		    (length != UUID_LENGTH && length != STATIC_POD_UID_LENGTH))
			continue;
		for (size_t i = 0; i < length; i++)
			names->pod[i] = uid[i] == '_' ? '-' : uid[i];
		names->pod[length] = 0;
	}
}

/* systemd puts an underscore before a name that could be one of the kernel's files. The \xNN
 * escapes are part of a unit's name. */
static void parse_unit(const char *name, struct cgroup_names *names)
{
	static const char *const types[] = { ".service", ".scope", ".socket", ".mount", ".swap" };

	name += *name == '_';
	for (size_t i = 0; i < ARRAY_SIZE(types); i++)
		if (ends_with(name, types[i]) && strcmp(name, types[i]) != 0)
			snprintf(names->unit, sizeof names->unit, "%s", name);
}

void cgroup_path_parse(const char *path, struct cgroup_names *names)
{
	char name[NAME_MAX + 1] = "";

	*names = (struct cgroup_names){ 0 };
	for (size_t length; (length = strcspn(path += strspn(path, "/"), "/")); path += length) {
		bool is_podman_child = strcmp(name, "libpod_parent") == 0;

		snprintf(name, sizeof name, "%.*s", length > NAME_MAX ? 0 : (int)length, path);
		parse_runtime_id(name, is_podman_child, names);
		parse_pod_uid(name, names);
		parse_unit(name, names);
	}
}
