#include "capture/jit_environment.h"

#include <unistd.h>

#include "base/buffer.h"
#include "symbol/jit/runtime.h"

static char **find_entry(const struct jit_environment *environment, const char *variable)
{
	array_for (entry, &environment->entries)
		if (starts_with(*entry, variable) && (*entry)[strlen(variable)] == '=')
			return entry;
	return NULL;
}

static bool add_runtime(struct jit_environment *environment, const struct jit_runtime_info *runtime,
			const struct notices *notices)
{
	char **entry = find_entry(environment, runtime->variable);
	const char *own = entry ? *entry + strlen(runtime->variable) + 1 : "";
	SCOPED_BUFFER text = { 0 };

	if (*own && (!runtime->is_option_list || strstr(own, runtime->value))) {
		notify(notices, NOTICE_DETAIL, "--jit keeps %s", *entry);
		return true;
	}
	/* Of two options that conflict, the later one wins. */
	put_format(&text, "%s=%s%s%s", runtime->variable, runtime->value, *own ? " " : "", own);
	char *made = text.failed ? NULL : arena_copy(&environment->strings, text.data, text.size);

	if (!made)
		return false;
	notify(notices, NOTICE_DETAIL, "--jit sets %s", made);
	if (entry)
		*entry = made;
	return entry || array_push(&environment->entries, made);
}

bool jit_environment_make(struct jit_environment *environment, const struct notices *notices,
			  struct reel_error *err)
{
	bool ok = true;

	for (char **entry = environ; ok && entry && *entry; entry++)
		ok = array_push(&environment->entries, *entry);
	for (enum jit_runtime runtime = RUNTIME_UNKNOWN + 1; ok && runtime < RUNTIME_COUNT;
	     runtime++)
		ok = add_runtime(environment, &jit_runtimes[runtime], notices);
	return (ok && array_push(&environment->entries, NULL)) || fail_no_memory(err);
}

void jit_environment_free(struct jit_environment *environment)
{
	array_free(&environment->entries);
	arena_free(&environment->strings);
}
