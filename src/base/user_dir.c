#include "base/user_dir.h"

#include <errno.h>
#include <limits.h>
#include <pwd.h>
#include <stdio.h>
#include <sys/stat.h>

/* Whether the path, or its nearest existing ancestor, is owned by this user or by root. */
static bool is_trusted_path(const char *path)
{
	char existing[PATH_MAX];
	struct stat status;

	snprintf(existing, sizeof existing, "%s", path);
	while (stat(existing, &status) != 0) {
		char *slash = strrchr(existing, '/');

		if (slash == existing)
			return true;
		*slash = 0;
	}
	return status.st_uid == geteuid() || status.st_uid == 0;
}

/* Under sudo, HOME may still be the invoking user's. Root must not leave files there, nor trust the
 * files that it finds there. */
bool find_user_dir(const char *variable, const char *in_home, char *path, size_t size)
{
	const char *given = secure_getenv(variable), *home = secure_getenv("HOME");
	struct passwd entry, *user = NULL;
	char strings[4 * KIB];

	path[0] = 0;
	if (given && given[0] == '/')
		snprintf(path, size, "%s", given);
	else if (home && home[0] == '/')
		snprintf(path, size, "%s/%s", home, in_home);
	if (path[0] && is_trusted_path(path))
		return true;
	getpwuid_r(geteuid(), &entry, strings, sizeof strings, &user);
	if (user)
		snprintf(path, size, "%s/%s", user->pw_dir, in_home);
	return user;
}

bool make_dirs(const char *path, mode_t mode)
{
	SCOPED_FREE char *parent = strdup(path);

	for (char *slash = parent; slash && *slash && (slash = strchr(slash + 1, '/'));) {
		*slash = 0;
		mkdir(parent, mode);
		*slash = '/';
	}
	return mkdir(path, mode) == 0 || errno == EEXIST;
}
