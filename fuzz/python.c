/* Fuzzes what is read from a CPython. Each input is parsed as the interpreter's ELF file, and as a
 * code object's names and line table. */
#include "capture/python/code.h"
#include "capture/python/cpython.h"
#include "format/python_frames.h"
#include "input.h"

/* The BPF program makes the header, so only its contents come from the input. */
static void try_as_code(const uint8_t *data, size_t size)
{
	struct cursor input = cursor_over(data, size, false);
	struct python_code_message header = { .minor = PYTHON_OLDEST_MINOR + take_u8(&input) % 4 };
	SCOPED(python_code_free) struct python_code code = { 0 };
	SCOPED_BUFFER message = { 0 };
	SCOPED_BUFFER storage = { 0 };
	struct python_function function;

	header.first_line = take_u32(&input);
	header.name_width = header.file_width = take_u8(&input) % 8;
	header.name_size = header.file_size = take_u8(&input) % (cursor_left(&input) / 2 + 1);
	if (input.failed || 2 * header.name_size > cursor_left(&input))
		return;
	header.line_table_size = cursor_left(&input) - 2 * header.name_size;
	put_bytes(&message, &header, sizeof header);
	put_bytes(&message, data + input.at, cursor_left(&input));
	if (!python_code_decode(&code, cursor_over(message.data, message.size, false)) ||
	    !python_function_of_path((const char *)code.path.data, &storage, &function) ||
	    function.first_line != code.first_line)
		abort();
	for (int32_t offset = -2; offset < 1024; offset += 2)
		if (python_code_line(&code, offset) >= PYTHON_FUNCTION_SIZE)
			abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED_INPUT input = input_of(data, size);

	free(cpython_identify(input.fd));
	try_as_code(data, size);
	return 0;
}
