/* Flags in perf's style. A command's tables are the one source of its parsing and its help. */
#pragma once

#include "base/array.h"
#include "base/error.h"

typedef ARRAY(const char *) string_list;

/* Stores a flag's value, which is NULL when there is none, into its field. */
typedef bool flag_setter(void *field, const char *value, struct reel_error *err);

struct flag {
	char letter;	  /* or 0 */
	const char *name; /* or NULL */
	/* NULL: takes none. "FILE": required. "[N]": optional, so attached (-z3, --level=3). */
	const char *value;
	flag_setter *set;
	size_t offset; /* of the field in its group's struct */
	const char *help;
};

/* Flags that fill one struct, which lies at `offset` in the command's options. */
struct flag_group {
	const char *title;	  /* NULL: it goes on under the one before */
	const struct flag *flags; /* ends with { 0 } */
	size_t offset;
};

/* For bool fields. With these two, --NAME also gives --no-NAME, and the other way round. */
flag_setter set_true, set_false;
flag_setter set_text;	   /* const char * */
flag_setter set_output;	   /* const char *: a path to write to */
flag_setter add_text;	   /* string_list */
flag_setter count_up;	   /* unsigned */
flag_setter set_unsigned;  /* unsigned */
flag_setter set_u64;	   /* uint64_t */
flag_setter set_size;	   /* uint64_t bytes */
flag_setter set_duration;  /* uint64_t nanoseconds */
flag_setter set_percent;   /* double */
flag_setter set_level;	   /* int: of zstd; 1 if no value is given */
flag_setter add_int_list;  /* int_list */
flag_setter accept_always; /* for a flag that asks for what we do anyway */

struct command {
	const char *name;
	const char *summary;		 /* one line */
	const char *usage;		 /* after the name */
	const char *description;	 /* paragraphs for the help, or NULL */
	const struct flag_group *groups; /* ends with { 0 } */
	/* perf's flags that we lack, refused by name: "-r --realtime --kcore". */
	const char *absent;
	/* The first operand ends the flags, as a command to run must. */
	bool operand_ends_flags;
	/* argv[0] is the command's name. Gives the exit status. */
	int (*run)(int argc, char **argv);
};

/* Fills the options, and leaves only the operands in argv, ended by NULL. Gives their count.
 * Exits after --help or wrong usage. */
int parse_flags(const struct command *command, int argc, char **argv, void *options);
/* The same, for a command that takes no operands. */
void parse_only_flags(const struct command *command, int argc, char **argv, void *options);

/* The value of -i, or for NULL its default: stdin when that is a pipe, else perf.data. */
const char *input_path(const char *given);
