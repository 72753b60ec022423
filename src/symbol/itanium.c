/* Names are printed. Types and expressions are parsed only to find where they end, so no table of
 * substitutions is needed. The functions are named after the productions of the ABI's grammar. */
#include "symbol/itanium.h"

#include <libiberty/demangle.h>

enum {
	MAX_DEPTH = 192,
	MAX_PREFIXES = 16,
	MAX_PREFIX_SIZE = KIB, /* libiberty's stack use is proportional to it */
};

/* The first components of the symbol's name, and the size of the output after them. */
struct name_prefix {
	const char *end;
	size_t output_size;
};

struct parser {
	const char *at; /* "" after a failure */
	bool failed;
	unsigned depth;
	struct buffer *out; /* NULL while something is being skipped */
	const char *class_name;
	size_t class_name_size;

	/* These are about the first name in the symbol, which refers to nothing before it. */
	const char *first_name;
	size_t first_output_size, prefix_count;
	struct name_prefix prefixes[MAX_PREFIXES];
};

typedef void production(struct parser *p);
static production encoding, name, type, expression, template_arg;

static void give_up(struct parser *p)
{
	p->failed = true;
	p->at = "";
}

static bool sees(const struct parser *p, const char *text)
{
	return starts_with(p->at, text);
}

static bool is_one_of(char c, const char *set)
{
	return c && strchr(set, c);
}

static bool sees_digit(const struct parser *p)
{
	return *p->at >= '0' && *p->at <= '9';
}

static bool sees_pair(const struct parser *p, char first, const char *seconds)
{
	return p->at[0] == first && is_one_of(p->at[1], seconds);
}

static bool eat(struct parser *p, const char *text)
{
	bool found = sees(p, text);

	p->at += found ? strlen(text) : 0;
	return found;
}

static bool eat_pair(struct parser *p, char first, const char *seconds)
{
	bool found = sees_pair(p, first, seconds);

	p->at += 2 * found;
	return found;
}

static void eat_all(struct parser *p, const char *set)
{
	p->at += strspn(p->at, set);
}

static void expect(struct parser *p, const char *text)
{
	if (!eat(p, text))
		give_up(p);
}

static void print(struct parser *p, const char *text)
{
	if (p->out && !p->failed)
		put_text(p->out, text);
}

/* Every cycle of the grammar passes through here, which bounds the stack. */
static void descend(struct parser *p, production *parse)
{
	if (++p->depth > MAX_DEPTH)
		give_up(p);
	else if (!p->failed)
		parse(p);
	p->depth--;
}

static void skip(struct parser *p, production *parse)
{
	struct buffer *out = MOVE(p->out);

	descend(p, parse);
	p->out = out;
}

static void skip_until(struct parser *p, production *parse, const char *end)
{
	while (!p->failed && !eat(p, end))
		skip(p, parse);
}

/* Returns 0 if there is none. */
static size_t number(struct parser *p)
{
	size_t value = 0;

	while (sees_digit(p))
		value = value * 10 + (*p->at++ - '0');
	return value;
}

static void source_name(struct parser *p)
{
	size_t size = number(p);

	if (!size || size > MIB || strnlen(p->at, size) < size) {
		give_up(p);
		return;
	}
	if (sees(p, "_GLOBAL__N"))
		print(p, "(anonymous namespace)");
	else if (p->out)
		put_bytes(p->out, p->at, size);
	if (p->out) {
		p->class_name = p->at;
		p->class_name_size = size;
	}
	p->at += size;
}

static void template_param(struct parser *p)
{
	expect(p, "T");
	if (eat(p, "L")) {
		number(p);
		expect(p, "_");
	}
	number(p);
	expect(p, "_");
}

static bool sees_template_param_decl(const struct parser *p)
{
	return sees_pair(p, 'T', "ykntp");
}

/* An element of any list that may hold a requires-clause or declare template parameters. */
static void list_element(struct parser *p)
{
	if (eat(p, "Q"))
		skip(p, expression);
	else if (eat(p, "Tk"))
		skip(p, name);
	else if (eat(p, "Tn"))
		skip(p, type);
	else if (eat(p, "Tt"))
		skip_until(p, list_element, "E");
	else if (!eat_pair(p, 'T', "yp"))
		template_arg(p);
}

static void template_args(struct parser *p)
{
	if (!eat(p, "I"))
		return;
	print(p, "<...>");
	skip_until(p, list_element, "E");
}

static void template_arg(struct parser *p)
{
	if (eat(p, "X")) {
		skip(p, expression);
		expect(p, "E");
	} else if (eat(p, "J") || eat(p, "I")) {
		skip_until(p, list_element, "E");
	} else {
		skip(p, sees(p, "L") ? expression : type);
	}
}

static void put_piece(const char *piece, size_t size, void *b)
{
	put_bytes(b, piece, size);
}

static void operator_name(struct parser *p)
{
	if (eat(p, "cv")) {
		print(p, "operator ...");
		skip(p, type);
	} else if (eat(p, "li") || eat_pair(p, 'v', "0123456789")) {
		print(p, p->at[-1] == 'i' ? "operator\"\" " : "operator ");
		source_name(p);
	} else if (p->at[0] >= 'a' && p->at[0] <= 'z' && p->at[1]) {
		const char alone[] = { '_', 'Z', p->at[0], p->at[1], 0 };

		p->at += 2;
		if (p->out && !cplus_demangle_v3_callback(alone, DMGL_NO_OPTS, put_piece, p->out))
			give_up(p);
	} else {
		give_up(p);
	}
}

static void ctor_dtor_name(struct parser *p)
{
	bool is_inherited = sees(p, "CI");

	print(p, sees(p, "D") ? "~" : "");
	if (p->out && p->class_name)
		put_bytes(p->out, p->class_name, p->class_name_size);
	p->at += 1 + is_inherited;
	number(p);
	if (is_inherited)
		skip(p, type);
}

static void unnamed_type_name(struct parser *p)
{
	const char *kind = sees(p, "Ul") ? "lambda" : sees(p, "Ub") ? "block" : "unnamed type";

	if (eat(p, "Ul"))
		skip_until(p, list_element, "E");
	else
		p->at += 2;
	size_t ordinal = sees_digit(p) ? number(p) + 2 : 1;

	expect(p, "_");
	if (p->out && !p->failed)
		put_format(p->out, "{%s#%zu}", kind, ordinal);
}

static void unqualified_name(struct parser *p)
{
	while (eat(p, "WP") || eat(p, "W")) /* the module that it is attached to */
		skip(p, source_name);
	eat(p, "F"); /* a constrained friend */
	eat(p, "L"); /* internal linkage */
	if (sees_digit(p)) {
		source_name(p);
	} else if (sees_pair(p, 'U', "tlb")) {
		unnamed_type_name(p);
	} else if (eat(p, "DC")) {
		print(p, "[...]");
		skip_until(p, source_name, "E");
	} else if (sees_pair(p, 'C', "12345I") || sees_pair(p, 'D', "01245")) {
		ctor_dtor_name(p);
	} else {
		operator_name(p);
	}
	while (eat(p, "B")) /* ABI tags */
		skip(p, source_name);
}

static void substitution(struct parser *p)
{
	static const char *const classes[][2] = {
		{ "Sa", "allocator" }, { "Sb", "basic_string" }, { "Ss", "string" },
		{ "Si", "istream" },   { "So", "ostream" },	 { "Sd", "iostream" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(classes); i++) {
		if (!eat(p, classes[i][0]))
			continue;
		print(p, "std::");
		print(p, classes[i][1]);
		if (p->out)
			p->class_name_size = strlen(p->class_name = classes[i][1]);
		return;
	}
	expect(p, "S");
	eat_all(p, "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ");
	expect(p, "_");
	print(p, "...");
}

static void name_component(struct parser *p)
{
	if (eat(p, "St")) {
		print(p, "std::");
		unqualified_name(p);
	} else if (sees(p, "S")) {
		substitution(p);
		if (sees(p, "W"))
			unqualified_name(p);
	} else if (sees(p, "T")) {
		template_param(p);
		print(p, "...");
	} else if (eat_pair(p, 'D', "tT")) {
		print(p, "decltype(...)");
		skip_until(p, expression, "E");
	} else {
		unqualified_name(p);
	}
}

static void note_prefix(struct parser *p)
{
	if (!p->failed && p->prefix_count < MAX_PREFIXES)
		p->prefixes[p->prefix_count++] = (struct name_prefix){ p->at, p->out->size };
}

static void nested_name(struct parser *p)
{
	bool is_first = p->out && !p->first_name;

	eat_all(p, "HrVKRO"); /* an explicit object parameter, or the qualifiers of `this` */
	if (is_first) {
		p->first_name = p->at;
		p->first_output_size = p->out->size;
	}
	for (const char *separator = ""; !p->failed && !eat(p, "E"); separator = "::") {
		print(p, separator);
		name_component(p);
		template_args(p);
		if (is_first)
			note_prefix(p);
		eat(p, "M"); /* the member that a closure initializes */
	}
}

static void local_name(struct parser *p)
{
	descend(p, encoding);
	p->first_name = p->first_name ?: p->at;
	print(p, sees(p, "E") ? "::" : sees(p, "vE") ? "()::" : "(...)::");
	skip_until(p, list_element, "E");
	if (eat(p, "d")) { /* a default argument */
		number(p);
		expect(p, "_");
	}
	if (eat(p, "s"))
		print(p, "string literal");
	else
		descend(p, name);
	/* A discriminator is one digit, or more between underscores. */
	if (!eat_pair(p, '_', "0123456789") && eat(p, "__")) {
		number(p);
		expect(p, "_");
	}
}

static void name(struct parser *p)
{
	if (eat(p, "N")) {
		nested_name(p);
	} else if (eat(p, "Z")) {
		local_name(p);
	} else {
		name_component(p);
		template_args(p);
	}
}

/* The size of an array, a vector or a _BitInt. */
static void dimension(struct parser *p)
{
	if (sees_digit(p))
		number(p);
	else if (!sees(p, "_"))
		skip(p, expression);
	expect(p, "_");
}

/* The types whose code starts with D. */
static void extended_type(struct parser *p)
{
	if (eat_pair(p, 'D', "tT")) {
		skip_until(p, expression, "E");
	} else if (eat_pair(p, 'D', "kK")) {
		skip(p, name);
	} else if (eat_pair(p, 'D', "BU")) {
		dimension(p);
	} else if (eat(p, "DF")) {
		number(p);
		if (!eat(p, "x") && !eat(p, "b"))
			expect(p, "_");
	} else if (eat(p, "Dy")) {
		skip(p, type);
		skip(p, expression);
	} else if (!eat_pair(p, 'D', "acdefhinsu")) {
		if (eat(p, "Dv"))
			dimension(p);
		else if (eat(p, "DO"))
			skip_until(p, expression, "E");
		else if (eat(p, "Dw"))
			skip_until(p, type, "E");
		else if (!eat_pair(p, 'D', "poxSAR"))
			give_up(p);
		skip(p, type);
	}
}

static void type(struct parser *p)
{
	eat_all(p, "rVKPROCG");
	if (is_one_of(*p->at, "vwbcahstijlmxynofdegz")) {
		p->at++;
	} else if (sees(p, "D")) {
		extended_type(p);
	} else if (eat(p, "F")) {
		eat(p, "Y");
		while (!p->failed && !eat(p, "E") && !eat(p, "RE") && !eat(p, "OE"))
			skip(p, type);
	} else if (eat(p, "A")) {
		dimension(p);
		skip(p, type);
	} else if (eat(p, "M")) {
		skip(p, type);
		skip(p, type);
	} else if (!sees_pair(p, 'U', "tlb") && eat(p, "U")) { /* a vendor's qualifier */
		skip(p, name);
		skip(p, type);
	} else if (sees_template_param_decl(p)) {
		give_up(p);
	} else {
		if (!eat(p, "u"))
			eat_pair(p, 'T', "sue");
		skip(p, name);
	}
}

static void expr_primary(struct parser *p)
{
	if (eat(p, "_Z") || eat(p, "Z")) {
		skip(p, encoding);
		skip_until(p, list_element, "E");
		return;
	}
	skip(p, type);
	eat_all(p, "0123456789abcdefn_");
	expect(p, "E");
}

static bool starts_base_name(const char *text)
{
	return is_one_of(*text, "123456789") || starts_with(text, "on") || starts_with(text, "dn");
}

static void scoped_name(struct parser *p)
{
	if (!sees_digit(p)) {
		skip(p, type);
		skip(p, expression);
		return;
	}
	while (starts_base_name(p->at))
		skip(p, expression);
	/* Old versions of GCC put no E between the qualifiers and the name. */
	if (sees(p, "E") && starts_base_name(p->at + 1) && eat(p, "E"))
		skip(p, expression);
}

static void requirement(struct parser *p)
{
	if (eat(p, "T")) {
		type(p);
	} else if (eat(p, "Q")) {
		expression(p);
	} else {
		expect(p, "X");
		expression(p);
		eat(p, "N");
		if (eat(p, "R"))
			name(p);
	}
}

/* Returns a letter for each operand of an expression, as operand() reads them. */
static const char *take_operator(struct parser *p)
{
	static const char *const forms[][2] = {
		{ "dl da te sz az nx sp tw sZ ps ng ad de co nt aw pp mm gs", "e" },
		{ "ti st at dn", "t" },
		{ "dc sc cc rc", "te" },
		{ "cl cp il pi", "l" },
		{ "qu dX", "eee" },
		{ "fl fr", "oe" },
		{ "fL fR", "oee" },
		{ "so mc", "te#" },
		{ "nw na", "n" },
		{ "tl", "tl" },
		{ "cv", "tc" },
		{ "sP", "a" },
		{ "rq", "r" },
		{ "rQ", "pr" },
		{ "sr", "s" },
		{ "tr", "" },
	};

	if (p->at[0] < 'a' || p->at[0] > 'z' || p->at[1] < 'A') {
		give_up(p);
		return "";
	}
	const char code[] = { p->at[0], p->at[1], 0 };

	if (!eat(p, "pp_") && !eat(p, "mm_"))
		p->at += 2;
	for (size_t i = 0; i < ARRAY_SIZE(forms); i++)
		if (strstr(forms[i][0], code))
			return forms[i][1];
	return "ee";
}

static void operand(struct parser *p, char kind)
{
	switch (kind) {
	case 't':
		skip(p, type);
		break;
	case 'o':
		skip(p, operator_name);
		break;
	case 's':
		scoped_name(p);
		break;
	case 'a':
		skip_until(p, list_element, "E");
		break;
	case 'p':
		skip_until(p, type, "_");
		break;
	case 'r':
		skip_until(p, requirement, "E");
		break;
	case '#': /* the offsets of a subobject */
		eat_all(p, "0123456789n_p");
		expect(p, "E");
		break;
	case 'n': /* the placement, type and initializer of a new-expression */
		skip_until(p, expression, "_");
		skip(p, type);
		if (!eat(p, "E"))
			skip(p, expression);
		break;
	default: /* an expression, a list of them, or either, as a cast has */
		if (kind == 'l' || (kind == 'c' && eat(p, "_")))
			skip_until(p, expression, "E");
		else
			skip(p, expression);
	}
}

static void expression(struct parser *p)
{
	if (eat(p, "L")) {
		expr_primary(p);
	} else if (sees(p, "T") || sees_digit(p) || eat(p, "on") || sees(p, "N")) {
		skip(p, name);
	} else if (sees(p, "fp") || (sees(p, "fL") && is_one_of(p->at[2], "0123456789"))) {
		p->at += 2;
		eat_all(p, "0123456789prVK");
		if (!eat(p, "T"))
			expect(p, "_");
	} else if (eat(p, "u")) { /* a vendor's expression */
		skip(p, source_name);
		skip_until(p, list_element, "E");
	} else {
		for (const char *kind = take_operator(p); *kind; kind++)
			operand(p, *kind);
	}
}

static void call_offset(struct parser *p)
{
	for (int count = eat(p, "v") ? 2 : eat(p, "h"); count > 0; count--) {
		eat_all(p, "0123456789n");
		expect(p, "_");
	}
}

/* Reads only the name. A function's parameter types follow it. */
static void encoding(struct parser *p)
{
	static const char *const specials[][2] = {
		{ "Tc", "covariant return thunk to " },
		{ "TW", "TLS wrapper function for " },
		{ "TH", "TLS init function for " },
		{ "TV", "vtable for " },
		{ "TT", "VTT for " },
		{ "TC", "construction vtable for " },
		{ "TI", "typeinfo for " },
		{ "TS", "typeinfo name for " },
		{ "GV", "guard variable for " },
		{ "GR", "reference temporary for " },
		{ "GTt", "transaction clone for " },
		{ "GTn", "non-transaction clone for " },
	};

	if (eat(p, "TA")) {
		print(p, "template parameter object");
		skip(p, template_arg);
		return;
	}
	if (eat(p, "GI")) {
		print(p, "initializer for module ");
		for (const char *dot = ""; eat(p, "WP") || eat(p, "W"); dot = ".") {
			print(p, dot);
			source_name(p);
		}
		return;
	}
	if (sees_pair(p, 'T', "hv")) {
		print(p, *++p->at == 'h' ? "non-virtual thunk to " : "virtual thunk to ");
		call_offset(p);
	}
	for (size_t i = 0; i < ARRAY_SIZE(specials); i++) {
		if (!eat(p, specials[i][0]))
			continue;
		print(p, specials[i][1]);
		for (int offsets = i == 0 ? 2 : 0; offsets > 0; offsets--)
			call_offset(p);
		break;
	}
	descend(p, name);
}

static bool demangle_prefix(const struct parser *p, const struct name_prefix *prefix,
			    struct buffer *into)
{
	SCOPED_BUFFER mangled = { 0 };
	size_t size = prefix->end - p->first_name;

	if (size > MAX_PREFIX_SIZE)
		return false;
	put_format(&mangled, "_ZN%.*sE", (int)size, p->first_name);
	into->size = 0;
	return cplus_demangle_v3_callback(buffer_string(&mangled), DMGL_NO_OPTS, put_piece, into);
}

bool put_qualified_name(struct buffer *b, const char *mangled)
{
	SCOPED_BUFFER text = { 0 };
	SCOPED_BUFFER better = { 0 };
	struct parser p = { .at = mangled + strlen("_Z"), .out = &text };

	encoding(&p);
	if (text.failed || !text.size || (p.failed && !p.class_name))
		return false;
	if (p.failed)
		put_text(&text, ends_with(buffer_string(&text), "::") ? "..." : "::...");
	/* libiberty prints the longest prefix that it can read, with its template arguments. */
	while (p.prefix_count--) {
		const struct name_prefix *prefix = &p.prefixes[p.prefix_count];

		if (!demangle_prefix(&p, prefix, &better) || better.failed)
			continue;
		put_bytes(b, text.data, p.first_output_size);
		put_bytes(b, better.data, better.size);
		put_bytes(b, text.data + prefix->output_size, text.size - prefix->output_size);
		return true;
	}
	put_bytes(b, text.data, text.size);
	return true;
}
