#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

void error_set(struct reel_error *err, enum reel_status status, int errnum, uint64_t offset,
	       const char *format, ...)
{
	/* The text is formatted separately, because an argument may point to err's old message. */
	char text[sizeof err->message], errno_text[128], cause[sizeof errno_text + 2] = "";
	va_list values;

	va_start(values, format);
	vsnprintf(text, sizeof text, format, values);
	va_end(values);
	if (errnum)
		snprintf(cause, sizeof cause, ": %s",
			 strerror_r(errnum, errno_text, sizeof errno_text));

	*err = (struct reel_error){ .status = status, .errnum = errnum, .offset = offset };
	/* Truncate the text if needed, so that a long path cannot push out the cause. */
	snprintf(err->message, sizeof err->message, "%.*s%s",
		 (int)(sizeof err->message - 1 - strlen(cause)), text, cause);
}

void error_advise(struct reel_error *err, const char *format, ...)
{
	va_list values;

	va_start(values, format);
	vsnprintf(err->advice, sizeof err->advice, format, values);
	va_end(values);
}

void error_prefix(struct reel_error *err, const char *format, ...)
{
	char context[sizeof err->message / 2], message[sizeof err->message];
	va_list values;

	va_start(values, format);
	vsnprintf(context, sizeof context, format, values);
	va_end(values);
	memcpy(message, err->message, sizeof message);
	snprintf(err->message, sizeof err->message, "%s: %s", context, message);
}

void *allocate(size_t count, size_t size, struct reel_error *err)
{
	void *memory = calloc(MAX(count, 1), size);

	if (!memory)
		fail_no_memory(err);
	return memory;
}

void notify(const struct notices *notices, enum notice_level level, const char *format, ...)
{
	char text[1024];
	va_list values;

	if (!notices || !notices->receive)
		return;
	va_start(values, format);
	vsnprintf(text, sizeof text, format, values);
	va_end(values);
	notices->receive(notices->context, level, text);
}
