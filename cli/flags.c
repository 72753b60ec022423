#include "flags.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/output_file.h"
#include "base/system.h"
#include "base/units.h"
#include "base/wall_time.h"
#include "help.h"
#include "message.h"
#include "stream/write/compressor.h"

bool set_true(void *field, UNUSED const char *value, UNUSED struct reel_error *err)
{
	*(bool *)field = true;
	return true;
}

bool set_false(void *field, UNUSED const char *value, UNUSED struct reel_error *err)
{
	*(bool *)field = false;
	return true;
}

bool set_text(void *field, const char *value, UNUSED struct reel_error *err)
{
	*(const char **)field = value ?: "";
	return true;
}

/* Check /dev/fd/N now: later, an fd that we did not inherit could be one of our own files. */
bool set_output(void *field, const char *value, struct reel_error *err)
{
	return check_fd_path(value, err) && set_text(field, value, err);
}

bool add_text(void *field, const char *value, struct reel_error *err)
{
	return array_push((string_list *)field, value) || fail_no_memory(err);
}

bool count_up(void *field, UNUSED const char *value, UNUSED struct reel_error *err)
{
	++*(unsigned *)field;
	return true;
}

bool set_unsigned(void *field, const char *value, struct reel_error *err)
{
	uint64_t number;

	if (!parse_number(value, 0, INT_MAX, &number, err))
		return false;
	*(unsigned *)field = number;
	return true;
}

bool set_u64(void *field, const char *value, struct reel_error *err)
{
	return parse_number(value, 0, UINT64_MAX, field, err);
}

bool set_size(void *field, const char *value, struct reel_error *err)
{
	return parse_size(value, field, err);
}

bool set_duration(void *field, const char *value, struct reel_error *err)
{
	return parse_duration(value, field, err);
}

/* All flags count from one moment, so that '--old-until -5m --new-since -5m' leaves no gap. */
bool set_wall_time(void *field, const char *value, struct reel_error *err)
{
	static uint64_t now;

	now = now ?: clock_ns(CLOCK_REALTIME);
	return parse_wall_time(value, now, field, err);
}

bool set_percent(void *field, const char *value, struct reel_error *err)
{
	char *end;
	double percent = strtod(value, &end);

	if (end == value || end[*end == '%'] || !isfinite(percent) || percent < 0)
		return fail(err, REEL_INVALID, "'%s' is not a percentage, such as 0.5", value);
	*(double *)field = percent;
	return true;
}

bool set_level(void *field, const char *value, struct reel_error *err)
{
	uint64_t level = MIN_LEVEL;

	if (value && !parse_number(value, MIN_LEVEL, MAX_LEVEL, &level, err))
		return advise(err, "levels range from %d (fastest) to %d (smallest)", MIN_LEVEL,
			      MAX_LEVEL);
	*(int *)field = level;
	return true;
}

bool add_int_list(void *field, const char *value, struct reel_error *err)
{
	return parse_int_list(value, field, err);
}

bool accept_always(UNUSED void *field, UNUSED const char *value, UNUSED struct reel_error *err)
{
	return true;
}

struct flag_parser {
	const struct command *command;
	char *options;
	char **next; /* the next unread argument */
};

struct flag_match {
	const struct flag *flag;
	void *field;
	bool negated;
};

#define FOR_EACH_FLAG(group, each, command)                                                   \
	for (const struct flag_group *(group) = (command)->groups; (group) && (group)->flags; \
	     (group)++)                                                                       \
		for (const struct flag *(each) = (group)->flags; (each)->set; (each)++)

static bool is_boolean(const struct flag *flag)
{
	return flag->set == set_true || flag->set == set_false;
}

static bool is_unsupported(const struct command *command, const char *spelling)
{
	size_t length = strlen(spelling);

	for (const char *at = command->absent; at && *at; at += *at == ' ') {
		size_t word = strcspn(at, " ");

		if (word == length && memcmp(at, spelling, length) == 0)
			return true;
		at += word;
	}
	return false;
}

static bool fail_unknown(const struct command *command, const char *spelling,
			 struct reel_error *err)
{
	struct suggestion nearest = { .word = spelling + 2 };

	if (is_unsupported(command, spelling))
		return fail(err, REEL_INVALID, "perf's %s is not supported by perfreel %s",
			    spelling, command->name);
	fail(err, REEL_INVALID, "unknown flag %s", spelling);
	FOR_EACH_FLAG (group, flag, command)
		if (flag->name && *nearest.word)
			suggest(&nearest, flag->name);
	return *nearest.best ? advise(err, "did you mean --%s?", nearest.best) : false;
}

static bool are_opposites(const char *name, const char *other)
{
	return (starts_with(name, "no-") && strcmp(name + 3, other) == 0) ||
	       (starts_with(other, "no-") && strcmp(other + 3, name) == 0);
}

/* Matches the exact name, or else the negation of a boolean flag, or else a unique prefix. */
static bool find_long(const struct flag_parser *p, const char *spelling, struct flag_match *found,
		      struct reel_error *err)
{
	const char *name = spelling + 2;
	struct flag_match opposite = { 0 }, longer[2] = { 0 };

	FOR_EACH_FLAG (group, flag, p->command) {
		struct flag_match match = {
			.flag = flag,
			.field = p->options + group->offset + flag->offset,
		};

		if (!flag->name)
			continue;
		if (strcmp(flag->name, name) == 0) {
			*found = match;
			return true;
		}
		if (is_boolean(flag) && are_opposites(flag->name, name))
			opposite = (struct flag_match){
				.flag = flag,
				.field = match.field,
				.negated = true,
			};
		else if (starts_with(flag->name, name))
			longer[longer[0].flag != NULL] = match;
	}
	*found = opposite.flag ? opposite : longer[0];
	if (!found->flag || is_unsupported(p->command, spelling))
		return fail_unknown(p->command, spelling, err);
	if (!opposite.flag && longer[1].flag)
		return fail(err, REEL_INVALID, "%s is ambiguous: it could be --%s or --%s",
			    spelling, longer[0].flag->name, longer[1].flag->name);
	return true;
}

static bool apply(struct flag_parser *p, struct flag_match match, const char *spelling,
		  const char *value, struct reel_error *err)
{
	const struct flag *flag = match.flag;

	if (value && !flag->value)
		return fail(err, REEL_INVALID, "%s takes no value", spelling);
	if (!value && flag->value && *flag->value != '[') {
		if (!*p->next)
			return fail(err, REEL_INVALID, "%s needs a value: %s", spelling,
				    flag->value);
		value = *p->next++;
	}
	if (!flag->set(match.field, value, err)) {
		error_prefix(err, "%s", spelling);
		return false;
	}
	if (match.negated)
		*(bool *)match.field ^= true;
	return true;
}

static _Noreturn void exit_with_help(const struct command *command)
{
	print_command_help(command);
	exit(0);
}

static bool parse_long(struct flag_parser *p, const char *word, struct reel_error *err)
{
	const char *equals = strchr(word, '=');
	char spelling[64];
	struct flag_match match;

	if (strcmp(word, "--help") == 0)
		exit_with_help(p->command);
	snprintf(spelling, sizeof spelling, "%.*s", (int)strcspn(word, "="), word);
	return find_long(p, spelling, &match, err) &&
	       apply(p, match, spelling, equals ? equals + 1 : NULL, err);
}

static bool parse_letters(struct flag_parser *p, const char *letters, struct reel_error *err)
{
	for (; *letters; letters++) {
		const char spelling[] = { '-', *letters, 0 };
		struct flag_match match = { 0 };

		FOR_EACH_FLAG (group, flag, p->command)
			if (flag->letter == *letters)
				match = (struct flag_match){
					.flag = flag,
					.field = p->options + group->offset + flag->offset,
				};
		if (!match.flag && *letters == 'h')
			exit_with_help(p->command);
		if (!match.flag)
			return fail_unknown(p->command, spelling, err);
		if (match.flag->value && letters[1])
			return apply(p, match, spelling, letters + 1, err);
		if (!apply(p, match, spelling, NULL, err))
			return false;
	}
	return true;
}

int parse_flags(const struct command *command, int argc, char **argv, void *options)
{
	struct flag_parser p = { .command = command, .options = options, .next = argv + 1 };
	struct reel_error err;
	bool in_flags = true;
	int operands = 0;

	while (p.next < argv + argc) {
		char *word = *p.next++;

		if (!in_flags || word[0] != '-' || !word[1]) {
			argv[operands++] = word;
			in_flags &= !command->operand_ends_flags;
		} else if (strcmp(word, "--") == 0) {
			in_flags = false;
		} else if (!(word[1] == '-' ? parse_long(&p, word, &err)
					    : parse_letters(&p, word + 1, &err))) {
			if (!*err.advice)
				advise(&err, "see 'perfreel %s --help'", command->name);
			/* _exit skips the leak checker, since the options may own memory by now. */
			_exit(report_error(&err));
		}
	}
	argv[operands] = NULL;
	return operands;
}

void parse_only_flags(const struct command *command, int argc, char **argv, void *options)
{
	struct reel_error err;

	if (parse_flags(command, argc, argv, options) == 0)
		return;
	fail(&err, REEL_INVALID, "unexpected argument '%s'", argv[0]);
	advise(&err, "usage: perfreel %s %s", command->name, command->usage);
	_exit(report_error(&err));
}

const char *input_path(const char *given)
{
	struct stat status;

	if (given)
		return given;
	return fstat(STDIN_FILENO, &status) == 0 && S_ISFIFO(status.st_mode) ? "-" : "perf.data";
}
