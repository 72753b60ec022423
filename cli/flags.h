/* perf-style flag parsing. A command's flag tables drive both its parsing and its help. */
#pragma once

#include "base/array.h"
#include "base/error.h"

typedef ARRAY(const char *) string_list;

/* Stores a flag's value into its field. The value is NULL if none was given. */
typedef bool flag_setter(void *field, const char *value, struct reel_error *err);

struct flag {
	char letter;	  /* or 0 */
	const char *name; /* or NULL */
	/* NULL if it takes no value. "FILE" is required. "[N]" is optional, and must be attached:
	 * -z3, --level=3. */
	const char *value;
	flag_setter *set;
	size_t offset; /* of the field in its group's struct */
	const char *help;
};

/* Flags that fill one struct, which is at `offset` in the command's options. */
struct flag_group {
	const char *title;	  /* NULL continues the previous group's section */
	const struct flag *flags; /* ends with { 0 } */
	size_t offset;
};

/* These set a bool. A flag that uses one also gets its negation: --NAME and --no-NAME. */
flag_setter set_true, set_false;
flag_setter set_text;	   /* const char * */
flag_setter set_output;	   /* const char *: a path to write to */
flag_setter add_text;	   /* string_list */
flag_setter count_up;	   /* unsigned */
flag_setter set_unsigned;  /* unsigned */
flag_setter set_u64;	   /* uint64_t */
flag_setter set_size;	   /* uint64_t bytes */
flag_setter set_duration;  /* uint64_t nanoseconds */
flag_setter set_wall_time; /* uint64_t nanoseconds since 1970 */
flag_setter set_percent;   /* double */
flag_setter set_level;	   /* int: a zstd level; 1 if no value is given */
flag_setter add_int_list;  /* int_list */
flag_setter accept_always; /* for a flag that requests the default behavior */

struct command {
	const char *name;
	const char *summary;		 /* one line */
	const char *usage;		 /* what follows the command's name */
	const char *description;	 /* paragraphs for the help, or NULL */
	const struct flag_group *groups; /* ends with { 0 } */
	/* perf's flags that are unsupported, and rejected by name: "-r --realtime --kcore". */
	const char *absent;
	/* Flag parsing stops at the first operand, as it must before a workload's command line. */
	bool operand_ends_flags;
	/* argv[0] is the command's name. Returns the exit status. */
	int (*run)(int argc, char **argv);
};

/* Fills the options, and leaves only the operands in argv, NULL-terminated. Returns their count.
 * Exits after --help or a usage error. */
int parse_flags(const struct command *command, int argc, char **argv, void *options);
/* Like parse_flags, for a command that takes no operands. */
void parse_only_flags(const struct command *command, int argc, char **argv, void *options);

/* Returns `given`, or if it is NULL the default input: stdin if that is a pipe, else perf.data. */
const char *input_path(const char *given);
