#include "tracepoint/c_type.h"

enum { SIZE_OF_LONG = 0 };

static const struct {
	const char *name;
	struct c_type type;
} type_names[] = {
	{ "char", { 1, false } },
	{ "short", { 2, true } },
	{ "bool", { 1, false } },
	{ "u8", { 1, false } },
	{ "u16", { 2, false } },
	{ "u32", { 4, false } },
	{ "u64", { 8, false } },
	{ "s8", { 1, true } },
	{ "s16", { 2, true } },
	{ "s32", { 4, true } },
	{ "s64", { 8, true } },
	{ "be16", { 2, false } },
	{ "be32", { 4, false } },
	{ "be64", { 8, false } },
	{ "le16", { 2, false } },
	{ "le32", { 4, false } },
	{ "le64", { 8, false } },
	{ "uint8_t", { 1, false } },
	{ "uint16_t", { 2, false } },
	{ "uint32_t", { 4, false } },
	{ "uint64_t", { 8, false } },
	{ "int8_t", { 1, true } },
	{ "int16_t", { 2, true } },
	{ "int32_t", { 4, true } },
	{ "int64_t", { 8, true } },
	{ "uint", { 4, false } },
	{ "gfp_t", { 4, false } },
	{ "pid_t", { 4, true } },
	{ "loff_t", { 8, true } },
	{ "ulong", { SIZE_OF_LONG, false } },
	{ "size_t", { SIZE_OF_LONG, false } },
	{ "ssize_t", { SIZE_OF_LONG, true } },
	{ "uintptr_t", { SIZE_OF_LONG, false } },
};

struct c_type c_common_type(struct c_type a, struct c_type b)
{
	a = a.size < 4 ? C_INT : a;
	b = b.size < 4 ? C_INT : b;
	if (a.size != b.size)
		return a.size > b.size ? a : b;
	return (struct c_type){ .size = a.size, .is_signed = a.is_signed && b.is_signed };
}

static bool is_word(const char *word, size_t length, const char *wanted)
{
	return strlen(wanted) == length && memcmp(word, wanted, length) == 0;
}

static bool look_up(const char *word, size_t length, uint8_t long_size, struct c_type *type)
{
	for (; length && *word == '_'; length--)
		word++;
	for (size_t i = 0; i < ARRAY_SIZE(type_names); i++) {
		if (!is_word(word, length, type_names[i].name))
			continue;
		*type = type_names[i].type;
		type->size = type->size == SIZE_OF_LONG ? long_size : type->size;
		return true;
	}
	return false;
}

bool c_type_parse(const char *name, size_t length, uint8_t long_size, struct c_type *type)
{
	bool known = false, says_signed = false, says_unsigned = false;
	struct c_type found = C_INT;
	unsigned longs = 0;

	if (memchr(name, '*', length)) {
		*type = (struct c_type){ .size = long_size };
		return true;
	}
	for (size_t at = 0, size; at < length; at += size + 1) {
		const char *word = name + at;

		for (size = 0; at + size < length && is_identifier_char(word[size]);)
			size++;
		longs += is_word(word, size, "long");
		says_signed |= is_word(word, size, "signed");
		says_unsigned |= is_word(word, size, "unsigned");
		known |= is_word(word, size, "int") || look_up(word, size, long_size, &found);
	}
	if (!known && !longs && !says_signed && !says_unsigned)
		return false;
	type->size = longs > 1 ? 8 : longs ? long_size : found.size;
	type->is_signed = says_signed || (found.is_signed && !says_unsigned);
	return true;
}
