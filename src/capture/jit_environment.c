#include "capture/jit_environment.h"

#include <unistd.h>

#include "base/buffer.h"

struct jit_setting {
	const char *variable, *value;
	const char *alias;   /* another name by which the user may have set it */
	bool is_option_list; /* the user's value is added to, where any other is left alone */
};

static const struct jit_setting settings[] = {
	{ "NODE_OPTIONS", "--perf-basic-prof --interpreted-frames-native-stack",
	  .is_option_list = true },
	/* A JVM before 16 has no DumpPerfMapAtExit, and would refuse to start. */
	{ "JAVA_TOOL_OPTIONS",
	  "-XX:+IgnoreUnrecognizedVMOptions -XX:+PreserveFramePointer "
	  "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit",
	  .is_option_list = true },
	{ "PYTHONPERFSUPPORT", "1", .alias = "PYTHON_PERF_JIT_SUPPORT" },
	{ "DOTNET_PerfMapEnabled", "1", .alias = "COMPlus_PerfMapEnabled" },
	/* Precompiled code is in PE files, which neither the map nor any CFI describes. */
	{ "DOTNET_ReadyToRun", "0", .alias = "COMPlus_ReadyToRun" },
};

static char **find_entry(const struct jit_environment *environment, const char *variable)
{
	array_for (entry, &environment->entries)
		if (variable && starts_with(*entry, variable) && (*entry)[strlen(variable)] == '=')
			return entry;
	return NULL;
}

static bool add_setting(struct jit_environment *environment, const struct jit_setting *setting,
			const struct notices *notices)
{
	char **entry = find_entry(environment, setting->variable)
			       ?: find_entry(environment, setting->alias);
	const char *own = entry ? strchr(*entry, '=') + 1 : "";
	SCOPED_BUFFER text = { 0 };

	if (*own && (!setting->is_option_list || strstr(own, setting->value))) {
		notify(notices, NOTICE_DETAIL, "--jit keeps %s", *entry);
		return true;
	}
	/* Of two options that conflict, the later one wins. */
	put_format(&text, "%s=%s%s%s", setting->variable, setting->value, *own ? " " : "", own);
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
	for (size_t i = 0; ok && i < ARRAY_SIZE(settings); i++)
		ok = add_setting(environment, &settings[i], notices);
	return (ok && array_push(&environment->entries, NULL)) || fail_no_memory(err);
}

void jit_environment_free(struct jit_environment *environment)
{
	array_free(&environment->entries);
	arena_free(&environment->strings);
}
