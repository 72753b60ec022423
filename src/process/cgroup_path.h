/* What container runtimes and systemd write into the path of a cgroup. */
#pragma once

#include <limits.h>

enum { CONTAINER_ID_LENGTH = 64 };

/* Each is empty if the path has none. Where they nest, the innermost counts. */
struct cgroup_names {
	char container[CONTAINER_ID_LENGTH + 1]; /* the whole id, in hex */
	char pod[CONTAINER_ID_LENGTH + 1];	 /* Kubernetes' UID, or Podman's id */
	char unit[NAME_MAX + 1];		 /* as systemctl spells it; never a slice */
};

void cgroup_path_parse(const char *path, struct cgroup_names *names);
