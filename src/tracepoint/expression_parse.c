#include "tracepoint/expression.h"

/* These limit the stack depth, and the time that printing a sample takes. */
enum { MAX_NESTING = 200, MAX_HEIGHT = 100, MAX_NODES = 8192 };

/* Expressions are passed by value, so that one that folds to a constant is never allocated. */
static bool parse_conditional(struct expression_parser *p, struct expression *result);
static bool parse_unary(struct expression_parser *p, struct expression *result);

static struct c_token take_token(struct expression_parser *p)
{
	struct c_token taken = p->token;

	p->token = token_after(taken);
	return taken;
}

bool expression_parser_accept(struct expression_parser *parser, const char *text)
{
	if (!token_is(parser->token, text))
		return false;
	take_token(parser);
	return true;
}

static void *store(struct expression_parser *p, const void *bytes, size_t size)
{
	if (++p->size > MAX_NODES)
		return NULL;
	void *copy = arena_copy(p->arena, bytes, size);
	p->out_of_memory |= !copy;
	return copy;
}

static struct expression constant(uint64_t value, struct c_type type)
{
	return (struct expression){ .operation = OP_CONSTANT,
				    .type = type,
				    .constant = c_convert(value, type) };
}

static struct c_type unsigned_long(const struct expression_parser *p)
{
	return (struct c_type){ .size = p->abi.long_size };
}

/* Attaches the operands to `node`, and stores it in *result, which may alias an operand. */
static bool combine(struct expression_parser *p, struct expression *result, struct expression node,
		    const struct expression *operands, size_t count)
{
	bool folds = node.operation >= OP_CAST && node.operation <= OP_CONDITIONAL;

	for (size_t i = 0; i < count; i++) {
		node.operands[i] = &operands[i];
		node.is_unresolved |= operands[i].is_unresolved;
		node.height = MAX(node.height, operands[i].height + 1);
		folds &= operands[i].operation == OP_CONSTANT;
	}
	if (folds) {
		*result = constant(expression_evaluate(&node, &(struct eval_context){ 0 }),
				   node.type);
		result->is_unresolved = node.is_unresolved;
		return true;
	}
	for (size_t i = 0; i < count; i++)
		if (!(node.operands[i] = store(p, &operands[i], sizeof *operands)))
			return false;
	*result = node;
	return node.height <= MAX_HEIGHT;
}

static bool parse_integer(struct expression_parser *p, struct expression *result)
{
	struct c_token token = take_token(p);
	struct c_type type = C_INT;
	unsigned longs = 0;
	char *suffix;
	uint64_t value = strtoull(token.text, &suffix, 0);

	for (; suffix < token.text + token.length; suffix++) {
		if ((*suffix | 0x20) == 'u')
			type.is_signed = false;
		else if ((*suffix | 0x20) == 'l')
			longs++;
		else
			return false;
	}
	bool is_decimal = *token.text != '0';
	type.size = longs > 1 || value > UINT32_MAX ? 8 : longs ? p->abi.long_size : 4;
	if (is_decimal && type.is_signed && value > INT32_MAX)
		type.size = 8;
	type.is_signed &= !(value >> (8 * type.size - 1));
	*result = constant(value, type);
	return true;
}

static bool parse_quoted(struct expression_parser *p, struct expression *result)
{
	SCOPED_BUFFER text = { 0 };

	if (p->token.kind == TOKEN_CHARACTER) {
		put_unquoted(&text, take_token(p));
		*result = constant((uint8_t)*buffer_string(&text), C_INT);
		return text.size == 1;
	}
	while (p->token.kind == TOKEN_STRING)
		put_unquoted(&text, take_token(p));
	const char *contents = buffer_string(&text);
	*result = (struct expression){ .operation = OP_LITERAL, .type = unsigned_long(p) };
	result->literal.size = strlen(contents);
	result->literal.data = store(p, contents, result->literal.size);
	p->out_of_memory |= text.failed;
	return result->literal.data;
}

static struct c_type type_of_field(const struct field *field)
{
	return (struct c_type){ .size = field->number_size, .is_signed = field->is_signed };
}

static bool parse_field_name(struct expression_parser *p, struct expression *result)
{
	struct c_token name = take_token(p);
	/* In the kernel's C, the common fields are members of a struct named ent. */
	bool is_common = token_is(name, "ent") && expression_parser_accept(p, ".");
	const char *prefix = is_common ? "common_" : "";

	if (is_common)
		name = take_token(p);
	for (const struct field *field = p->fields; field < p->fields + p->field_count; field++) {
		if (!starts_with(field->name, prefix) ||
		    !token_is(name, field->name + strlen(prefix)))
			continue;
		bool is_number = field->kind == FIELD_NUMBER;

		*result = (struct expression){
			.operation = is_number ? OP_NUMBER_FIELD : OP_BYTES_FIELD,
			.type = is_number ? type_of_field(field) : unsigned_long(p),
			.field = *field,
		};
		return true;
	}
	return false;
}

/* Returns whether a parenthesis with only names and stars is next. If so, *end is its ")". */
static bool find_type_end(const struct expression_parser *p, struct c_token *end, unsigned *words)
{
	bool after_star = false;

	if (!token_is(p->token, "("))
		return false;
	*end = token_after(p->token);
	for (*words = 0; end->kind == TOKEN_NAME || (*words && token_is(*end, "*")); ++*words) {
		if (after_star && end->kind == TOKEN_NAME && !token_is(*end, "const"))
			return false;
		after_star = end->kind != TOKEN_NAME;
		*end = token_after(*end);
	}
	return *words && token_is(*end, ")");
}

static bool type_up_to(const struct expression_parser *p, struct c_token end, struct c_type *type)
{
	return c_type_parse(p->token.text, end.text - p->token.text, p->abi.long_size, type);
}

static bool parse_sizeof(struct expression_parser *p, struct expression *result)
{
	struct expression operand;
	struct c_type type;
	struct c_token end;
	unsigned words;

	if (find_type_end(p, &end, &words)) {
		if (!type_up_to(p, end, &type))
			return false;
		p->token = token_after(end);
		*result = constant(type.size, unsigned_long(p));
		return true;
	}
	if (!parse_unary(p, &operand))
		return false;
	bool is_array = operand.operation == OP_BYTES_FIELD && operand.field.place == FIELD_FIXED;
	*result = constant(is_array ? operand.field.size : operand.type.size, unsigned_long(p));
	return !operand.is_unresolved;
}

/* Parses the `, { value, "name" }` entries that follow. Entries of unknown value are dropped. */
static bool parse_names(struct expression_parser *p, struct expression *node)
{
	SCOPED_BUFFER names = { 0 };

	while (expression_parser_accept(p, ",") && expression_parser_accept(p, "{")) {
		struct expression value, name;

		if (expression_parser_accept(p, "}"))
			continue;
		if (!parse_conditional(p, &value) || !expression_parser_accept(p, ",") ||
		    !parse_conditional(p, &name) || !expression_parser_accept(p, "}"))
			return false;
		if (value.operation != OP_CONSTANT || value.is_unresolved ||
		    name.operation != OP_LITERAL)
			continue;
		put_bytes(&names,
			  &(struct value_name){ .value = value.constant, .name = name.literal },
			  sizeof(struct value_name));
	}
	node->names.count = names.size / sizeof(struct value_name);
	node->names.items = store(p, buffer_string(&names), names.size);
	p->out_of_memory |= names.failed;
	return node->names.items;
}

static bool parse_arguments(struct expression_parser *p, struct expression *arguments, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if ((i && !expression_parser_accept(p, ",")) ||
		    !parse_conditional(p, &arguments[i]))
			return false;
	return true;
}

/* __print_dynamic_array(field, size) is __print_array over the whole field. */
static bool parse_dynamic_array(struct expression_parser *p, struct expression *result)
{
	struct expression operands[3];

	if (!parse_field_name(p, &operands[0]) || !expression_parser_accept(p, ",") ||
	    !parse_conditional(p, &operands[2]))
		return false;
	operands[1] = constant(INT32_MAX, C_INT);
	return combine(p, result,
		       (struct expression){ .operation = OP_ARRAY, .type = unsigned_long(p) },
		       operands, 3);
}

static const struct print_helper {
	const char *name;
	enum expression_op operation;
	unsigned arguments; /* 0 if it takes a field name */
} helpers[] = {
	{ "__get_str", OP_BYTES_FIELD },
	{ "__get_rel_str", OP_BYTES_FIELD },
	{ "__get_dynamic_array", OP_BYTES_FIELD },
	{ "__get_rel_dynamic_array", OP_BYTES_FIELD },
	{ "__get_sockaddr", OP_BYTES_FIELD },
	{ "__get_rel_sockaddr", OP_BYTES_FIELD },
	{ "__get_dynamic_array_len", OP_LENGTH },
	{ "__get_rel_dynamic_array_len", OP_LENGTH },
	{ "__get_bitmask", OP_BITMASK },
	{ "__get_rel_bitmask", OP_BITMASK },
	{ "__get_cpumask", OP_CPU_LIST },
	{ "__get_rel_cpumask", OP_CPU_LIST },
	{ "__print_flags", OP_FLAGS, 2 },
	{ "__print_flags_u64", OP_FLAGS, 2 },
	{ "__print_symbolic", OP_SYMBOLIC, 1 },
	{ "__print_symbolic_u64", OP_SYMBOLIC, 1 },
	{ "__print_hex", OP_HEX, 2 },
	{ "__print_hex_str", OP_HEX_STRING, 2 },
	{ "__print_array", OP_ARRAY, 3 },
	{ "__builtin_expect", OP_CAST, 2 },
};

static bool parse_helper(struct expression_parser *p, const struct print_helper *helper,
			 struct expression *result)
{
	struct expression node = { .operation = helper->operation, .type = unsigned_long(p) };
	struct expression arguments[3];
	bool has_names = node.operation == OP_FLAGS || node.operation == OP_SYMBOLIC;

	if (helper->arguments)
		return parse_arguments(p, arguments, helper->arguments) &&
		       (!has_names || parse_names(p, &node)) &&
		       combine(p, result, node, arguments, helper->arguments);
	if (!parse_field_name(p, result))
		return false;
	result->operation = node.operation;
	result->type = node.type;
	return true;
}

static bool parse_call(struct expression_parser *p, struct c_token name, struct expression *result)
{
	if (token_is(name, "__print_dynamic_array"))
		return parse_dynamic_array(p, result);
	for (const struct print_helper *helper = helpers; helper < helpers + ARRAY_SIZE(helpers);
	     helper++)
		if (token_is(name, helper->name))
			return parse_helper(p, helper, result);
	return false;
}

/* Kernels before 4.1 left these enumerators unresolved in their formats. */
static struct expression named_constant(const struct expression_parser *p, struct c_token name)
{
	static const char *const softirqs[] = {
		"HI_SOFTIRQ",	   "TIMER_SOFTIRQ",	   "NET_TX_SOFTIRQ",  "NET_RX_SOFTIRQ",
		"BLOCK_SOFTIRQ",   "BLOCK_IOPOLL_SOFTIRQ", "TASKLET_SOFTIRQ", "SCHED_SOFTIRQ",
		"HRTIMER_SOFTIRQ", "RCU_SOFTIRQ",
	};

	for (size_t i = 0; i < ARRAY_SIZE(softirqs); i++)
		if (token_is(name, softirqs[i]))
			return constant(i, C_INT);
	if (token_is(name, "true") || token_is(name, "false"))
		return constant(token_is(name, "true"), C_INT);
	return (struct expression){
		.operation = OP_CONSTANT,
		.type = unsigned_long(p),
		.is_unresolved = true,
	};
}

static bool parse_primary(struct expression_parser *p, struct expression *result)
{
	if (p->token.kind == TOKEN_NUMBER)
		return parse_integer(p, result);
	if (p->token.kind == TOKEN_STRING || p->token.kind == TOKEN_CHARACTER)
		return parse_quoted(p, result);
	if (expression_parser_accept(p, "("))
		return parse_conditional(p, result) && expression_parser_accept(p, ")");
	if (p->token.kind != TOKEN_NAME)
		return false;
	struct c_token name = take_token(p);
	if (token_is(name, "sizeof"))
		return parse_sizeof(p, result);
	if (expression_parser_accept(p, "("))
		return parse_call(p, name, result) && expression_parser_accept(p, ")");
	*result = named_constant(p, name);
	return true;
}

static bool parse_index(struct expression_parser *p, struct expression *array)
{
	struct expression index;

	if (array->operation != OP_BYTES_FIELD || !parse_conditional(p, &index) ||
	    !expression_parser_accept(p, "]"))
		return false;
	struct field *field = &array->field;
	array->type = type_of_field(field);
	if (index.operation == OP_CONSTANT && field->place == FIELD_FIXED &&
	    index.constant < field->size / field->number_size) {
		array->operation = OP_NUMBER_FIELD;
		field->offset += index.constant * field->number_size;
		field->size = field->number_size;
		return true;
	}
	array->operation = OP_ELEMENT;
	return combine(p, array, *array, &index, 1);
}

static bool parse_postfix(struct expression_parser *p, struct expression *result)
{
	if (!parse_primary(p, result))
		return false;
	/* An unknown identifier before "->" is REC. */
	if (result->operation == OP_CONSTANT && result->is_unresolved &&
	    expression_parser_accept(p, "->") && !parse_field_name(p, result))
		return false;
	return !expression_parser_accept(p, "[") || parse_index(p, result);
}

/* The kernel's typedefs are unknown, so `(name)` is a cast only if an operand must follow it. */
static bool starts_cast(const struct expression_parser *p, struct c_token *end)
{
	struct c_type type;
	unsigned words;

	if (!find_type_end(p, end, &words))
		return false;
	struct c_token next = token_after(*end);
	return words > 1 || type_up_to(p, *end, &type) || memcmp(end->text - 2, "_t", 2) == 0 ||
	       (next.kind != TOKEN_PUNCTUATOR && next.kind != TOKEN_END) || token_is(next, "(") ||
	       token_is(next, "~") || token_is(next, "!");
}

static bool parse_cast(struct expression_parser *p, struct c_token end, struct expression *result)
{
	struct expression node = { .operation = OP_CAST };
	bool known = type_up_to(p, end, &node.type);

	p->token = token_after(end);
	if (!parse_unary(p, result))
		return false;
	if (!known || result->operation >= OP_LITERAL)
		return true;
	/* Most casts change no bits. Dropping them keeps a field on the fast path. */
	if (node.type.size == 8 && result->operation == OP_NUMBER_FIELD) {
		result->type = node.type;
		return true;
	}
	return combine(p, result, node, result, 1);
}

static bool parse_prefixed(struct expression_parser *p, struct expression *result)
{
	struct expression node = { .operation = OP_CAST };
	struct c_token end;

	if (starts_cast(p, &end))
		return parse_cast(p, end, result);
	if (expression_parser_accept(p, "&")) {
		if (!parse_unary(p, result))
			return false;
		bool is_field =
			result->operation == OP_NUMBER_FIELD || result->operation == OP_BYTES_FIELD;
		result->operation = OP_BYTES_FIELD;
		return is_field;
	}
	if (expression_parser_accept(p, "-"))
		node.operation = OP_NEGATE;
	else if (expression_parser_accept(p, "~"))
		node.operation = OP_COMPLEMENT;
	else if (expression_parser_accept(p, "!"))
		node.operation = OP_NOT;
	else if (!expression_parser_accept(p, "+"))
		return parse_postfix(p, result);
	if (!parse_unary(p, result))
		return false;
	node.type = node.operation == OP_NOT ? C_INT : c_common_type(result->type, C_INT);
	return combine(p, result, node, result, 1);
}

static bool parse_unary(struct expression_parser *p, struct expression *result)
{
	bool parsed = ++p->depth <= MAX_NESTING && parse_prefixed(p, result);

	p->depth--;
	return parsed;
}

static const struct binary_operator {
	const char *spelling;
	enum expression_op operation;
	unsigned precedence;
} binary_operators[] = {
	{ "*", OP_MULTIPLY, 10 },
	{ "/", OP_DIVIDE, 10 },
	{ "%", OP_REMAINDER, 10 },
	{ "+", OP_ADD, 9 },
	{ "-", OP_SUBTRACT, 9 },
	{ "<<", OP_SHIFT_LEFT, 8 },
	{ ">>", OP_SHIFT_RIGHT, 8 },
	{ "<", OP_LESS, 7 },
	{ "<=", OP_LESS_OR_EQUAL, 7 },
	{ ">", OP_GREATER, 7 },
	{ ">=", OP_GREATER_OR_EQUAL, 7 },
	{ "==", OP_EQUAL, 6 },
	{ "!=", OP_NOT_EQUAL, 6 },
	{ "&", OP_BIT_AND, 5 },
	{ "^", OP_BIT_XOR, 4 },
	{ "|", OP_BIT_OR, 3 },
	{ "&&", OP_AND, 2 },
	{ "||", OP_OR, 1 },
};

static const struct binary_operator *binary_operator_at(struct c_token token)
{
	for (size_t i = 0; i < ARRAY_SIZE(binary_operators); i++)
		if (*token.text == *binary_operators[i].spelling &&
		    token_is(token, binary_operators[i].spelling))
			return &binary_operators[i];
	return NULL;
}

static struct c_type result_type(enum expression_op operation, const struct expression *operands)
{
	if (operation == OP_SHIFT_LEFT || operation == OP_SHIFT_RIGHT)
		return c_common_type(operands[0].type, C_INT);
	if ((operation >= OP_LESS && operation <= OP_NOT_EQUAL) || operation >= OP_AND)
		return C_INT;
	return c_common_type(operands[0].type, operands[1].type);
}

static bool parse_binary(struct expression_parser *p, unsigned min, struct expression *result)
{
	const struct binary_operator *next;

	if (!parse_unary(p, result))
		return false;
	while ((next = binary_operator_at(p->token)) && next->precedence >= min) {
		struct expression operands[2] = { *result };

		take_token(p);
		p->depth++;
		if (!parse_binary(p, next->precedence + 1, &operands[1]))
			return false;
		p->depth--;
		struct expression node = {
			.operation = next->operation,
			.type = result_type(next->operation, operands),
		};
		if (!combine(p, result, node, operands, 2))
			return false;
	}
	return true;
}

static bool parse_conditional(struct expression_parser *p, struct expression *result)
{
	if (!parse_binary(p, 1, result))
		return false;
	if (!expression_parser_accept(p, "?"))
		return true;
	struct expression operands[3] = { *result };
	p->depth++;
	if (!parse_conditional(p, &operands[1]) || !expression_parser_accept(p, ":") ||
	    !parse_conditional(p, &operands[2]))
		return false;
	p->depth--;
	struct expression node = {
		.operation = OP_CONDITIONAL,
		.type = c_common_type(operands[1].type, operands[2].type),
	};
	return combine(p, result, node, operands, 3);
}

const struct expression *expression_parse(struct expression_parser *parser)
{
	struct expression result;

	return parse_conditional(parser, &result) ? store(parser, &result, sizeof result) : NULL;
}
